"""A crash loop: a unit that restarts again and again, or a container that is always seconds old."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping

from fleetdiff.config.tables import Thresholds
from fleetdiff.engine.draft import Draft
from fleetdiff.engine.hazards.cgroup_leak import leaking
from fleetdiff.engine.hazards.declaration import Harm, Hazard, Mechanism, only_there
from fleetdiff.engine.hazards.survey import (
    Survey,
    critical_if_widespread,
    measure_fact,
    roughly,
    stable_fact,
    unit_batches,
)
from fleetdiff.engine.population import NOBODY, Batch, Nodes, Population
from fleetdiff.model.keys import PRESENT
from fleetdiff.model.node import Template, kept_with_template
from fleetdiff.sections.base import text_of
from fleetdiff.sections.containers import container_key, measured_containers
from fleetdiff.sections.units import (
    WAITING_TO_RESTART,
    counts_restarts,
    is_transient,
    measure_key,
    restarted_units,
    state_keys,
    unit_key,
    units_of,
)

HAZARD = Hazard(
    "crash_loop",
    phrase="{unit} crash-loops",
    advice="Read `journalctl -u {unit}` on one of these nodes.",
    follows=(Mechanism("bootstrap_failed", holds=only_there), Mechanism("bootstrap_hung", holds=only_there)),
    harm=Harm("a crash loop", "crash-loops", "crash-loop", "Loops"),
    is_grave=True,
)
_FEWEST_RESTARTS = 5
_FAST_RESTARTS_A_DAY = 500
_CERTAIN_RESTARTS = 100
_WAITING_BY_CHANCE = 0.001
_SETTLED_SECONDS = 300
_REPLACEMENTS_AN_HOUR = 4
_UPTIME_TO_JUDGE_AGE = 10  # times the age at which a container is young


def detect(survey: Survey) -> Iterator[Draft]:
    population, limits = survey.population, survey.config.thresholds
    leaks = leaking(population, limits)
    by_restarts: dict[str, Nodes] = {}
    by_container: dict[str, tuple[str, Nodes]] = {}
    for unit in restarted_units(population.measures):
        if not (is_transient(unit) or "getty" in unit) and (nodes := _restarting(unit, population, limits)):
            by_restarts[unit] = nodes
    for container in measured_containers(population.measures):
        if nodes := _always_young(container, population, limits, leaks):
            by_container.setdefault(_owner(container, nodes, population, by_restarts) or container, (container, nodes))
    drafts = [
        _draft(survey, name, by_restarts.get(name, NOBODY), *by_container.get(name, ("", NOBODY)))
        for name in sorted(by_restarts.keys() | by_container.keys())
    ]
    counted = {draft.unit for draft in drafts}
    drafts += [_uncounted(survey, unit, nodes) for unit, nodes in _caught_waiting(population) if unit not in counted]
    # The widest first, since a narrower loop may follow from it.
    yield from sorted(drafts, key=lambda draft: -len(draft.nodes))


def _restarting(unit: str, population: Population, limits: Thresholds) -> Nodes:
    active = population.measures.get(measure_key(unit, "active_seconds"), {})
    looping, starting = [], []
    for index, count in population.measures[measure_key(unit, "NRestarts")].items():
        if count < min(_FEWEST_RESTARTS, limits.restarts):
            continue
        days = population.days_up[index]
        rate = count / days if days else count
        # It stumbled at boot, and has run steadily for far longer than it took to fail.
        gap = max(_SETTLED_SECONDS, 10 * 86400 / rate)
        if rate < limits.restarts_per_day or (count < _CERTAIN_RESTARTS and active.get(index, 0) > gap):
            continue
        if count >= limits.restarts or (
            rate >= _FAST_RESTARTS_A_DAY and _is_restarting(unit, index, active, population)
        ):
            looping.append(index)
        else:
            starting.append(index)
    # A node that booted minutes ago has few restarts, but is no healthier than its neighbours.
    return frozenset(looping + starting if looping else ())


def _is_restarting(unit: str, index: int, active: Mapping[int, float], population: Population) -> bool:
    state = units_of(population.nodes[index].templates["units"]).get(unit, {}).get("SubState")
    return state in WAITING_TO_RESTART or active.get(index, _SETTLED_SECONDS) < 20


def _caught_waiting(population: Population) -> Iterator[tuple[str, Nodes]]:
    """systemd before 235 counts no restarts. One node between two starts may be chance; several at once are not."""
    waiting: dict[str, list[Batch]] = {}
    for template, batches in unit_batches(population):
        for name in _waiting_uncounted(template):
            waiting.setdefault(name, []).extend(batches)
    for name in sorted(waiting):
        if len(nodes := population.union(waiting[name])) > max(1, _WAITING_BY_CHANCE * len(population.nodes)):
            yield name, nodes


@kept_with_template
def _waiting_uncounted(template: Template) -> list[str]:
    return [
        name
        for name, unit in units_of(template).items()
        if unit.get("SubState") in WAITING_TO_RESTART and not counts_restarts(unit) and "getty" not in name
    ]


def _uncounted(survey: Survey, unit: str, nodes: Nodes) -> Draft:
    population = survey.population
    facts = [stable_fact(unit_key(unit, detail), nodes, population) for detail in ("SubState", "Result")]
    severity = critical_if_widespread(nodes, population)
    draft = survey.draft(HAZARD, nodes, facts, population.readers("units"), severity, unit=unit)
    draft.summary = f"These nodes count no restarts, but all were caught waiting to start {unit} again."
    draft.keys = state_keys(unit)
    return draft


def _always_young(container: str, population: Population, limits: Thresholds, leaking: Nodes) -> Nodes:
    """One young container was just deployed. The same one, young on most of a group, is being replaced for ever."""
    seconds = limits.young_container.total_seconds()
    ages = population.measures.get(container_key(container, "age_seconds"), {})
    replaced = population.measures.get(container_key(container, "replaced"), {})
    young = {index for index, age in ages.items() if age <= seconds}
    telling = frozenset(
        index for index in young if (population.days_up[index] or 0) * 86400 > _UPTIME_TO_JUDGE_AGE * seconds
    )
    having = population.by_group(population.having(container_key(container), PRESENT))
    groups = {group for group, count in population.by_group(telling).items() if 2 * count >= having[group]}
    if len(telling) < 2 or _deployed_together(telling, ages, population, seconds):
        groups.clear()
    seen = {index for index, count in replaced.items() if count >= _REPLACEMENTS_AN_HOUR}
    return frozenset({index for index in young if population.group_of[index] in groups} | seen | (telling & leaking))


def _deployed_together(nodes: Nodes, ages: Mapping[int, float], population: Population, seconds: float) -> bool:
    """After a deploy, the containers were made at one moment however far apart the snapshots are."""
    seen = [population.nodes[index].measured_at.timestamp() for index in nodes]
    made = [population.nodes[index].measured_at.timestamp() - ages[index] for index in nodes]
    return max(seen) - min(seen) > seconds / 3 and max(made) - min(made) < (max(seen) - min(seen)) / 4


def _owner(container: str, nodes: Nodes, population: Population, restarting: Mapping[str, Nodes]) -> str | None:
    """The unit that runs the container: it is named alike, names it in its command, or loops on the same nodes."""
    votes: Counter[str] = Counter()
    for name, unit in units_of(population.nodes[min(nodes)].templates.get("units")).items():
        stem = name.removesuffix(".service")
        if stem == name or unit.get("ActiveState") == "inactive":
            continue
        if f"-{stem}-" in f"-{container.replace('_', '-')}-" or f"-{container}-" in f"-{stem}-":
            votes[name] += 2
        if re.search(rf"[ =]{re.escape(container)}(?![\w-])", text_of(unit.get("ExecStart"))):
            votes[name] += 2
        shared = len(restarting.get(name, NOBODY) & nodes)
        if shared and shared >= 0.8 * max(len(nodes), len(restarting[name])):
            votes[name] += 1
    return max(sorted(votes), key=votes.__getitem__, default=None)


def _draft(survey: Survey, name: str, restarting: Nodes, container: str, young: Nodes) -> Draft:
    """`name` is the unit's, or the container's if no unit runs it."""
    population, nodes = survey.population, restarting | young
    peers = population.readers("units" if restarting else "containers") | nodes
    severity = critical_if_widespread(nodes, population)
    if restarting or name != container:
        draft = survey.draft(HAZARD, nodes, [], peers, severity, unit=name)
    else:
        draft = survey.draft(HAZARD, nodes, [], peers, severity, phrase=f"the container {name} crash-loops")
        draft.cause += f" {name}"
        draft.advice = [f"Read `docker logs {name}` on one of these nodes."]
    draft.keys = state_keys(name)
    if restarting:
        key = measure_key(name, "NRestarts")
        restarts = population.measures[key]
        rate = statistics.median(restarts[index] / (population.days_up[index] or 1) for index in restarting)
        draft.facts.append(measure_fact(key, restarts, restarting, peers - young | restarting, population))
        draft.summary = f"{name} restarts about {roughly(rate)} times a day."
    if young:
        ages, replaced = container_key(container, "age_seconds"), container_key(container, "replaced")
        key = ages if young <= population.measures.get(ages, {}).keys() else replaced
        draft.facts.append(measure_fact(key, population.measures[key], young, young, population))
        draft.keys |= {container_key(container, detail) for detail in ("", "image", "image_id")}
    if not restarting:
        draft.title += f" (its container {container} is always seconds old)" if draft.unit else " (always seconds old)"
        draft.summary = f"The container {container} is replaced again and again, though no restart is counted."
    return draft
