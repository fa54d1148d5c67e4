"""The nodes that are compared with each other, in batches that share a template. A node is its index here."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Network, ip_network
from itertools import chain
from typing import NamedTuple

from fleetdiff.engine.spellings import architecture_spellings, region_of
from fleetdiff.facts.extract import template_fact, template_facts
from fleetdiff.model.keys import section_of
from fleetdiff.model.marks import NODE_MARK, Marker
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.image import ARCHITECTURE, INSTANCE_TYPE
from fleetdiff.sections.units import Units

Nodes = frozenset[int]
NOBODY: Nodes = frozenset()

SIDE_LABEL = "⟦side⟧"  # the engine's own, on the nodes of two sides that it compares

_NAMING_LABELS = ("cluster", "zone", "zone_id", "region", "account", "pool", "instance_type")
_MOST_SUBNETS = 256
_DAYS_THAT_SHOW_A_WRONG_CLOCK = 3650


class Names(NamedTuple):
    """What a node may rightly mention of where it is and what it runs on."""

    cluster: str
    zone: str
    zone_id: str
    region: str
    account: str
    pool: str
    instance_type: str
    architecture: str
    side: str = ""


@dataclass(eq=False, slots=True)
class Cohort:
    """Nodes that no label, hardware or collector tells apart."""

    group: str
    pool: str
    names: Names
    redaction: str
    collector: str
    unread: frozenset[str]
    nodes: list[int] = field(default_factory=list)
    traits: tuple[object, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.traits = self.group, self.pool, self.names, self.redaction, self.collector, self.unread

    @property
    def hardware(self) -> tuple[str, str]:
        return self.names.instance_type, self.names.architecture


@dataclass(eq=False, slots=True)
class Batch:
    """The nodes of one cohort that have one template. The engine's work grows with batches, not with nodes."""

    template: Template
    cohort: Cohort
    nodes: list[int]


class Population:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = list(nodes)
        self.group_of = [node.placement.group for node in nodes]
        self.cohorts = _cohorts(nodes)
        self.batches = _batches(self.nodes, self.cohorts)
        self.everyone: Nodes = frozenset(range(len(self.nodes)))
        self.group_sizes = dict(sorted(Counter(self.group_of).items()))
        self._unions: dict[tuple[Batch, ...], Nodes] = {}
        self._counts: dict[Nodes, Counter[str]] = {}
        self._hardware: dict[Nodes, set[tuple[str, str]]] = {}
        self._subnets: dict[str, list[IPv4Network]] = {}

    def union(self, batches: Iterable[Batch]) -> Nodes:
        """Facts that divide the nodes alike get the very same set, which makes later steps cheap."""
        key = tuple(batches)
        if key not in self._unions:
            self._unions[key] = frozenset(chain.from_iterable(batch.nodes for batch in key))
        return self._unions[key]

    def by_group(self, nodes: Nodes) -> Counter[str]:
        if nodes not in self._counts:
            self._counts[nodes] = Counter(map(self.group_of.__getitem__, nodes))
        return self._counts[nodes]

    def hardware_of(self, nodes: Nodes) -> set[tuple[str, str]]:
        if nodes not in self._hardware:
            self._hardware[nodes] = {cohort.hardware for cohort in set(map(self.cohort_of.__getitem__, nodes))}
        return self._hardware[nodes]

    def ids(self, nodes: Collection[int]) -> list[str]:
        return [self.nodes[index].id for index in sorted(nodes)]

    def readers(self, section: str) -> Nodes:
        return self.union(self.batches.get(section, ()))

    def having(self, key: str, *values: str) -> Nodes:
        """The nodes on which a fact has one of these values."""
        batches = self.batches.get(section_of(key), ())
        return self.union(batch for batch in batches if template_fact(batch.template, key) in values)

    @cached_property
    def own_names(self) -> list[tuple[object, ...]]:
        """All of each node that a rule may find in a value."""
        return [(node.id, node.hostname, node.addresses, node.boot_id) for node in self.nodes]

    @cached_property
    def cohort_of(self) -> list[Cohort]:
        cohorts = self.cohorts[:1] * len(self.nodes)
        for cohort in self.cohorts:
            for index in cohort.nodes:
                cohorts[index] = cohort
        return cohorts

    @cached_property
    def measures(self) -> dict[str, dict[int, float]]:
        """Each measure's value on each node that has it."""
        measures: dict[str, dict[int, float]] = {}
        for index, node in enumerate(self.nodes):
            unread = node.unread
            for name, value in node.measures.items():
                if not unread or name.partition(".")[0] not in unread:
                    (measures.get(name) or measures.setdefault(name, {}))[index] = value
        # A unit that is named for its node goes by the name that it has in templates.
        for name in [name for name, values in measures.items() if len(values) == 1 and section_of(name) == Units.name]:
            [index] = measures[name]
            if NODE_MARK in (marked := Marker(self.nodes[index]).marked(name)):
                measures.setdefault(marked, {}).update(measures.pop(name))
        return measures

    @cached_property
    def days_up(self) -> list[float | None]:
        uptimes = (node.uptime_seconds for node in self.nodes)
        days = (None if seconds is None else max(seconds, 1.0) / 86400 for seconds in uptimes)
        return [each if each and each < _DAYS_THAT_SHOW_A_WRONG_CLOCK else None for each in days]

    def subnets(self, group: str) -> list[IPv4Network]:
        if group not in self._subnets:
            members = (self.nodes[index] for cohort in self.cohorts if cohort.group == group for index in cohort.nodes)
            self._subnets[group] = _subnets(members)
        return self._subnets[group]


def _cohorts(nodes: Sequence[Node]) -> list[Cohort]:
    cohorts: dict[tuple[object, ...], Cohort] = {}
    seen: dict[tuple[object, ...], Cohort] = {}
    for index, node in enumerate(nodes):
        placement, image = node.placement, node.templates.get("image")
        # By the identity of what nodes share, first: that is several times quicker than by value.
        quick = (id(node.labels), id(placement), id(image), node.redaction, node.collector, *node.unread)
        if (cohort := seen.get(quick)) is None:
            key = placement.group, placement.pool, _names(node), node.redaction, node.collector, frozenset(node.unread)
            cohort = seen[quick] = cohorts.setdefault(key, Cohort(*key))
        cohort.nodes.append(index)
    return list(cohorts.values())


def _names(node: Node) -> Names:
    image = template_facts(node.templates["image"]) if "image" in node.templates else {}
    cluster, zone, zone_id, _, account, pool, instance_type = (node.labels.get(name, "") for name in _NAMING_LABELS)
    architecture = architecture_spellings(image.get(ARCHITECTURE, ""))[0]
    instance_type = image.get(INSTANCE_TYPE, instance_type)
    region, side = region_of(node.labels), node.labels.get(SIDE_LABEL, "")
    return Names(cluster, zone, zone_id, region, account, pool, instance_type, architecture, side)


def _batches(nodes: Sequence[Node], cohorts: Iterable[Cohort]) -> dict[str, list[Batch]]:
    batches: dict[str, list[Batch]] = {}
    for cohort in cohorts:
        by_digest: dict[str, Batch] = {}
        for index in cohort.nodes:
            for template in nodes[index].templates.values():
                if (batch := by_digest.get(template.digest)) is None:
                    batch = by_digest[template.digest] = Batch(template, cohort, [])
                batch.nodes.append(index)
        for batch in by_digest.values():
            if batch.template.section not in cohort.unread:
                batches.setdefault(batch.template.section, []).append(batch)
    # Batches of one template stand together, so that a small cache of parsed templates is enough.
    return {name: sorted(batches[name], key=lambda batch: batch.template.digest) for name in sorted(batches)}


def _subnets(nodes: Iterable[Node]) -> list[IPv4Network]:
    # One address of each /24 is enough to find the networks.
    samples = {
        (address.rpartition(".")[0], address.rpartition("/")[2]): address
        for node in nodes
        for address in node.addresses[:1]
        if "/" in address
    }
    networks = set()
    for address in samples.values():
        try:
            network = ip_network(address, strict=False)
        except ValueError:
            continue
        if isinstance(network, IPv4Network) and 8 < network.prefixlen < 31:
            networks.add(network)
    return sorted(networks)[:_MOST_SUBNETS]
