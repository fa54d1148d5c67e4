"""A node's measures: what one reads, and the facts that fleetdiff.toml declares to be measures."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from fleetdiff.facts.extract import template_facts
from fleetdiff.facts.lookup import has_read, marked_value
from fleetdiff.model.globs import matches
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.numbers import measure_in
from fleetdiff.sections.registry import section_named


def reading(node: Node, measure: str) -> float | None:
    """Nodes keep many measures only once something is wrong. None where it was not measured at all."""
    if section_of(measure) in node.unread:
        return None
    if (number := node.measures.get(measure)) is not None or not has_read(node, measure):
        return number
    if (resting := marked_value(node, measure)) is not None:
        return measure_in(resting)
    return 0 if section_named(section_of(measure)).counts_faults(measure) else None


def with_declared_measures(nodes: Iterable[Node], globs: tuple[str, ...]) -> Iterator[Node]:
    """Worked out when nodes are read and not when they are stored, so a change to the config holds for the past too."""

    @cache
    def declared(template: Template) -> dict[str, float]:
        found = ((key, measure_in(value)) for key, value in template_facts(template).items() if matches(key, globs))
        return {key: number for key, number in found if number is not None}

    for node in nodes:
        more = (
            {key: value for each in node.templates.values() for key, value in declared(each).items()} if globs else {}
        )
        yield replace(node, measures={**more, **node.measures}) if more else node
