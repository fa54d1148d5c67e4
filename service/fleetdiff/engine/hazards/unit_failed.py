"""A unit in the failed state."""

from collections.abc import Iterator

from fleetdiff.engine.draft import Draft
from fleetdiff.engine.hazards.declaration import Harm, Hazard, Mechanism, only_there
from fleetdiff.engine.hazards.survey import Survey, critical_if_widespread, stable_fact, unit_batches
from fleetdiff.engine.population import Batch, Nodes, Population
from fleetdiff.model.finding import Severity
from fleetdiff.model.node import Template, kept_with_template
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.units import Unit, is_enabled, names_in, state_keys, unit_key, units_of

HAZARD = Hazard(
    "unit_failed",
    phrase="{unit} has failed",
    advice="Read `journalctl -u {unit}` on one of these nodes.",
    follows=(Mechanism("bootstrap_failed", holds=only_there), Mechanism("bootstrap_hung", holds=only_there)),
    harm=Harm("a failed unit", "fails", "fail", "Fails"),
)
_RUNS_THE_BOOTSTRAP, _RUNS_WORKLOADS = known("units", "run_the_bootstrap"), known("units", "run_workloads")


def detect(survey: Survey) -> Iterator[Draft]:
    population = survey.population
    failed: dict[str, list[Batch]] = {}
    occasional: dict[str, bool] = {}
    for template, batches in unit_batches(population):
        for name, is_occasional in _failed(template).items():
            failed.setdefault(name, []).extend(batches)
            occasional[name] = occasional.get(name, True) and is_occasional
    for name in sorted(failed):
        nodes = population.union(failed[name])
        facts = [stable_fact(unit_key(name, detail), nodes, population) for detail in ("ActiveState", "Result")]
        severity = _severity(name, nodes, occasional[name], population)
        draft = survey.draft(HAZARD, nodes, facts, population.readers("units"), severity, unit=name)
        draft.keys = state_keys(name)
        draft.is_the_bootstrap = bool(_RUNS_THE_BOOTSTRAP.fullmatch(name))
        yield draft


@kept_with_template
def _failed(template: Template) -> dict[str, bool]:
    """Each with whether it is occasional."""
    units = units_of(template)
    failed = ((name, unit) for name, unit in units.items() if unit.get("ActiveState") == "failed")
    return {name: _is_occasional(name, unit, units) for name, unit in failed}


def _is_occasional(name: str, unit: Unit, units: dict[str, Unit]) -> bool:
    """A timer's job, or one connection's: it will be tried again, and now and then one fails."""
    by_timer = any(each.endswith(".timer") for each in names_in(unit, "TriggeredBy"))
    return by_timer or f"{name.rpartition('.')[0]}.timer" in units or ("@" in name and not is_enabled(unit))


def _severity(name: str, nodes: Nodes, occasional: bool, population: Population) -> Severity:
    if occasional:
        counts = population.by_group(nodes)
        nearly_all = any(count > 1 and count >= 0.75 * population.group_sizes[group] for group, count in counts.items())
        return "warning" if nearly_all else "info"
    is_vital = _RUNS_THE_BOOTSTRAP.fullmatch(name) or _RUNS_WORKLOADS.fullmatch(name)
    return critical_if_widespread(nodes, population) if is_vital else "warning"
