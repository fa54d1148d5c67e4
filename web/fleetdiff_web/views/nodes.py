"""Lists of nodes, and one node against its peers."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from fleetdiff.engine.comparison import Comparison
from fleetdiff.facts.lookup import has_read, marked_value, real_value
from fleetdiff.model.node import Node
from fleetdiff.model.words import short_names
from fleetdiff.sections.cgroups import DYING
from fleetdiff.service.queries import holders
from fleetdiff_web.views.compare import Placed, row_for
from fleetdiff_web.views.measures import measured, reading_text
from fleetdiff_web.views.memo import remembered
from fleetdiff_web.views.symptoms import Symptoms, symptoms_in

MOST_VALUES = 20


@dataclass(frozen=True, slots=True)
class Listed:
    node: Node
    short_group: str
    silent: bool
    searchable: str


@remembered
def listing(comparison: Comparison) -> list[Listed]:
    """Silent nodes first, then those with the most dying cgroups."""
    reporting = list(chain(*comparison.groups.values()))
    names = short_names({node.placement.group for node in (*reporting, *comparison.stale)})
    return [
        Listed(node, names[node.placement.group], silent, " ".join((node.id, node.hostname, *node.addresses)).lower())
        for silent, nodes in ((True, comparison.stale), (False, reporting))
        for node in sorted(nodes, key=lambda node: (-node.measures.get(DYING, 0), node.id))
    ]


@dataclass(frozen=True, slots=True)
class Holders:
    """The nodes that have one value of a fact."""

    value: str | None
    nodes: Sequence[Node]
    by_group: Mapping[str, int]

    @property
    def digest(self) -> str:
        """Stands for the value in an address, which could not hold a long one."""
        return "absent" if self.value is None else hashlib.sha256(self.value.encode()).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class HeldValues:
    values: list[Holders]  # the most common first
    more: int
    known: int
    unknown: int


def value_on(comparison: Comparison, symptoms: Symptoms, node: Node, key: str) -> str | None:
    if key in measured(comparison):
        return reading_text(node, key) if has_read(node, key) else None
    return symptoms.told(node, key, real_value(node, key))


@remembered
def held_values(comparison: Comparison, key: str) -> HeldValues:
    found = holders(comparison.groups, key, partial(value_on, comparison, symptoms_in(comparison)))
    values = [
        Holders(value, nodes, Counter(node.placement.group for node in nodes))
        for value, nodes in islice(found.items(), MOST_VALUES)
    ]
    known = sum(map(len, found.values()))
    return HeldValues(values, len(found) - len(values), known, sum(map(len, comparison.groups.values())) - known)


def departures(node: Node, comparison: Comparison, symptoms: Symptoms, findings: Collection[str]) -> list[Placed]:
    """Its symptoms, and the real differences in which it is odd. Most nodes may be wrong, so its findings count too."""
    ill = symptoms.keys_on(node)
    placed = [Placed(row, "Its symptoms") for key in ill if (row := row_for(comparison, key))]
    rare, common = [], []
    for row in comparison.rows("differences"):
        if row.key in ill or row.key in symptoms.measures or not has_read(node, row.key):
            continue
        counts = Counter({value: sum(by_group.values()) for value, by_group in row.counts().items()})
        own = max(counts[marked_value(node, row.key)], counts[real_value(node, row.key)])
        if row.key not in measured(comparison) and 2 * own <= counts.total():
            rare.append(Placed(row, "Unlike most of its environment"))
        elif row.finding_id in findings:
            common.append(Placed(row, "Part of its findings"))
    return placed + rare + common


def peer_of(node: Node, comparison: Comparison) -> Node | None:
    """A node worth setting beside this one: of its pool, and in another group if there is one."""
    ordered = sorted(comparison.groups, key=lambda name: (name == node.placement.group, name))
    peers = (peer for name in ordered for peer in comparison.groups[name] if peer.id != node.id)
    return next((peer for peer in peers if peer.placement.pool == node.placement.pool), None)
