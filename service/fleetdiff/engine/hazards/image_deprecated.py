"""An image that AWS has deprecated."""

from collections.abc import Iterator
from datetime import timedelta

from fleetdiff.engine.draft import Draft
from fleetdiff.engine.hazards.declaration import Hazard
from fleetdiff.engine.hazards.survey import Survey, stable_fact
from fleetdiff.engine.population import NOBODY
from fleetdiff.engine.present import Present
from fleetdiff.engine.who import who
from fleetdiff.facts.extract import template_facts
from fleetdiff.model.errors import InputError
from fleetdiff.model.times import parse_node_time
from fleetdiff.sections.image import DEPRECATED_AT

HAZARD = Hazard(
    "image_deprecated",
    advice="Move to a current image: this one no longer shows in listings, and may be removed.",
    is_latent=True,
)
_ROUNDING = timedelta(minutes=1)


def detect(survey: Survey) -> Iterator[Draft]:
    population = survey.population
    times = {template_facts(batch.template).get(DEPRECATED_AT) for batch in population.batches.get("image", ())}
    passed = [time for time in times if time and _has_come(time, survey.present)]
    if nodes := population.having(DEPRECATED_AT, *passed):
        draft = survey.draft(HAZARD, nodes, [stable_fact(DEPRECATED_AT, nodes, population, "cause")], NOBODY, "info")
        draft.title = f"{who(nodes, population).does('uses')} an image that is deprecated"
        draft.keys.clear()  # where the date differs, it does so with the image
        yield draft


def _has_come(time: str, present: Present) -> bool:
    try:
        return present.is_past(parse_node_time(time), by=-_ROUNDING)
    except InputError:
        return False
