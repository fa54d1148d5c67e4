"""Compare: an environment's groups side by side."""

from collections import Counter

from starlette.responses import Response

from fleetdiff.model.finding import Finding
from fleetdiff.model.words import short_names, some
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import finding_url, url
from fleetdiff_web.scene import Scene, evaluation_for, is_small
from fleetdiff_web.views import compare
from fleetdiff_web.views.grid import Line, cells_of, weight
from fleetdiff_web.views.paging import page_within
from fleetdiff_web.visit import Visit

pages = Pages()

MOST_CHOICES = 200


@pages.get("/environments/compare")
def show(visit: Visit) -> Response:
    scene, plain, sides = Scene.of(visit), Scene.unfiltered(visit), visit.view.sides
    by, only = visit.view.applied("by"), visit.query("finding")
    kind = visit.choice("show", "differences", "set_aside", "all")

    chosen = visit.every("group")
    reporting = scene.reporting
    if unknown := set(chosen) - {group.name for group in reporting} - {""}:
        visit.warn(f"No node reports from {some(unknown)}, so there is no such column.")
    wanted = [group for group in reporting if group.name in chosen] or reporting
    groups = compare.in_view(wanted, scene.findings)
    columns = compare.columns_of(groups)

    with_equal = kind == "all" or is_small(scene.comparison)
    rows = compare.matching(scene.comparison, visit.query("q"), visit.query("section"), with_equal)
    if only:
        rows = [row for row in rows if row.finding_id == only]
    in_every_group = sum(row.status == "differs" for row in rows)
    if is_narrowed := len(wanted) < len(reporting):
        rows = compare.among(rows, wanted, scene.comparison)
    reasons = Counter(row.reason for row in rows if row.reason)
    reason = visit.query("reason") if kind == "set_aside" else ""
    if reason:
        rows = [row for row in rows if row.reason in (None, reason)]
    is_filtered = bool(only or reason or visit.query("q").strip() or visit.query("section"))

    def draw(placed: compare.Placed) -> Line:
        row = placed.row
        href = url("/environments/fact", environment=plain.environment.name, key=row.key)
        cells = cells_of(columns, compare.cells_by_group(row, groups, scene.comparison), odd_ones(placed))
        why = "counted on a sample" if row.sampled else ""
        if row.status == "differs" and len(groups) < len(wanted) and compare.agree(row, groups):
            why = "differs in a column that is not shown"
        return Line(row.key, cells, href, why, placed.heading, placed.hidden_after)

    def odd_ones(placed: compare.Placed) -> list[bool]:
        if placed.row.status != "differs":
            return [False] * len(groups)
        has_it = [isinstance(placed.heading, Finding) and group.name in placed.heading.groups for group in groups]
        return has_it if any(has_it) and not all(has_it) else []

    where = "in these groups" if is_narrowed else "everywhere"
    placed = compare.arranged(rows, kind, scene.findings, is_filtered or kind == "all", where)
    labels = compare.labels(plain.comparison)
    with_rows = {row.finding_id for row in rows}
    names = {group.name for group in wanted}
    concerning = [each for each in scene.findings if not is_narrowed or not each.groups or names & set(each.groups)]
    return visit.render(
        "compare.html",
        **scene.values(),
        sides=sides,
        # A finding between two sides has no page of its own.
        link=(lambda id: visit.here(finding=id, start=None)) if sides else finding_url,
        chosen_finding=scene.finding(only) if sides else None,
        environments=[each.name for each in evaluation_for(visit).report.environments][:MOST_CHOICES],
        side_names=compare.side_names(plain.comparison),
        show=kind,
        page=page_within(placed, visit.whole_number("start"), draw, weight),
        columns=columns,
        tally=compare.tally(rows, with_equal),
        is_filtered=is_filtered,
        without_rows=[each for each in concerning if each.id not in with_rows],
        is_narrowed=is_narrowed,
        hidden_differences=in_every_group - sum(row.status == "differs" for row in rows),
        reasons=[(code, f"{code.replace('_', ' ')} ({count:,})") for code, count in sorted(reasons.items())],
        sections=compare.sections(scene.comparison),
        pools=labels.get(visit.context.config.grouping.pool_label, [])[:MOST_CHOICES],
        labels=[name for name, values in labels.items() if len(values) > 1 or name == by],
        group_names=short_names(group.name for group in reporting[:MOST_CHOICES]),
        group_count=len(reporting),
        shown_groups=[group.name for group in groups],
    )
