"""The changes in progress in one environment, with each group's progress."""

from starlette.responses import Response

from fleetdiff.model.finding import unfolded
from fleetdiff_web.pages import Pages
from fleetdiff_web.scene import Scene, changes_for
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.visit import Visit

pages = Pages()

CHANGES_ON_A_PAGE = 20


@pages.get("/environments/in-progress")
def show(visit: Visit) -> Response:
    scene = Scene.unfiltered(visit)
    return visit.render(
        "in_progress.html",
        **scene.values(),
        page=page_of(changes_for(visit, scene.environment.name), visit.whole_number("start"), CHANGES_ON_A_PAGE),
        by_id={finding.id: finding for finding in unfolded(scene.findings)},
        patience=visit.context.config.history,
    )
