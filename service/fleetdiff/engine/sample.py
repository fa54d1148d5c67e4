"""The values that nodes keep in their residues. They are never findings, so a few nodes of each group speak for all."""

import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

from fleetdiff.facts.extract import moving_facts, moving_sections
from fleetdiff.sections.base import Entries, text_of
from fleetdiff.sections.numbers import FROM_MEMORY, numbers_in
from fleetdiff.sections.registry import home, parse_key, section_named

_ID = re.compile(r"[0-9a-f]{8,}")
_SCALARS = frozenset((str, int, float, bool))


class Sample:
    def __init__(self, residues: Mapping[int, bytes]) -> None:
        self._residues = residues

    @cached_property
    def facts(self) -> dict[int, dict[str, str]]:
        """By the node's index. They are many, and only a table of all facts wants them."""
        return {index: moving_facts(residue) for index, residue in self._residues.items()}

    def differing(self) -> dict[str, str]:
        """A reason code for each key on which the nodes disagree."""
        nodes = [moving_sections(residue) for residue in self._residues.values()]
        reasons: dict[str, str] = {}
        for section in dict.fromkeys(name for node in nodes for name in node):
            for name, entries in _by_name([node.get(section, {}) for node in nodes]).items():
                # Each pod has another id in its name, which has no say in the reason.
                any_name = _ID.sub(lambda id: "0" * len(id[0]), name) if len(entries) == 1 else name
                for key, value in _differing(section, name, entries, len(nodes)):
                    known = _known_reason(key.replace(name, any_name) if any_name != name else key)
                    reasons[sys.intern(key)] = known or ("measure" if numbers_in(text_of(value)) else "comes_and_goes")
        return reasons


def _by_name(sections: list[Entries]) -> dict[str, list[Any]]:
    entries: dict[str, list[Any]] = {name: [] for section in sections for name in section}
    for section in sections:
        for name, entry in section.items():
            entries[name].append(entry)
    return entries


def _differing(section: str, name: str, entries: list[Any], nodes: int) -> Iterator[tuple[str, Any]]:
    """The keys of one entry on which the nodes disagree, each with its first value."""
    first, count = entries[0], len(entries)
    if entries.count(first) == count:
        return section_named(section).moving_facts(name, first) if count < nodes else iter(())
    if count == nodes and (columns := _columns(entries)) and (keys := _keys_of(section, name, tuple(first))):
        return ((key, each[0]) for key, each in zip(keys, columns, strict=True) if each.count(each[0]) < count)
    values: dict[str, list[str]] = {}
    for entry in entries:
        for key, value in section_named(section).moving_facts(name, entry):
            values.setdefault(key, []).append(value)
    return ((key, seen[0]) for key, seen in values.items() if seen.count(seen[0]) < nodes)


def _columns(entries: list[Any]) -> list[tuple[Any, ...]]:
    """Each detail's values, if all the entries have the same details with nothing nested in them."""
    if set(map(type, entries)) != {dict} or len(set(map(tuple, entries))) > 1:
        return []
    columns = list(zip(*map(dict.values, entries), strict=True))
    return columns if all(_SCALARS.issuperset(map(type, each)) for each in columns) else []


@lru_cache(maxsize=4096)
def _keys_of(section: str, name: str, details: tuple[str, ...]) -> list[str]:
    """The key of each detail. None at all if the section leaves one out, or spells its value otherwise."""
    values = [f"{index} b a" for index in range(len(details))]
    facts = dict(section_named(section).moving_facts(name, dict(zip(details, values, strict=True))))
    return list(facts) if list(facts.values()) == values else []


@lru_cache(maxsize=16384)
def _known_reason(text: str) -> str | None:
    key = parse_key(text)
    return "memory_size" if FROM_MEMORY.fullmatch(text) else home(key).why_it_moves(key)
