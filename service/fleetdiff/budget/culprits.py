"""Finds the node that makes an evaluation exceed its budget, where its text was quick to parse.

A node is to blame only if comparing it with a few ordinary ones exceeds the budget by itself. Size never does that.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from math import isqrt
from typing import NamedTuple

from fleetdiff.model.node import Node, by_group

Overrun = Callable[[list[Node]], str | None]  # what evaluating these nodes used up, if anything

_WITNESSES = 3


class Culprit(NamedTuple):
    node: Node
    section: str | None  # None where no one section does it
    used: str


def find_culprit(nodes: Sequence[Node], overrun: Overrun) -> Culprit | None:
    """An attempt that fails costs the whole budget, and one that passes little. So this scans, and does not halve."""
    witnesses: list[Node] = []
    for lot in _lots(_ordinary_first(nodes)):
        if len(lot) == 1 or overrun([*witnesses, *lot]):
            for node in lot:
                if used := overrun([*witnesses, node]):
                    return Culprit(node, _section_at_fault(node, witnesses, overrun), used)
        witnesses = [*witnesses, *lot][:_WITNESSES]
    return None


def _ordinary_first(nodes: Sequence[Node]) -> list[Node]:
    """The groups take turns, so that the first few have one another to be compared with."""
    holders = Counter(template for node in nodes for template in node.templates.values())
    ordered = sorted(nodes, key=lambda node: -sum(map(holders.__getitem__, node.templates.values())))
    groups = sorted(by_group(ordered).values(), key=lambda members: ordered.index(members[0]))
    return list(filter(None, chain.from_iterable(zip_longest(*groups))))


def _lots(nodes: list[Node]) -> Iterator[list[Node]]:
    size = isqrt(len(nodes)) or 1
    yield from ([node] for node in nodes[:_WITNESSES])
    yield from (nodes[start : start + size] for start in range(_WITNESSES, len(nodes), size))


def _section_at_fault(node: Node, witnesses: list[Node], overrun: Overrun) -> str | None:
    for section, template in node.templates.items():
        is_its_own = all(each.templates.get(section) != template for each in witnesses)
        if is_its_own and overrun([*witnesses, replace(node, templates={section: template})]):
            return section
    return None
