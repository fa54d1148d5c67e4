"""One fact on one node, at the cost of a dictionary look-up."""

from collections.abc import Mapping

from fleetdiff.facts.extract import template_fact, template_facts
from fleetdiff.model.keys import section_of
from fleetdiff.model.marks import expand
from fleetdiff.model.node import Node


def section_facts(node: Node, section: str) -> Mapping[str, str]:
    """With marks in place of the node's own names. Empty if the section was not read."""
    template = node.templates.get(section)
    return template_facts(template) if template and section not in node.unread else {}


def has_read(node: Node, key: str) -> bool:
    return node.has_read(section_of(key))


def marked_value(node: Node, key: str) -> str | None:
    template = node.templates.get(section := section_of(key))
    return template_fact(template, key) if template and section not in node.unread else None


def real_value(node: Node, key: str) -> str | None:
    value = marked_value(node, key)
    return value and expand(value, node)
