"""Differences that are accepted for now: waivers, and staged rollouts."""

from functools import partial

from starlette.responses import Response

from fleetdiff.gate.waiving import effect_of, waives_nothing
from fleetdiff.model.errors import InputError
from fleetdiff.model.finding import unfolded
from fleetdiff.model.rollouts import SET_AT_LAUNCH, RolloutSpec
from fleetdiff.model.waivers import WaiverSpec
from fleetdiff.model.words import some
from fleetdiff.service import rollouts, waivers
from fleetdiff.service.evaluation import current
from fleetdiff_web.formatting import as_fields
from fleetdiff_web.pages import Pages
from fleetdiff_web.refusals import require_own_name
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.visit import Visit, redirect

pages = Pages()


@pages.get("/waivers")
def show(visit: Visit) -> Response:
    kind = visit.choice("show", "active", "all")
    report, declared = current(visit.context).report, rollouts.list_rollouts(visit.context)
    editing = visit.edited("rollout", {each.name: each for each in declared if each.source == "api"})
    return visit.render(
        "waivers.html",
        show=kind,
        page=page_of(waivers.list_waivers(visit.context, ended=kind == "all"), visit.whole_number("start"), 50),
        rollouts=declared,
        editing=editing.name if editing else "",
        waiver_form=visit.typed_into("/waivers"),
        rollout_form=visit.typed_into("/rollouts") or (as_fields(editing.model_dump()) if editing else {}),
        usual_facts=", ".join(SET_AT_LAUNCH),
        environments=[each.name for each in report.environments],
        effect_of=partial(effect_of, findings=report.findings),
    )


@pages.post("/waivers", again=show)
def create(visit: Visit) -> Response:
    findings = current(visit.context, fresh=True).report.findings
    text = visit.form.get("facts", "").strip()
    # A key that was copied from a finding may itself hold commas and spaces.
    is_one_key = any(fact.key == text for finding in unfolded(findings) for fact in finding.facts)
    globs = [text] if is_one_key else visit.words("facts")
    if not globs:
        raise InputError("give the key of a fact to waive")
    spec = visit.spec(WaiverSpec, facts=globs, expires_at=visit.form_time("expires_at"))
    if idle := waives_nothing(spec, findings):
        raise InputError(f"no open difference is caused by {some(idle)}, so nothing was waived")
    waivers.create_waiver(visit.context, spec, visit.actor)
    return redirect("/waivers")


@pages.post("/waivers/revoke", again=show)
def revoke(visit: Visit) -> Response:
    waivers.revoke_waiver(visit.context, visit.form.get("id", ""), visit.actor)
    return redirect("/waivers")


@pages.post("/rollouts", needs="deploy", again=show)
def declare_rollout(visit: Visit) -> Response:
    facts = visit.words("facts") or SET_AT_LAUNCH
    spec = visit.spec(RolloutSpec, first=visit.words("first"), facts=facts, deadline=visit.form_time("deadline"))
    taken = {each.name for each in rollouts.list_rollouts(visit.context)}
    require_own_name("rollout", spec.name, visit.query("edit"), taken, "/waivers")
    rollouts.declare_rollout(visit.context, spec, visit.actor)
    return redirect("/waivers")


@pages.post("/rollouts/end", needs="deploy", again=show)
def end_rollout(visit: Visit) -> Response:
    rollouts.end_rollout(visit.context, visit.form.get("rollout", ""), visit.actor)
    return redirect("/waivers")
