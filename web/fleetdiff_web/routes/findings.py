"""All of an environment's findings: those in the report, and those that have closed."""

from starlette.responses import Response

from fleetdiff.store.history.records import list_lives
from fleetdiff_web.pages import Pages
from fleetdiff_web.scene import Scene
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.visit import Visit

pages = Pages()


@pages.get("/environments/findings")
def show(visit: Visit) -> Response:
    scene = Scene.of(visit)
    lives = (
        [] if scene.at or visit.view.is_applied else list_lives(visit.context.db, environment=scene.environment.name)
    )
    opened = {life.id: life.opened_at for life in lives if not life.closed}
    page = page_of(scene.findings, visit.whole_number("start"))
    shown = {finding.id for finding in scene.findings}
    return visit.render(
        "findings.html",
        **scene.values(),
        page=page,
        listed=[each.model_copy(update={"since": each.since or opened.get(each.id)}) for each in page.items],
        gone=[life for life in lives if life.id not in shown][:100],
    )
