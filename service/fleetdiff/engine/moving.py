"""What the engine wants of nodes' residues: a sample, the facts that are watched, and limits' exact values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from fleetdiff.config.model import Config
from fleetdiff.engine.difference import Difference
from fleetdiff.engine.population import Batch, Population
from fleetdiff.engine.sample import Sample
from fleetdiff.facts.extract import WATCHED, moving_facts, template_facts
from fleetdiff.model.keys import section_of
from fleetdiff.model.marks import NODE_MARK, expander
from fleetdiff.model.node import Node, Template
from fleetdiff.sections.numbers import ABOUT, FROM_MEMORY

Residues = Callable[[Sequence[Node]], Sequence[bytes | None]]

_SAMPLED_IN_A_GROUP = 3
_MOST_SAMPLED = 48
_FETCHED_AT_ONCE = 500


def sample_of(population: Population, residues: Residues | None) -> Sample:
    each = max(1, min(_SAMPLED_IN_A_GROUP, _MOST_SAMPLED // max(1, len(population.group_sizes))))
    members: dict[str, list[int]] = {}
    for cohort in population.cohorts:
        members.setdefault(cohort.group, []).extend(cohort.nodes[:each])
    chosen = sorted(index for nodes in members.values() for index in sorted(nodes)[:each])
    packed = residues_of([population.nodes[index] for index in chosen], residues)
    return Sample({index: residue for index, residue in zip(chosen, packed, strict=True) if residue})


def differing_measures(population: Population) -> dict[str, str]:
    """Every node's measures are at hand, and the sample may have missed the few that are not at rest."""
    return {
        key: "measure"
        for key, values in population.measures.items()
        if len(values) < len(population.readers(section_of(key))) or len(set(values.values())) > 1
    }


def with_watched(nodes: list[Node], config: Config, residues: Residues | None) -> list[Node]:
    """The nodes, each with one more section that holds the watched facts as they are on the node."""
    watching: list[Node] = []
    templates: dict[str, Template] = {}
    lasting = cache(lambda template: _watched(template_facts(template), config))
    for start in range(0, len(nodes), _FETCHED_AT_ONCE):
        page = nodes[start : start + _FETCHED_AT_ONCE]
        for node, residue in zip(page, residues_of(page, residues), strict=True):
            expand = expander(node)
            facts = {key: expand(value) for each in node.templates.values() for key, value in lasting(each).items()}
            new = Template.of(WATCHED, facts | _watched(moving_facts(residue) if residue else {}, config))
            watching.append(replace(node, templates={**node.templates, WATCHED: templates.setdefault(new.digest, new)}))
    return watching


def with_exact_values(
    differences: list[Difference], population: Population, residues: Residues | None
) -> list[Difference]:
    """A finding shows a limit as a node has it, not as its template rounds it."""
    facts: dict[int, dict[str, str]] = {}

    def exact(difference: Difference, batch: Batch) -> str | None:
        index, value = batch.nodes[0], difference.column[batch]
        if not (value or "").startswith(ABOUT):
            return value
        if index not in facts and len(facts) < _MOST_SAMPLED:
            [residue] = residues_of([population.nodes[index]], residues)
            facts[index] = moving_facts(residue) if residue else {}
        found = facts.get(index, {}).get(difference.key.text)
        return " ".join(found.split()) if found else value

    result = []
    for difference in differences:
        if FROM_MEMORY.fullmatch(difference.key.text):
            examples = difference.odd_side.example, difference.usual_side.example
            real = {difference.column[batch]: exact(difference, batch) for batch in examples}
            column = {batch: real.get(value, value) for batch, value in difference.column.items()}
            difference = replace(difference, column=column)
        result.append(difference)
    return result


def any_watched(sample: Sample, population: Population, config: Config) -> bool:
    """Whether templates hide some of what is watched: in the residues, or behind a node's marks."""
    if not config.watch:
        return False
    templates = {batch.template for batches in population.batches.values() for batch in batches}
    values = (value for each in templates for value in _watched(template_facts(each), config).values())
    in_residues = any(_watched(facts, config) for facts in sample.facts.values())
    return in_residues or any(NODE_MARK in value for value in values)


def _watched(facts: Mapping[str, str], config: Config) -> dict[str, str]:
    return {key: value for key, value in facts.items() if config.watches(key)}


def residues_of(nodes: list[Node], residues: Residues | None) -> list[bytes | None]:
    missing = [node for node in nodes if node.residue is None]
    fetched = iter(residues(missing) if residues and missing else [None] * len(missing))
    return [node.residue or next(fetched) for node in nodes]
