"""What a hazard's `detect` is handed: the nodes, and the ways to say what it finds on them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fleetdiff.config.model import Config
from fleetdiff.engine.draft import Draft, fact_from_column
from fleetdiff.engine.hazards.declaration import Hazard
from fleetdiff.engine.population import NOBODY, Batch, Nodes, Population
from fleetdiff.engine.present import Present
from fleetdiff.engine.table import SectionTable
from fleetdiff.engine.who import who
from fleetdiff.facts.extract import template_fact
from fleetdiff.model.finding import Fact, Role, Severity, Value
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Template
from fleetdiff.model.words import number, number_range


@dataclass
class Survey:
    population: Population
    tables: dict[str, SectionTable]
    config: Config
    present: Present
    found: list[Draft] = field(default_factory=list)  # so far; a hazard's causes are detected before it

    def having(self, code: str) -> Nodes:
        return NOBODY.union(*(draft.nodes for draft in self.found if draft.hazard.code == code))

    def draft(
        self,
        hazard: Hazard,
        nodes: Nodes,
        facts: list[Fact],
        peers: Nodes,
        severity: Severity = "warning",
        *,
        unit: str | None = None,
        phrase: str = "",
        figures: str = "",
    ) -> Draft:
        """In the hazard's own words. `peers` are all on whom it could have been seen."""

        def filled(text: str) -> str:
            return text.replace("{unit}", unit) if unit else text

        phrase = phrase or filled(hazard.phrase)
        title = f"{phrase} {who(nodes, self.population).where}"
        return Draft(
            cause=f"{hazard.code} {unit}" if unit else hazard.code,
            kind="hazard",
            severity=severity,
            nodes=nodes,
            peers=peers,
            title=f"{title} ({figures})" if figures else title,
            phrase=phrase,
            summary=filled(hazard.summary),
            advice=[filled(hazard.advice)] if hazard.advice else [],
            facts=facts,
            hazard=hazard,
            unit=unit,
            keys={fact.key for fact in facts},
        )

    def measure(self, names: re.Pattern[str]) -> tuple[str, dict[int, float]]:
        """Drivers and collectors name one measure in several ways. Gives the most telling name, and every value."""
        measures = self.population.measures
        keys = sorted(filter(names.fullmatch, measures))
        values: dict[int, float] = {}
        for key in keys:
            values |= {index: max(value, values.get(index, value)) for index, value in measures[key].items()}
        return max(keys, key=lambda key: max(measures[key].values()), default=""), values


def unit_batches(population: Population) -> Iterable[tuple[Template, list[Batch]]]:
    """Each distinct set of units, with the batches that have it. Environments share them, so keep what you find."""
    by_template: dict[Template, list[Batch]] = {}
    for batch in population.batches.get("units", ()):
        by_template.setdefault(batch.template, []).append(batch)
    return by_template.items()


def fills_a_group(nodes: Nodes, population: Population) -> bool:
    """At least two nodes, and half of some group's nodes of their pool."""
    sizes: Counter[tuple[str, str]] = Counter()
    for cohort in population.cohorts:
        sizes[cohort.group, cohort.pool] += len(cohort.nodes)
    having = Counter((population.group_of[index], population.cohort_of[index].pool) for index in nodes)
    return any(count > 1 and 2 * count >= sizes[key] for key, count in having.items())


def critical_if_widespread(nodes: Nodes, population: Population) -> Severity:
    return "critical" if fills_a_group(nodes, population) else "warning"


def roughly(value: float) -> str:
    """Two significant digits, for estimates."""
    return number(float(f"{value:.2g}"))


def stable_fact(key: str, nodes: Nodes, population: Population, role: Role = "symptom") -> Fact:
    """A fact of the templates, with the values of `nodes` first."""
    column = {batch: template_fact(batch.template, key) for batch in population.batches[section_of(key)]}
    return fact_from_column(key, column, nodes, population, role)


def measure_fact(key: str, values: Mapping[int, float], nodes: Nodes, peers: Nodes, population: Population) -> Fact:
    """A measure as two ranges: of those who have the hazard, and of the rest."""

    def summed_up(side: Nodes) -> Value:
        by_group: dict[str, list[float]] = {group: [] for group in sorted(population.by_group(side))}
        for index in side:
            by_group[population.group_of[index]].append(values.get(index, 0.0))
        whole = Value.of(number_range([values.get(index, 0.0) for index in side]), population.by_group(side))
        whole.ranges = {group: number_range(numbers) for group, numbers in by_group.items()}
        return whole

    return Fact(key=key, values=[summed_up(side) for side in (nodes, peers - nodes) if side], role="symptom")
