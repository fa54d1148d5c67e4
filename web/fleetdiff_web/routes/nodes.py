"""The nodes of an environment, of a finding or of a value; and the search for one in the whole fleet."""

from starlette.responses import Response

from fleetdiff.model.errors import NotFound
from fleetdiff.model.finding import unfolded
from fleetdiff.model.words import short_names
from fleetdiff.service.naming import nodes_named
from fleetdiff.store.history.records import get_life
from fleetdiff_web.pages import Pages
from fleetdiff_web.rendering import finding_url, url
from fleetdiff_web.scene import Scene, evaluation_for
from fleetdiff_web.views import nodes
from fleetdiff_web.views.paging import page_of
from fleetdiff_web.visit import Visit, redirect

pages = Pages()


@pages.get("/nodes")
def show(visit: Visit) -> Response:
    if not visit.query("environment"):
        return _of_finding(visit) if visit.query("finding") else _search(visit)
    scene = Scene.of(visit)
    listed = nodes.listing(scene.comparison)
    finding = holders = None
    if finding_id := visit.query("finding"):
        if (finding := scene.finding(finding_id)) is None:
            return _to_its_own_page(visit, finding_id, f"{scene.environment.name} has")
        members = finding.members or frozenset(finding.nodes)
        listed = [each for each in listed if each.node.id in members]
    if key := visit.query("key"):
        values = nodes.held_values(scene.comparison, key).values
        holders = next((each for each in values if each.digest == visit.query("value")), None)
        ids = {node.id for node in holders.nodes} if holders else set()
        listed = [each for each in listed if each.node.id in ids]
    if group := visit.query("group"):
        listed = [each for each in listed if each.node.placement.group == group]
    if (state := visit.choice("state", "any", "reporting", "silent")) != "any":
        listed = [each for each in listed if each.silent == (state == "silent")]
    return visit.render(
        "nodes.html",
        **scene.values(),
        page=page_of(_matching(visit, listed), visit.whole_number("start")),
        groups=short_names(group.name for group in scene.compared.groups[:200]).items(),
        finding=finding,
        holders=holders,
        alarms=[each for each in scene.findings if each.is_alarm()],
    )


def _of_finding(visit: Visit) -> Response:
    for finding in unfolded(evaluation_for(visit).report.findings):
        if finding.id == visit.query("finding"):
            return redirect(visit.here(environment=finding.environment))
    return _to_its_own_page(visit, visit.query("finding"), "there is")


def _to_its_own_page(visit: Visit, finding_id: str, where: str) -> Response:
    """For a finding that the report lacks. If it was there at another time, its page says when."""
    if get_life(visit.context.db, finding_id):
        return redirect(finding_url(finding_id))
    raise NotFound(f"{where} no finding {finding_id!r} at this time")


def _search(visit: Visit) -> Response:
    evaluation, text = evaluation_for(visit), visit.query("q").strip()
    found = _matching(visit, [each for own in evaluation.comparisons.values() for each in nodes.listing(own)])
    # A retired node is in no evaluation, but its name still leads to it.
    if text and not found and nodes_named(visit.context, [text])[text]:
        return redirect(url("/node", id=text))
    if text and len(found) == 1:
        return redirect(url("/node", id=found[0].node.id))
    alarms = [each for each in evaluation.report.findings if each.is_alarm()]
    return visit.render("node_search.html", page=page_of(found, visit.whole_number("start")), alarms=alarms)


def _matching(visit: Visit, listed: list[nodes.Listed]) -> list[nodes.Listed]:
    """A whole name finds its own nodes: 10.0.0.1 is not the start of 10.0.0.12. Other text may be any part of one."""
    if not (text := visit.query("q").strip()):
        return listed
    if named := {node.id for node in nodes_named(visit.context, [text])[text]}:
        return [each for each in listed if each.node.id in named]
    return [each for each in listed if text.lower() in each.searchable]
