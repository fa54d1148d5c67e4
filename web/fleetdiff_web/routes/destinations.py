"""Destinations: the list, a form for each kind, and a test message."""

from starlette.responses import Response

from fleetdiff.notify import destinations
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.notify.replies import Trial
from fleetdiff.notify.transport import transports
from fleetdiff_web.formatting import as_fields
from fleetdiff_web.pages import Pages
from fleetdiff_web.refusals import require_own_name
from fleetdiff_web.visit import Visit, redirect

pages = Pages()


@pages.get("/destinations")
def show(visit: Visit, trial: Trial | None = None) -> Response:
    listed = destinations.list_destinations(visit.context)
    editing = visit.edited("destination", {each.name: each for each in listed if each.source == "api"})
    kind = visit.choice("kind", *dict.fromkeys([*([editing.kind] if editing else []), *transports()]))
    form = visit.typed_into("/destinations")
    if editing and not form:
        form = as_fields(destinations.settings_without_secrets(visit.context, editing.name))
    tabs = [(name, transport.label, None) for name, transport in transports().items()]
    return visit.render(
        "destinations.html",
        destinations=listed,
        transports=transports(),
        tabs=tabs,
        kind=kind,
        trial=trial,
        form=form,
        editing=editing.name if editing else "",
    )


@pages.post("/destinations", again=show)
def save(visit: Visit) -> Response:
    spec, taken = visit.spec(DestinationSpec), {each.name for each in destinations.list_destinations(visit.context)}
    require_own_name("destination", spec.name, visit.query("edit"), taken, "/destinations")
    destinations.save_destination(visit.context, spec, visit.actor)
    return redirect("/destinations")


@pages.post("/destinations/test", again=show)
def test(visit: Visit) -> Response:
    return show(visit, destinations.send_test(visit.context, visit.form.get("destination", ""), visit.actor))


@pages.post("/destinations/delete", again=show)
def delete(visit: Visit) -> Response:
    destinations.delete_destination(visit.context, visit.form.get("destination", ""), visit.actor)
    return redirect("/destinations")
