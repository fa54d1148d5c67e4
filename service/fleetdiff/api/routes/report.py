"""The report, and the side-by-side table behind it."""

from typing import Annotated

from fastapi import APIRouter, Query

from fleetdiff.api.deps import Ctx, Reader
from fleetdiff.api.errors import errors
from fleetdiff.api.paging import Page, Paging, paginate
from fleetdiff.engine.comparison import Comparison, Show
from fleetdiff.model.errors import InputError
from fleetdiff.model.fields import Time
from fleetdiff.model.finding import Severity
from fleetdiff.model.globs import matches
from fleetdiff.model.listings import ComparedFact
from fleetdiff.model.report import Report, with_verdicts
from fleetdiff.model.two_sides import two_sides
from fleetdiff.service.evaluation import current
from fleetdiff.service.explaining import report_with_leads
from fleetdiff.service.history.findings import with_since
from fleetdiff.service.history.past import report_at
from fleetdiff.service.two_sides import compare_sides

router = APIRouter(tags=["Findings"])

By = Annotated[str | None, Query(max_length=200, description="Group by this label, in place of cluster and zone.")]
Pool = Annotated[str | None, Query(max_length=1000, description="Only this pool's nodes.")]
Against = Annotated[
    str | None,
    Query(
        max_length=255,
        description="Compare two sides. The first is the nodes of the given `environment`, `pool`, `region` and "
        "`image`. The other has this name in place of one of them; `pool=web` says which.",
    ),
]
Region = Annotated[str | None, Query(max_length=255, description="With `against`: the first side's region.")]
Image = Annotated[
    str | None, Query(max_length=255, description="With `against`: the first side's image, by name or id.")
]
Now = Annotated[Time | None, Query(description="Judge the newest snapshots as if it were this time.")]


@router.get("/api/v1/report", summary="Get the report", responses=errors(404))
def get_report(
    context: Ctx,
    _: Reader,
    environment: Annotated[str | None, Query(description="Only this environment.")] = None,
    by: By = None,
    pool: Pool = None,
    region: Region = None,
    image: Image = None,
    against: Against = None,
    now: Now = None,
    at: Annotated[Time | None, Query(description="The report that was saved at this time.")] = None,
    fail_on: Annotated[Severity, Query(description="The least severity that makes the verdict `fail`.")] = "warning",
) -> Report:
    """The document that `fleetdiff diff --format json` gives for the same snapshots, with waivers marked."""
    if sides := two_sides(against, environment or None, pool or None, region or None, image or None, by or None):
        return with_verdicts(compare_sides(context, sides, fresh=True, now=now, at=at).report, fail_on)
    if at is None:
        report = report_with_leads(context, environment or None, by or None, pool or None, now)
        return with_verdicts(with_since(context, report), fail_on)
    if by or pool or now:
        raise InputError("a saved report is as it was saved: `at` takes no `by`, `pool` or `now`")
    return with_verdicts(report_at(context, at, environment or None), fail_on)


@router.get("/api/v1/compare", summary="Compare an environment's groups, fact by fact", responses=errors(404))
def compare(
    context: Ctx,
    _: Reader,
    paging: Paging,
    environment: Annotated[str | None, Query(description="The environment's name. Required without `against`.")] = None,
    show: Annotated[Show, Query(description="Which facts.")] = "differences",
    key: Annotated[str | None, Query(max_length=1000, description="Only keys that match this glob.")] = None,
    by: By = None,
    pool: Pool = None,
    region: Region = None,
    image: Image = None,
    against: Against = None,
    now: Now = None,
) -> Page[ComparedFact]:
    """A row for each fact and a cell for each group: real differences first, then by key."""
    comparison: Comparison | None
    if sides := two_sides(against, environment or None, pool or None, region or None, image or None, by or None):
        [comparison] = compare_sides(context, sides, now=now).comparisons.values()
    elif environment is None:
        raise InputError("environment: is required, unless `against` names two sides")
    else:
        comparison = current(context, environment, by or None, pool or None, now=now).comparisons.get(environment)
    rows = [row for row in comparison.rows(show) if not key or matches(row.key, [key])] if comparison else []
    order = {"differs": 0, "set_aside": 1, "same": 2}
    return paginate(rows, paging, lambda row: f"{order[row.status]}{row.key}")
