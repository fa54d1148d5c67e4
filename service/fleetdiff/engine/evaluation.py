"""Nodes in, report out. The command line, the service and the tests all call this."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from fleetdiff.config.model import DEFAULT_CONFIG, Config
from fleetdiff.engine.causes.across_pools import files_of_troubled_units, other_drivers
from fleetdiff.engine.causes.chains import causes_of
from fleetdiff.engine.causes.drift import drift_draft
from fleetdiff.engine.causes.folding import find_hazards
from fleetdiff.engine.causes.masked import Held, held_hazards, masked_draft
from fleetdiff.engine.causes.side_effects import without_side_effects, without_symptoms
from fleetdiff.engine.causes.spread import spreads_of
from fleetdiff.engine.causes.stories import Story, stories_of, take_up_hazards
from fleetdiff.engine.causes.strain import take_up_strain
from fleetdiff.engine.comparison import Comparison, Examined
from fleetdiff.engine.coverage import groups_not_compared, population_gaps, roster_gaps, too_little_data, unread_sources
from fleetdiff.engine.daemonsets import settle_daemonsets, with_updates
from fleetdiff.engine.draft import Draft, finished
from fleetdiff.engine.expected.judge import Judge
from fleetdiff.engine.expected.precedents import Precedents
from fleetdiff.engine.hazards.survey import Survey
from fleetdiff.engine.moving import (
    Residues,
    any_watched,
    differing_measures,
    sample_of,
    with_exact_values,
    with_watched,
)
from fleetdiff.engine.pools import unite_pools
from fleetdiff.engine.population import NOBODY, Population
from fleetdiff.engine.present import Present
from fleetdiff.engine.roster import Roster, rosters
from fleetdiff.engine.sample import Sample
from fleetdiff.engine.table import SectionTable
from fleetdiff.facts.measures import with_declared_measures
from fleetdiff.model.finding import DANGERS, SEVERITY_RANK, Finding, Severity
from fleetdiff.model.node import Node, by_group
from fleetdiff.model.report import Environment, Group, Report, with_verdicts

Ranked = tuple[tuple[float, ...], Finding]
# Given a survey and its hazards: the stories of its differences, and a reason for each key that is set aside.
Tell = Callable[[Survey, list[Draft], list[Held], Residues | None], tuple[list[Story], dict[str, str]]]


@dataclass
class Evaluation:
    report: Report
    comparisons: dict[str, Comparison]  # by environment

    @property
    def size(self) -> int:
        """How many nodes report."""
        return sum(group.nodes for each in self.report.environments for group in each.groups)

    def only(self, names: Container[str]) -> "Evaluation":
        """Of these environments."""
        environments = [each for each in self.report.environments if each.name in names]
        findings = [each for each in self.report.findings if each.environment in names]
        report = self.report.model_copy(update={"environments": environments, "findings": findings})
        return Evaluation(report, {each.name: self.comparisons[each.name] for each in environments})


@dataclass
class Part:
    """What came of one environment. No other environment has a say in it."""

    environment: Environment
    comparison: Comparison
    ranked: list[Ranked]
    present: Present  # It knows until when this holds.


Examine = Callable[[str, Roster, datetime], Part]
Around = Callable[[Examine, str, Roster, datetime], Part]  # It may spare an examination, or put it under a budget.


def directly(examine: Examine, name: str, roster: Roster, now: datetime) -> Part:
    return examine(name, roster, now)


def evaluate(
    nodes: Iterable[Node],
    *,
    now: datetime,
    config: Config = DEFAULT_CONFIG,
    by: str | None = None,
    fail_on: Severity = "warning",
    residues: Residues | None = None,
    precedents: Precedents | None = None,
    around: Around = directly,
) -> Evaluation:
    """`residues` fetches the packed residues of the few nodes that are asked about, where they were not loaded."""
    found = rosters(with_declared_measures(nodes, config.measures), now, config, by)
    return evaluate_rosters(found, now, config, residues, between_groups(precedents), fail_on, around)


def between_groups(precedents: Precedents | None = None) -> Tell:
    return partial(_stories, precedents=precedents)


def evaluate_rosters(
    found: dict[str, Roster],
    now: datetime,
    config: Config,
    residues: Residues | None,
    tell: Tell,
    fail_on: Severity = "warning",
    around: Around = directly,
) -> Evaluation:
    examine = partial(evaluate_environment, config=config, residues=residues, tell=tell)
    living = ((name, roster) for name, roster in found.items() if not roster.is_retired)
    return put_together([around(examine, *each, now) for each in living], now, fail_on)


def evaluate_environment(
    name: str, roster: Roster, now: datetime, config: Config, residues: Residues | None, tell: Tell
) -> Part:
    ranked: dict[str, Ranked] = {}  # by the finding's id
    present = Present(now)
    unite_pools(roster)
    compared = filter(None, (roster.ready, roster.launch_templates))
    examined = [_examine(each, ranked, config, present, residues, tell) for each in compared]
    for draft, population in roster_gaps(roster, present):
        _enter(ranked, draft, population)
    comparison = Comparison(
        groups=by_group([*roster.ready, *roster.booting]),
        stale=roster.stale,
        launch_templates=roster.launch_templates,
        set_aside=Counter(sorted(reason for each in examined for reason in each.set_aside.values())),
        examined=next(iter(examined), None),
        all_examined=examined,
    )
    return Part(_environment(name, comparison, roster, examined), comparison, list(ranked.values()), present)


def put_together(parts: Sequence[Part], now: datetime, fail_on: Severity = "warning") -> Evaluation:
    ranked = (each for part in parts for each in part.ranked)
    findings = [finding for _, finding in sorted(ranked, key=lambda each: (each[0], each[1].environment, each[1].id))]
    set_aside = dict(sorted(sum((part.comparison.set_aside for part in parts), Counter[str]()).items()))
    environments = [part.environment for part in parts]
    report = Report(as_of=now, verdict="unknown", environments=environments, findings=findings, set_aside=set_aside)
    return Evaluation(with_verdicts(report, fail_on), {part.environment.name: part.comparison for part in parts})


def survey_of(nodes: list[Node], config: Config, present: Present, residues: Residues | None) -> tuple[Survey, Sample]:
    """The nodes' facts, ready to be judged, and a sample of what moves. A node's index is its place in `nodes`."""
    population = Population(nodes)
    sample = sample_of(population, residues)
    if any_watched(sample, population, config):
        population = Population(with_watched(nodes, config, residues))
    settle_daemonsets(population, config)
    tables = {section: SectionTable(batches) for section, batches in population.batches.items()}
    return Survey(population, tables, config, present), sample


def _examine(
    nodes: list[Node],
    ranked: dict[str, Ranked],
    config: Config,
    present: Present,
    residues: Residues | None,
    tell: Tell,
) -> Examined:
    survey, sample = survey_of(nodes, config, present, residues)
    population = survey.population
    hazards = find_hazards(survey)
    drafts, stories, set_aside = _drafts(survey, hazards, residues, tell)
    alarming = [each for each in hazards if each.severity != "info"]
    set_aside = differing_measures(population) | sample.differing() | set_aside
    result = Examined(population, survey.tables, sample, config, set_aside, stories, alarming)
    for draft in sorted(drafts, key=lambda draft: (_rank(draft, population), draft.cause)):
        finding = _enter(ranked, draft, population)
        told = [fact.key for fact in draft.facts] + sorted(key for each in draft.with_folded() for key in each.keys)
        for key in told if draft.kind != "coverage" else ():
            only_mentioned = key in result.set_aside and key not in draft.keys and draft.kind not in DANGERS
            if result.varies(key) and not only_mentioned:
                result.finding_of.setdefault(key, finding.id)
    result.set_aside = {key: reason for key, reason in result.set_aside.items() if key not in result.finding_of}
    return result


def _drafts(
    survey: Survey, hazards: list[Draft], residues: Residues | None, tell: Tell
) -> tuple[list[Draft], list[Story], dict[str, str]]:
    population = survey.population
    held = held_hazards(population, hazards)
    stories, set_aside = tell(survey, hazards, held, residues)
    alone = take_up_hazards(stories, hazards)
    take_up_strain([story for story in stories if not story.hazards], survey)
    drafts = [*(drift_draft(story, population) for story in stories), *alone]
    drafts += [masked_draft(each, drafts, population) for each in held]
    return [*drafts, *population_gaps(population)], stories, set_aside


def _stories(
    survey: Survey, hazards: list[Draft], held: list[Held], residues: Residues | None, precedents: Precedents | None
) -> tuple[list[Story], dict[str, str]]:
    population, config = survey.population, survey.config
    failing = NOBODY.union(*(each.nodes for each in hazards if each.hazard.breaks_bootstrap))
    sick = NOBODY.union(*(each.nodes for each in hazards if each.severity != "info"))
    judge = Judge(survey, failing, sick, precedents)
    differences = with_exact_values(judge.differences + other_drivers(judge, survey), population, residues)
    causes = causes_of(without_symptoms(differences, hazards, held))
    causes = without_side_effects(causes, hazards, files_of_troubled_units(judge, survey, hazards), population)
    spreads = spreads_of(causes, population, config.thresholds, survey.present)
    return stories_of([with_updates(spread, population) for spread in spreads]), judge.set_aside


def _enter(ranked: dict[str, Ranked], draft: Draft, population: Population) -> Finding:
    """A cause that both the nodes and their launch templates show is one finding: the graver."""
    finding = finished(draft, population)
    if finding.id not in ranked or SEVERITY_RANK[finding.severity] > SEVERITY_RANK[ranked[finding.id][1].severity]:
        ranked[finding.id] = _rank(draft, population), finding
    return finding


def _rank(draft: Draft, population: Population) -> tuple[float, ...]:
    """A masked hazard leads, since it tells the whole story, and its cause follows it. Then by harm."""
    if draft.kind == "masked":
        standing = 0
    elif draft.kind != "hazard" and any(each.kind == "masked" for each in draft.related):
        standing = 1
    elif any(each.kind == "hazard" for each in draft.with_folded()):
        standing = 2
    else:
        standing = 4 if draft.kind == "coverage" else 3
    share = round(len(draft.nodes) / len(population.nodes), 2)
    return -SEVERITY_RANK[draft.severity], standing, draft.place, -share, draft.nearness


def _environment(name: str, comparison: Comparison, roster: Roster, examined: list[Examined]) -> Environment:
    kinds = comparison.groups, by_group(comparison.stale), by_group(comparison.launch_templates)
    groups = []
    apart, why_apart = groups_not_compared(roster)
    for group in sorted(set().union(*kinds)):
        nodes, stale, launch_templates = (kind.get(group, []) for kind in kinds)
        labels = _shared_labels(nodes or stale or launch_templates)
        groups.append(
            Group(name=group, labels=labels, nodes=len(nodes), stale=len(stale), templates=len(launch_templates))
        )
        groups[-1].has_peers = group not in apart
    tables = [table for each in examined for table in each.tables.values()]
    return Environment(
        name=name,
        groups=groups,
        too_little_data=why_apart or too_little_data(roster),
        unread_sources=unread_sources(roster),
        facts_compared=sum(table.size for table in tables),
        newest_at=max((node.seen_at for kind in kinds for nodes in kind.values() for node in nodes), default=None),
    )


def _shared_labels(nodes: list[Node]) -> dict[str, str]:
    shared = set(nodes[0].labels.items())
    for labels in {id(node.labels): node.labels for node in nodes}.values():
        shared.intersection_update(labels.items())
    return dict(sorted(shared))
