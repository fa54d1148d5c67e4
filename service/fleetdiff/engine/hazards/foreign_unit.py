"""A unit that does not belong, such as a second orchestrator's agent that a base image enabled."""

from collections.abc import Collection, Iterable, Iterator

from fleetdiff.engine.draft import Draft
from fleetdiff.engine.hazards.declaration import Hazard
from fleetdiff.engine.hazards.survey import Survey, stable_fact, unit_batches
from fleetdiff.engine.population import Batch
from fleetdiff.engine.who import who
from fleetdiff.model.globs import matches
from fleetdiff.model.node import Template, kept_with_template
from fleetdiff.sections.knowledge import known, known_by_name
from fleetdiff.sections.units import is_enabled, unit_key, units_of

HAZARD = Hazard(
    "foreign_unit",
    phrase="{unit} is enabled but does not belong",
    advice="Disable {unit} in the image, or put `systemctl mask --now {unit}` at the top of the user data.",
    is_latent=True,
    is_the_gist=True,
)
_RUNNING = ("active", "activating")
_KUBERNETES, _OTHER_ORCHESTRATORS = known("units", "make_a_kubernetes_node"), known_by_name("foreign_units")


def why_foreign(unit_name: str, all_unit_names: Collection[str], globs: Iterable[str] = ()) -> str | None:
    """Why this unit does not belong beside those others, if it does not. `globs` are the user's `foreign_units`."""
    for orchestrator, pattern in _OTHER_ORCHESTRATORS.items():
        if pattern.fullmatch(unit_name) and any(map(_KUBERNETES.fullmatch, all_unit_names)):
            return f"{orchestrator}'s agent, on a Kubernetes node"
    return "listed in foreign_units" if matches(unit_name, globs) else None


def detect(survey: Survey) -> Iterator[Draft]:
    population = survey.population
    found: dict[str, tuple[str, list[Batch]]] = {}
    globs = survey.config.foreign_units
    for template, batches in unit_batches(population):
        for name, why in (_foreign(template, globs) if globs else _always_foreign(template)).items():
            found.setdefault(name, (why, []))[1].extend(batches)
    for name, (why, batches) in sorted(found.items()):
        nodes = population.union(batches)
        enabled = stable_fact(unit_key(name, "UnitFileState"), nodes, population, "cause")
        draft = survey.draft(HAZARD, nodes, [enabled], population.readers("units"), unit=name)
        draft.title = f"{name} is enabled {who(nodes, population).where}, and does not belong there: it is {why}"
        draft.summary = f"{name} does not belong here: it is {why}."
        yield draft


def _foreign(template: Template, globs: Iterable[str] = ()) -> dict[str, str]:
    units = units_of(template)
    in_use = [name for name, unit in units.items() if is_enabled(unit) or unit.get("ActiveState") in _RUNNING]
    return {name: why for name in in_use if (why := why_foreign(name, in_use, globs))}


_always_foreign = kept_with_template(_foreign)
