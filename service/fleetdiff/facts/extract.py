"""From a template or a whole node to its facts: flat keys, each with a string."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import orjson

from fleetdiff.facts.split import unpack_residue
from fleetdiff.model.marks import NODE_MARK, expander
from fleetdiff.model.node import Node, Template, kept_with_template
from fleetdiff.sections.base import Entries, nested
from fleetdiff.sections.registry import section_named

WATCHED = "⟦watched⟧"  # a section that the engine makes for moving values that a user watches; it holds whole keys
_MOST_ANSWERS_KEPT = 32


class Entry:
    """A file, a unit or the user data, parsed at most once for all the templates that hold it. Or a whole section."""

    __slots__ = ("__weakref__", "_data", "_facts", "_section")

    def __init__(self, section: str, data: Any) -> None:
        self._section, self._data = section, data
        self._facts: dict[str, str] | None = None

    @property
    def facts(self) -> Mapping[str, str]:
        data = self._data  # first, since another thread may be about to let it go
        if self._facts is None:
            self._facts, self._data = _facts(self._section, data), None
        return self._facts


_entries: WeakValueDictionary[tuple[str, str, bytes], Entry] = WeakValueDictionary()


@kept_with_template
def entries_in(template: Template) -> tuple[Entry, ...]:
    section, data = template.section, template.load()
    if not (isinstance(data, dict) and section_named(section).has_separate_entries):
        return (Entry(section, data),)
    found = []
    for name, value in data.items():
        identity = section, name, hashlib.sha256(orjson.dumps(value)).digest()
        found.append(_entries.get(identity) or _entries.setdefault(identity, Entry(section, {name: value})))
    return tuple(found)


def template_facts(template: Template) -> Mapping[str, str]:
    """Values may hold marks such as ⟦node.id⟧."""
    entries = entries_in(template)
    return entries[0].facts if len(entries) == 1 else _all_facts(template)


def template_fact(template: Template, key: str) -> str | None:
    """A bootstrap's status is read without its script."""
    answers = _answers(template)
    if key not in answers:
        if len(answers) >= _MOST_ANSWERS_KEPT:
            return template_facts(template).get(key)
        values = (entry.facts.get(key) for entry in entries_in(template))
        answers[key] = next((value for value in values if value is not None), None)
    return answers[key]


@kept_with_template
def _answers(template: Template) -> dict[str, str | None]:
    return {}


@kept_with_template
def keys_with_node_marks(template: Template) -> list[str]:
    """Those that name the node, themselves or in their values."""
    return [key for key, value in template_facts(template).items() if NODE_MARK in key or NODE_MARK in value]


def parse_all(template: Template) -> None:
    """So that reading any of its facts costs little afterwards."""
    for entry in entries_in(template):
        _ = entry.facts


def changed_facts(before: Template, after: Template) -> dict[str, str | None]:
    """With the values of `after`, or None. Only the entries that the two do not share are looked at."""
    old, new = entries_in(before), entries_in(after)
    shared = set(old).intersection(new)
    gone, come = (_joined([entry for entry in entries if entry not in shared]) for entries in (old, new))
    changed: dict[str, str | None] = {key: value for key, value in come.items() if gone.get(key) != value}
    return changed | dict.fromkeys(gone.keys() - come.keys())


def stable_facts(node: Node) -> dict[str, str]:
    """The facts that the node's templates hold, with real values."""
    expand = expander(node)
    return {
        expand(key): expand(value)
        for section, template in node.templates.items()
        if section not in node.unread
        for key, value in template_facts(template).items()
    }


def node_facts(node: Node) -> dict[str, str]:
    """All the node's facts, and what comes and goes too if its residue is loaded."""
    return stable_facts(node) | (moving_facts(node.residue) if node.residue is not None else {})


def moving_facts(residue: bytes) -> dict[str, str]:
    return {
        key: value
        for section, entries in moving_sections(residue).items()
        for name, entry in entries.items()
        for key, value in section_named(section).moving_facts(name, entry)
    }


def moving_sections(residue: bytes) -> dict[str, Entries]:
    """Those that were read."""
    snapshot = unpack_residue(residue)
    return {name: entries for name, entries in snapshot["sections"].items() if name not in snapshot.get("unread", {})}


def _facts(section: str, data: Any) -> dict[str, str]:
    if section == WATCHED:
        return dict(data)
    return dict(section_named(section).facts(data) if isinstance(data, dict) else nested(section, data))


@lru_cache(maxsize=256)
def _all_facts(template: Template) -> Mapping[str, str]:
    return _joined(entries_in(template))


def _joined(entries: Sequence[Entry]) -> Mapping[str, str]:
    if len(entries) == 1:
        return entries[0].facts
    facts: dict[str, str] = {}
    for entry in entries:
        facts.update(entry.facts)
    return facts
