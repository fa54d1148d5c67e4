"""One fact: each of its values, who has it, and where it first appeared."""

from starlette.responses import Response

from fleetdiff.model.errors import NotFound
from fleetdiff.model.history import Appearance
from fleetdiff.model.words import short_names
from fleetdiff.sections.units import CRASH_LOOPING
from fleetdiff.service.history import origin
from fleetdiff_web.pages import Pages
from fleetdiff_web.scene import Scene, may_search_history
from fleetdiff_web.views.compare import cells_by_group, columns_of, in_view, row_for
from fleetdiff_web.views.grid import Line, cells_of
from fleetdiff_web.views.measures import extremes, measured
from fleetdiff_web.views.memo import Memo
from fleetdiff_web.views.nodes import held_values
from fleetdiff_web.views.paging import page_within
from fleetdiff_web.views.symptoms import symptoms_in
from fleetdiff_web.views.values import show as show_value
from fleetdiff_web.visit import Visit

pages = Pages()
_origins = Memo[Appearance | None]()


@pages.get("/environments/fact")
def show(visit: Visit) -> Response:
    scene, key = Scene.of(visit), visit.required("key")
    name = scene.environment.name
    if (row := row_for(scene.comparison, key)) is None:
        raise NotFound(f"no node of {name} has the fact {key!r} at this time")
    held = held_values(scene.comparison, key)
    every = [holders.value for holders in held.values]
    page = page_within(
        held.values,
        visit.whole_number("start"),
        lambda holders: (holders, show_value(holders.value, every)),
        lambda drawn: 4000 + 3 * sum(len(text) for text, _ in drawn[1].pieces),
    )
    # What moves is in no template, so all that is known of it is the comparison's own row.
    is_measure = key in measured(scene.comparison)
    is_moving = is_measure or row.sampled or every in ([], [None])
    finding = scene.finding(row.finding_id)
    groups = in_view(scene.reporting, [finding] if finding else [])
    columns = columns_of(groups)
    has_origin = row.status == "differs" and len(every) > 1 and not is_moving and CRASH_LOOPING not in every
    first, searches = None, may_search_history(visit, scene.comparison)
    if has_origin and searches:
        first = _origins.recall(scene.comparison, key, lambda: origin.of_value(visit.context, name, key, every[-1]))
    return visit.render(
        "fact.html",
        **scene.values(),
        row=row,
        held=held,
        page=page,
        first=first,
        can_search=has_origin and not searches,
        columns=columns,
        line=Line(key, cells_of(columns, cells_by_group(row, groups, scene.comparison))) if is_moving else None,
        extremes=extremes(scene.comparison, key) if is_measure else [],
        symptom=symptoms_in(scene.comparison).measures.get(key, ()),
        hidden_groups=len(scene.reporting) - len(groups),
        finding=finding,
        names=short_names(scene.comparison.groups),
    )
