"""From a template or a whole node to its facts: flat keys, each with a string."""

from collections.abc import Mapping
from functools import lru_cache

from fleetdiff.facts.split import unpack_residue
from fleetdiff.model.marks import expander
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.base import nested
from fleetdiff.sections.registry import section_named

WATCHED = "⟦watched⟧"  # a section that the engine makes for moving values that a user watches; it holds whole keys
_LARGEST_CACHED = 128 * 1024


def template_facts(template: Template) -> Mapping[str, str]:
    """Values may hold marks such as ⟦node.id⟧."""
    return _cached_facts(template) if template.size <= _LARGEST_CACHED else _large_facts(template)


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
    snapshot = unpack_residue(residue)
    return {
        key: value
        for section, entries in snapshot["sections"].items()
        if section not in snapshot.get("unread", {})
        for name, entry in entries.items()
        for key, value in section_named(section).moving_facts(name, entry)
    }


def _facts(template: Template) -> Mapping[str, str]:
    data = template.load()
    if template.section == WATCHED:
        return dict(data)
    return dict(
        section_named(template.section).facts(data) if isinstance(data, dict) else nested(template.section, data)
    )


_cached_facts = lru_cache(maxsize=256)(_facts)
_large_facts = lru_cache(maxsize=16)(_facts)
