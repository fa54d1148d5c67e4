"""A finding while it is still being put together, with its nodes as a set."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from fleetdiff.engine.hazards.declaration import NO_HAZARD, Hazard
from fleetdiff.engine.population import NOBODY, Nodes, Population
from fleetdiff.engine.table import Column
from fleetdiff.model.finding import (
    MOST_NODES_LISTED,
    SEVERITY_RANK,
    Evidence,
    Fact,
    Finding,
    Kind,
    Link,
    Role,
    Severity,
    Value,
    finding_id,
    short_hash,
)
from fleetdiff.model.marks import expand, readable

MOST_FACTS = 60
_MOST_VALUES = 12
_LONGEST_VALUE = 4000


@dataclass(eq=False)
class Draft:
    cause: str  # with the environment, it makes the id
    kind: Kind
    severity: Severity
    nodes: Nodes
    title: str
    phrase: str = ""  # how another finding's title mentions it
    owned_phrase: str = ""  # the same after "its" or "their", where that reads better
    peers: Nodes = NOBODY  # all on whom it could have been seen
    summary: str = ""
    facts: list[Fact] = field(default_factory=list)
    chain: list[Link] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    hazard: Hazard = NO_HAZARD
    gap: str = ""  # the code of a gap in coverage
    acts_on: Nodes | None = None  # where only some of its nodes still suffer from it
    is_the_bootstrap: bool = False  # its unit is the one that runs the bootstrap
    unit: str | None = None
    inferred: bool = False
    values: list[str] = field(default_factory=list)  # what its fingerprint is made of
    keys: set[str] = field(default_factory=set)  # every fact that it accounts for
    nearness: int = 0  # to boot, kernel, runtime and network; lower is nearer
    place: int = 0  # as its story's
    folded: list["Draft"] = field(default_factory=list)
    related: list["Draft"] = field(default_factory=list)

    def with_folded(self) -> Iterator["Draft"]:
        yield self
        for draft in self.folded:
            yield from draft.with_folded()

    def raise_to(self, severity: Severity) -> None:
        self.severity = max(self.severity, severity, key=SEVERITY_RANK.__getitem__)

    def add_facts(self, facts: Iterable[Fact], role: Role | None = None) -> None:
        present = {fact.key for fact in self.facts}
        for fact in facts:
            if fact.key not in present:
                present.add(fact.key)
                self.facts.append(fact.model_copy(update={"role": role}) if role else fact)

    def link(self, source: str, to: str, because: str) -> None:
        self.chain.append(Link(source=source, to=to, because=because))


def finished(draft: Draft, population: Population) -> Finding:
    ids, environment = population.ids(draft.nodes), population.nodes[0].placement.environment
    linked = {key for link in draft.chain for key in (link.source, link.to)}
    needed = [fact for fact in draft.facts[MOST_FACTS:] if fact.key in linked or fact.role in ("cause", "same_nodes")]

    def said(text: str) -> str:
        return readable(expand(text, population.nodes[min(draft.nodes)]) if len(draft.nodes) == 1 else text)

    return Finding(
        id=finding_id(environment, draft.cause),
        environment=environment,
        kind=draft.kind,
        severity=draft.severity,
        title=said(draft.title),
        groups=sorted(population.by_group(draft.nodes)),
        nodes=ids[:MOST_NODES_LISTED],
        node_count=len(ids),
        chain=draft.chain,
        facts=draft.facts[:MOST_FACTS] + needed,
        summary=said(draft.summary),
        advice=list(dict.fromkeys(map(said, draft.advice))),
        evidence=draft.evidence,
        hazard=draft.hazard.code or draft.gap or None,
        unit=draft.unit,
        inferred=draft.inferred,
        fingerprint=short_hash(draft.cause, *sorted(set(draft.values))),
        folded=[finished(each, population) for each in draft.folded],
        related=list(dict.fromkeys(finding_id(environment, each.cause) for each in draft.related)),
        members=frozenset(ids),
    )


def fact_from_sides(key: str, sides: Iterable[tuple[str | None, Nodes]], population: Population, role: Role) -> Fact:
    values = [_value(value, population.by_group(nodes)) for value, nodes in sides if nodes]
    return Fact(key=key, values=values, role=role)


def fact_from_column(key: str, column: Column, odd: Nodes, population: Population, role: Role) -> Fact:
    """The values of the odd nodes come first, and room is always left for the commonest of the others."""
    counts: dict[str | None, dict[str, int]] = {}
    odds = set()
    for batch, value in column.items():
        if value and len(batch.nodes) == 1 and batch.nodes[0] in odd:
            value = expand(value, population.nodes[batch.nodes[0]])
        groups = counts.setdefault(value, {})
        groups[batch.cohort.group] = groups.get(batch.cohort.group, 0) + len(batch.nodes)
        if batch.nodes[0] in odd:
            odds.add(value)
    ranked = sorted(counts, key=lambda value: (-sum(counts[value].values()), value or ""))
    first, rest = [value for value in ranked if value in odds], [value for value in ranked if value not in odds]
    shown = [*first[:3], *rest[:2], *first[3:], *rest[2:]][:_MOST_VALUES]
    return Fact(key=key, values=[_value(value, counts[value]) for value in shown], role=role)


def _value(value: str | None, by_group: Mapping[str, int]) -> Value:
    if value and len(value) > _LONGEST_VALUE:
        value = f"{value[:_LONGEST_VALUE]}… ({len(value):,} characters, {short_hash(value)})"
    return Value.of(value, by_group)
