"""Baselines: pinning a group as it is, and seeing what has changed in it since."""

import json

from starlette.responses import Response

from fleetdiff.model.baselines import BaselineSpec
from fleetdiff.model.errors import InputError, NotFound
from fleetdiff.model.finding import Finding
from fleetdiff.service import baselines
from fleetdiff.service.evaluation import baseline_findings, current
from fleetdiff_web.pages import Pages
from fleetdiff_web.refusals import require_own_name
from fleetdiff_web.rendering import url
from fleetdiff_web.views.memo import Memo
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.views.story import tell
from fleetdiff_web.visit import Visit, redirect

pages = Pages()
_changes = Memo[list[Finding]]()

FINDINGS_ON_A_PAGE = 4


@pages.get("/baselines")
def show(visit: Visit) -> Response:
    groups = [
        (json.dumps([environment.name, group.name]), f"{environment.name}: {group.name}")
        for environment in current(visit.context).report.environments
        for group in environment.groups
        if group.nodes
    ]
    listed = baselines.list_baselines(visit.context)
    editing, form = visit.edited("baseline", {each.name: each for each in listed}), visit.typed_into("/baselines")
    if editing and not form:
        form = {"name": editing.name, "place": json.dumps([editing.environment, editing.group])}
    page = page_of(listed, visit.whole_number("start"))
    return visit.render("baselines.html", page=page, groups=groups[:1000], form=form, editing=editing)


@pages.get("/baseline")
def show_changes(visit: Visit) -> Response:
    context, name = visit.context, visit.required("name")
    baseline = next((each for each in baselines.list_baselines(context) if each.name == name), None)
    if baseline is None:
        raise NotFound(f"no baseline is called {name!r}")
    evaluation = current(context)
    comparison = evaluation.comparisons.get(baseline.environment)
    gap = "" if comparison and comparison.groups.get(baseline.group) else "None of its nodes has reported recently."
    changes = _changes.recall(evaluation, name, lambda: baseline_findings(context, evaluation, baseline))
    page = page_of(changes, visit.whole_number("start"), FINDINGS_ON_A_PAGE)
    stories = [(finding, tell(finding)) for finding in page.items]
    return visit.render("baseline.html", baseline=baseline, gap=gap, page=page, stories=stories)


@pages.post("/baselines", again=show)
def pin(visit: Visit) -> Response:
    try:
        environment, group = json.loads(visit.form.get("place", ""))
    except (ValueError, TypeError, RecursionError):
        raise InputError("choose a group to pin") from None
    spec = visit.spec(BaselineSpec, environment=environment, group=group)
    taken = {each.name for each in baselines.list_baselines(visit.context)}
    require_own_name("baseline", spec.name, visit.query("edit"), taken, "/baselines")
    return redirect(url("/baseline", name=baselines.pin_baseline(visit.context, spec, visit.actor).name))


@pages.post("/baselines/delete", again=show)
def delete(visit: Visit) -> Response:
    baselines.delete_baseline(visit.context, visit.form.get("baseline", ""), visit.actor)
    return redirect("/baselines")
