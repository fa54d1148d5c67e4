"""Schedules: the list, the form, the preview and "send now"."""

from urllib.parse import quote

from starlette.responses import Response

from fleetdiff.engine.grouping import place
from fleetdiff.model.errors import InputError
from fleetdiff.model.globs import matches
from fleetdiff.model.node import Placement
from fleetdiff.model.schedules import ScheduleSpec, names_group
from fleetdiff.model.words import some
from fleetdiff.notify import destinations, schedules
from fleetdiff.store.nodes.reading import label_sets
from fleetdiff_web.formatting import as_fields
from fleetdiff_web.pages import Pages
from fleetdiff_web.refusals import require_own_name
from fleetdiff_web.visit import Visit, redirect

pages = Pages()

DESTINATION = "destination:"  # each destination has a checkbox of its own


@pages.get("/schedules")
def show(visit: Visit) -> Response:
    listed, places = schedules.list_schedules(visit.context), _places(visit)
    editing = visit.edited("schedule", {each.name: each for each in listed if each.source == "api"})
    form = visit.typed_into("/schedules") or (_as_form(editing) if editing else {"critical_at_once": "on"})
    return visit.render(
        "schedules.html",
        schedules=listed,
        editing=editing.name if editing else "",
        unmatched={each.name: _unmatched(each, places) for each in listed},
        destinations=destinations.list_destinations(visit.context),
        form=form,
    )


def _as_form(schedule: ScheduleSpec) -> dict[str, str]:
    return as_fields(schedule.model_dump()) | {DESTINATION + name: "on" for name in schedule.destinations}


def _places(visit: Visit) -> set[Placement]:
    return {place(labels, visit.context.config) for labels in label_sets(visit.context.db)}


def _unmatched(spec: ScheduleSpec, places: set[Placement]) -> list[str]:
    """The names in it that no node answers to. Before the first node reports, nothing can be said."""
    watched = {each.group for each in places if spec.covers(each.environment, [])}
    environments = [name for name in spec.environments if not any(matches(each.environment, [name]) for each in places)]
    groups = [name for name in spec.groups if not any(names_group([name], group) for group in watched)]
    return environments + groups if places else []


def _require_places(visit: Visit, spec: ScheduleSpec, old: ScheduleSpec | None) -> None:
    """A glob may be meant for what is still to come, and a name that it had before may have been right."""
    places, before = _places(visit), [*old.environments, *old.groups] if old else []
    for name in _unmatched(spec, places):
        if name not in before and "*" not in name:
            if name in spec.environments:
                what, known = "environment", {each.environment for each in places}
            else:
                what, known = "group", {each.group for each in places if spec.covers(each.environment, [])}
            raise InputError(
                f"there is no {what} {name!r} to watch; there are: {some(known, 12)}. "
                "For one that is still to come, end its name with *"
            )


@pages.post("/schedules", again=show)
def save(visit: Visit) -> Response:
    spec = visit.spec(
        ScheduleSpec,
        destinations=[name.removeprefix(DESTINATION) for name in visit.form if name.startswith(DESTINATION)],
        critical_at_once="critical_at_once" in visit.form,
        paused="paused" in visit.form,
    )
    editing, existing = visit.query("edit"), {each.name: each for each in schedules.list_schedules(visit.context)}
    require_own_name("schedule", spec.name, editing, existing, "/schedules")
    _require_places(visit, spec, existing.get(editing))
    if editing and editing != spec.name:
        schedules.rename_schedule(visit.context, editing, spec, visit.actor)
    else:
        schedules.save_schedule(visit.context, spec, visit.actor)
    return redirect("/schedules")


@pages.get("/schedules/preview")
def preview(visit: Visit) -> Response:
    return visit.render("digest.html", kept=None, digest=schedules.preview(visit.context, visit.required("name")))


@pages.post("/schedules/send", again=show)
def send_now(visit: Visit) -> Response:
    kept = schedules.send_now(visit.context, visit.form.get("schedule", ""), visit.actor)
    return redirect(f"/reports/{quote(kept.id)}")


@pages.post("/schedules/delete", again=show)
def delete(visit: Visit) -> Response:
    schedules.delete_schedule(visit.context, visit.form.get("schedule", ""), visit.actor)
    return redirect("/schedules")
