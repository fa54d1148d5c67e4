"""The form that tries a change before it is deployed."""

from collections.abc import Sequence

from starlette.responses import Response

from fleetdiff.engine.grouping import place
from fleetdiff.gate.scope import Target
from fleetdiff.model.checks import Change, CheckRequest, CheckResult
from fleetdiff.model.errors import InputError
from fleetdiff.model.fields import validated
from fleetdiff.model.finding import Finding
from fleetdiff.model.node import Node
from fleetdiff.model.scope import Scope
from fleetdiff.service.checks import run_check
from fleetdiff.service.evaluation import current
from fleetdiff.service.scope import known_node
from fleetdiff_web.pages import Pages
from fleetdiff_web.views import user_data
from fleetdiff_web.views.compare import labels
from fleetdiff_web.views.grid import Column, Line, cells_of, uncounted, weight
from fleetdiff_web.views.paging import page_within
from fleetdiff_web.views.story import Story, tell
from fleetdiff_web.visit import Visit

pages = Pages()

MOST_FINDINGS = 5
COLUMNS = (Column("Today"), Column("Proposed"))


@pages.get("/preflight")
def show(visit: Visit, result: CheckResult | None = None) -> Response:
    comparisons = current(visit.context).comparisons
    known = [labels(comparison) for comparison in comparisons.values()]
    form, source = visit.form, None
    if visit.request.method == "GET":
        form = {
            name: visit.query(name)
            for name in ("environment", "zone", "pool", "image", "user_data")
            if visit.query(name)
        }
        source = _asked_for(visit, form) if "user_data" not in form else None
    elif "load" in form and not visit.problem:
        source = _typical(visit, form)
    if source:
        place_of = {"environment": source.placement.environment, "zone": source.labels.get("zone", "")}
        pool = source.labels.get(visit.context.config.grouping.pool_label, "")
        form = form | place_of | {"pool": pool, "user_data": user_data.as_text(user_data.parts_of(source))}
    changes = result.preflight.changes if result and result.preflight else []
    return visit.render(
        "preflight.html",
        form=form,
        source=source,
        environments=sorted(comparisons),
        zones=sorted({zone for each in known for zone in each.get("zone", ())})[:200],
        pools=sorted({pool for each in known for pool in each.get(visit.context.config.grouping.pool_label, ())})[:200],
        result=result,
        stories=[(each, _told(each, changes)) for each in result.findings[:MOST_FINDINGS]] if result else [],
        columns=COLUMNS,
        changes=page_within(changes, 0, _line, weight, 60_000),
    )


def _asked_for(visit: Visit, form: dict[str, str]) -> Node | None:
    if not (name := visit.query("node")):
        return _typical(visit, form) if "zone" in form and "image" not in form else None
    node = known_node(visit.context, name)
    node = node.placed(place(node.labels, visit.context.config))
    form |= {"environment": node.placement.environment, "zone": node.labels.get("zone", "")}
    return _or_warn(visit, user_data.typical([node]), name)


def _typical(visit: Visit, form: dict[str, str]) -> Node | None:
    scope = validated(Scope, {name: form[name] for name in ("environment", "zone", "pool") if name in form})
    target = Target.of(scope, current(visit.context), visit.context.config)
    return _or_warn(visit, user_data.typical(target.reporting or target.launch_templates), str(scope))


def _or_warn(visit: Visit, source: Node | None, where: str) -> Node | None:
    if source is None:
        visit.warn(f"No user data has been read in {where}.")
    return source


def _told(finding: Finding, changes: Sequence[Change]) -> Story:
    """Without the facts that the proposal changes, which have a table of their own."""
    changed = {change.key for change in changes}
    return tell(finding.model_copy(update={"chain": [], "facts": [f for f in finding.facts if f.key not in changed]}))


def _line(change: Change) -> Line:
    return Line(change.key, cells_of(COLUMNS, [uncounted(*change.before), uncounted(change.after)], [False, True]))


@pages.post("/preflight", needs="read", again=show)
def run(visit: Visit) -> Response:
    if "load" in visit.form:
        return show(visit)
    request = visit.spec(CheckRequest)
    if not request.is_preflight:
        raise InputError("give the user data or the image that you mean to deploy")
    return show(visit, run_check(visit.context, request))
