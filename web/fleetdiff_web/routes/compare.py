"""Compare: an environment's groups side by side."""

from starlette.responses import Response

from fleetdiff_web.formatting import short_names
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import url
from fleetdiff_web.scene import Scene
from fleetdiff_web.views import compare
from fleetdiff_web.views.grid import Line, cells_of, weight
from fleetdiff_web.views.paging import page_within
from fleetdiff_web.visit import Visit

pages = Pages()

MOST_COLUMNS = 24
MOST_CHOICES = 200


@pages.get("/environments/compare")
def show(visit: Visit) -> Response:
    by, pool, only = visit.query("by"), visit.query("pool"), visit.query("finding")
    plain = Scene.of(visit)
    scene = Scene.of(visit, by, pool) if by or pool else plain
    kind = visit.choice("show", "differences", "set_aside", "all")

    chosen = visit.request.query_params.getlist("group")
    reporting = [group for group in scene.environment.groups if group.nodes or group.templates]
    groups = [group for group in reporting if group.name in chosen] or reporting
    if len(groups) > MOST_COLUMNS:
        # The groups that findings name are the ones worth a column.
        named = {name for finding in scene.findings if len(finding.groups) < len(groups) for name in finding.groups}
        groups = sorted(groups, key=lambda group: group.name not in named)[:MOST_COLUMNS]
    columns = compare.columns_of(groups)

    rows = compare.matching(scene.comparison, visit.query("q"), visit.query("section"))
    if only:
        rows = [row for row in rows if row.finding_id == only]
    is_filtered = bool(only or visit.query("q").strip() or visit.query("section"))

    def draw(placed: compare.Placed) -> Line:
        row = placed.row
        href = url("/environments/fact", environment=scene.environment.name, key=row.key, at=scene.at)
        cells = cells_of(columns, compare.sides_of(row, groups), None if row.status == "differs" else unmarked)
        why = row.explanation if row.status == "set_aside" else ""
        return Line(row.key, cells, href, why, placed.heading, hidden_after=placed.hidden_after)

    unmarked = [False] * len(groups)
    placed = compare.arranged(rows, kind, scene.findings, whole=is_filtered or kind == "all")
    labels = compare.labels(plain.comparison)
    with_rows = {row.finding_id for row in compare.differing_rows(scene.comparison)}
    return visit.render(
        "compare.html",
        **scene.values(),
        show=kind,
        page=page_within(placed, visit.whole_number("start"), draw, weight),
        columns=columns,
        tally=compare.tally(rows),
        is_filtered=is_filtered,
        without_rows=[each for each in scene.findings if each.id not in with_rows],
        sections=compare.sections(scene.comparison),
        pools=labels.get("pool", [])[:MOST_CHOICES],
        labels=[name for name, values in labels.items() if len(values) > 1 or name == by],
        group_names=short_names(group.name for group in reporting[:MOST_CHOICES]),
        group_count=len(reporting),
        shown_groups=[group.name for group in groups],
    )
