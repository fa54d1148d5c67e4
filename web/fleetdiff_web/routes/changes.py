"""What changed between two times, for an environment, a group or a node; and recording a deploy."""

from datetime import datetime, timedelta

from starlette.responses import Response

from fleetdiff.model.errors import InputError
from fleetdiff.model.history import Changes, FactChange, NewDeploy
from fleetdiff.model.listings import ComparedCell
from fleetdiff.model.report import EXPLANATIONS
from fleetdiff.model.times import stamp
from fleetdiff.model.words import counted, short_names
from fleetdiff.service.history import changes, deploys, past
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import CLEARED, url
from fleetdiff_web.scene import evaluation_for
from fleetdiff_web.views.grid import Column, Line, cells_of, weight
from fleetdiff_web.views.memo import Memo
from fleetdiff_web.views.paging import page_within
from fleetdiff_web.visit import Visit, redirect

pages = Pages()
_changes = Memo[Changes]()

USUAL_SPAN = timedelta(days=1)


def _span(visit: Visit, end: datetime) -> tuple[datetime, datetime]:
    try:
        until = visit.past(visit.time("until")) or end
        since = visit.past(visit.time("since")) or until - USUAL_SPAN
        if since > until:
            raise InputError(f"the start, {stamp(since)}, is later than the end")
    except InputError as error:
        visit.refuse(InputError(f"{error}. The last day is shown in its place"))
        return end - USUAL_SPAN, end
    return since, until


@pages.get("/changes")
def show(visit: Visit) -> Response:
    node, group = visit.query("node") or None, visit.query("group") or None
    environment = None if node else visit.required("environment")
    evaluation = evaluation_for(visit)
    # Without an end, the span ends with the evaluation that the other pages show, and is kept with it.
    since, until = _span(visit, visit.at or evaluation.report.as_of)
    if visit.at and until > visit.at:  # The visitor's time moves along, or what is listed had not happened yet.
        return redirect(visit.here(at=until))
    found = _changes.recall(
        evaluation,
        (since, until, environment, group, node),
        lambda: changes.between(visit.context, since, until, environment=environment, group=group, node=node),
    )
    columns = [Column("Before", stamp(found.since)), Column("After", stamp(found.until))]

    def draw(change: FactChange) -> Line:
        sides = [
            ComparedCell.of(*((each.value, 0 if node else each.count) for each in values))
            for values in (change.before, change.after)
        ]
        how = f"in place on {counted(change.changed_in_place, 'node')}" if change.changed_in_place else "with new nodes"
        why = "" if node else f"{', '.join(short_names(change.groups).values())}: {how}"
        heading = f"Set aside: {EXPLANATIONS.get(change.reason, change.reason)}" if change.reason else ""
        return Line(change.key, cells_of(columns, sides), why=why, heading=heading)

    kind = visit.choice("show", "changes", "set_aside")
    listed = found.facts if kind == "changes" else sorted(found.set_aside, key=lambda change: change.reason or "")
    today = next((each for each in evaluation.report.environments if each.name == environment), None)
    groups = [each.name for each in today.groups] if today else []
    return visit.render(
        "changes.html",
        changes=found,
        environment=today,
        show=kind,
        stale_after=visit.context.config.thresholds.stale_after,
        ends=[
            (name, time)
            for name, time in (("before", found.since), ("after", found.until))
            if past.list_evaluations(visit.context, until=time, limit=1)
            and not (node and name == "before" and found.joined.count)
        ],
        columns=columns,
        page=page_within(listed, visit.whole_number("start"), draw, weight, 120_000),
        groups=short_names(groups[:200]).items(),
        spans=[(name, until - timedelta(days=days)) for name, days in (("day", 1), ("week", 7), ("month", 30))],
    )


@pages.post("/changes", needs="deploy", again=show)
def record_deploy(visit: Visit) -> Response:
    environment = visit.required("environment")
    deploy = deploys.record(visit.context, visit.spec(NewDeploy, environment=environment), visit.actor)
    return redirect(url("/changes", environment=environment, until=deploy.at, at=CLEARED))
