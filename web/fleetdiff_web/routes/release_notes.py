"""Release notes: what each new image, or new user data, changed."""

from starlette.responses import Response

from fleetdiff.render.release_notes import basis, notes_markdown
from fleetdiff.service.history import releases
from fleetdiff_web.pages import Pages
from fleetdiff_web.scene import evaluation_for
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.views.release_notes import COLUMNS, details_of, lines_of
from fleetdiff_web.visit import Visit

pages = Pages()

RELEASES_ON_A_PAGE = 8


@pages.get("/environments/release-notes")
def show(visit: Visit) -> Response:
    name, at, id, image = visit.required("environment"), visit.at, visit.query("id"), visit.query("image")
    found = releases.list_notes(visit.context, name, image=image or None, until=at)
    found = [notes for notes in found if notes.id == id or not id]
    # Notes outlive their environment's nodes.
    environment = next((each for each in evaluation_for(visit).report.environments if each.name == name), None)
    return visit.render(
        "release_notes.html",
        name=name,
        environment=environment,
        page=page_of(found, visit.whole_number("start"), RELEASES_ON_A_PAGE),
        is_whole=len(found) == 1,
        is_filtered=bool(id or image),
        columns=COLUMNS,
        basis=basis,
        details_of=details_of,
        lines_of=lines_of,
        as_markdown=notes_markdown,
    )
