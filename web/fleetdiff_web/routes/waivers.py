"""Differences that are accepted for now: waivers, and staged rollouts."""

from functools import partial

from starlette.responses import Response

from fleetdiff.gate.waiving import effect_of
from fleetdiff.model.rollouts import RolloutSpec
from fleetdiff.model.waivers import WaiverSpec
from fleetdiff.service import rollouts, waivers
from fleetdiff.service.evaluation import current
from fleetdiff_web.pages import Pages
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.visit import Visit, redirect

pages = Pages()


@pages.get("/waivers")
def show(visit: Visit) -> Response:
    kind = visit.choice("show", "active", "all")
    report = current(visit.context).report
    return visit.render(
        "waivers.html",
        show=kind,
        page=page_of(waivers.list_waivers(visit.context, ended=kind == "all"), visit.whole_number("start"), 50),
        rollouts=rollouts.list_rollouts(visit.context),
        environments=[each.name for each in report.environments],
        effect_of=partial(effect_of, findings=report.findings),
    )


@pages.post("/waivers", again=show)
def create(visit: Visit) -> Response:
    spec = visit.spec(WaiverSpec, facts=visit.form.get("facts", "").split(), expires_at=visit.form_time("expires_at"))
    waivers.create_waiver(visit.context, spec, visit.actor)
    return redirect("/waivers")


@pages.post("/waivers/revoke", again=show)
def revoke(visit: Visit) -> Response:
    waivers.revoke_waiver(visit.context, visit.form.get("id", ""), visit.actor)
    return redirect("/waivers")


@pages.post("/rollouts", needs="deploy", again=show)
def declare_rollout(visit: Visit) -> Response:
    first = visit.form.get("first", "").replace(",", " ").split()
    spec = visit.spec(RolloutSpec, first=first, deadline=visit.form_time("deadline"))
    rollouts.declare_rollout(visit.context, spec, visit.actor)
    return redirect("/waivers")


@pages.post("/rollouts/end", needs="deploy", again=show)
def end_rollout(visit: Visit) -> Response:
    rollouts.end_rollout(visit.context, visit.form.get("rollout", ""), visit.actor)
    return redirect("/waivers")
