"""Crawls the demo, now and in the past, whole and filtered. Pages are found by their links, so a new one is too."""

import re
import shutil
from datetime import timedelta
from functools import cache
from urllib.parse import parse_qsl

import pytest
from fastapi.testclient import TestClient

from fleetdiff.demo.setup import LEAKY_IMAGE, TRIED_IMAGE
from fleetdiff.demo.story import load_past
from fleetdiff.model.baselines import BaselineSpec
from fleetdiff.model.finding import unfolded
from fleetdiff.model.report import Report
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.model.times import format_time, parse_time, stamp
from fleetdiff.model.words import counted
from fleetdiff.notify import schedules
from fleetdiff.server.app import create_app
from fleetdiff.service import baselines, tokens
from fleetdiff.service.context import Context
from fleetdiff.service.settings import Settings
from fleetdiff_web.rendering import url
from tests.support.crawling import explore
from tests.support.pages import load
from tests.support.service import Clock
from tests.support.world import A

pytestmark = pytest.mark.server

NOW = Clock().now
THEN = NOW - timedelta(days=3, hours=3)  # between two check-ins, while the canary ran
FILTERS = ("pool", "by", "image", "region", "against")
# The only ways to another time, or to other filters, are those that say so.
SAYS_TIME = re.compile(r"Back to now|[Aa]s it was|\d\d:\d\d UTC$|^Time$")
SAYS_FILTERS = re.compile(r"Remove the filters|Back to the groups|^Choose two ")


@pytest.fixture(scope="module")
def demo(migrated_sqlite_file, tmp_path_factory):
    clock, file = Clock(), shutil.copy(migrated_sqlite_file, tmp_path_factory.mktemp("demo"))
    context = Context(Settings(database_url=f"sqlite:///{file}", jobs=False), clock=clock)
    nodes = load_past(context, lambda time: setattr(clock, "now", time), NOW, nodes_per_zone=3)
    clock.now = NOW
    load(context, (node.snapshot(NOW) for node in nodes))
    baselines.pin_baseline(context, BaselineSpec(name="known-good", environment="train", group=A), "oncall")
    schedules.save_schedule(context, ScheduleSpec(name="mornings", cron="0 9 * * *"), "oncall")
    schedules.send_now(context, "mornings", "oncall")
    token = tokens.create(context, "admin", actor="test").token
    with TestClient(create_app(context), headers={"Authorization": f"Bearer {token}"}) as client:
        yield client
    context.db.close()


def time_of(way):
    return parse_time(at) if (at := way.parameters.get("at")) else None


def filters_of(way):
    """Whether they are applied, or only kept."""
    given = dict(parse_qsl(way.parameters["kept"])) if "kept" in way.parameters else way.parameters
    names = FILTERS if "against" in given else ("pool", "by")  # By itself, `image` chooses release notes.
    return {name: given[name] for name in names if name in given}


class Api:
    """What the API says of the things that a page shows."""

    def __init__(self, client):
        self._client = client
        self.get = cache(self._get)

    def _get(self, path, **parameters):
        reply = self._client.get(url(f"/api/v1/{path}", **parameters))
        assert reply.is_success, reply.text
        return reply.json()

    def items(self, path, **parameters):
        page = self.get(path, limit=1000, **parameters)
        assert page["next_cursor"] is None
        return page["items"]

    def report(self, at, filters):
        """None for a past report by another label or of one pool, which the API does not give."""
        saved = Report.model_validate(self.get("report", at=at))
        if not filters:
            return saved
        if at and "against" not in filters:
            return None
        return Report.model_validate(self.get("report", environment="train", at=at and saved.as_of, **filters))

    def phrases_for(self, page):
        path, given, at = page.here.path, page.here.parameters, time_of(page.here)
        filters = filters_of(page.here) if "Filtered:" in page.text else {}
        [whole], report = self.report(at, {}).environments, self.report(at, filters)
        nodes = counted(sum(group.nodes for group in whole.groups), "node")
        findings = {each.id: each for each in unfolded(report.findings)} if report else {}
        chosen = given.keys() - {"environment", "at", "kept", *FILTERS}
        if path.startswith("/environments/"):
            yield f"{nodes} in {len(whole.groups)} groups"
        if path == "/":
            yield f"{nodes} reporting, {sum(group.stale for group in whole.groups)} silent"
        if report and path in ("/", "/environments/findings"):
            for finding in report.findings[:5]:
                yield finding.title
                yield f"· {counted(finding.node_count, 'node')}" if finding.node_count else finding.kind
        if finding := findings.get(path.removeprefix("/findings/")):
            yield finding.title
            yield f"{counted(finding.node_count, 'node')}List them all" if finding.nodes else finding.kind
        if report and path == "/nodes" and chosen == {"finding"}:
            yield f"Apply {counted(findings[given['finding']].node_count, 'node')}"
        if report and path == "/nodes" and chosen == {"group"}:
            [group] = [each for each in report.environments[0].groups if each.name == given["group"]]
            yield f"Apply {counted(group.nodes + group.stale, 'node')}"
        if path == "/node":
            yield from (each.title for each in report.findings if given["id"] in each.nodes)
        if path == "/environments/compare" and not at and chosen <= {"show"}:
            for show, name in (("differences", "Differences"), ("set_aside", "Set aside")):
                yield f"{name} {len(self.items('compare', environment='train', show=show, **filters)):,}"
        if path == "/environments/fact" and not at and not filters and re.search(r"values? on \d", page.text):
            for fact in self.items("facts", key=given["key"]):
                yield from (counted(value["count"], "node") for value in fact["values"])
        if path == "/changes":
            yield from self._of_changes(page)

    def _of_changes(self, page):
        [form] = [way for way in page.ways if {"since", "until"} <= way.parameters.keys() and not way.label]
        asked = {name: form.parameters.get(name) for name in ("environment", "group", "node", "since", "until")}
        changes = self.get("history/changes", **asked)
        yield f"{counted(len(changes['facts']), 'fact') if changes['facts'] else 'No fact'} differ"
        verbs = "joined", "left", "came_and_went", "rebooted"
        moves = [(changes[verb]["count"], verb.replace("_", " ")) for verb in verbs]
        yield from [f"{counted(count, 'node')} {verb}" for count, verb in moves if count] or ["No node joined"]


def faults_of(page, api):
    at, filters = time_of(page.here), filters_of(page.here)
    for way in page.ways:
        if way.path in ("/sign-out", "/collector.pyz") or way.path.startswith("/api/"):
            continue
        if time_of(way) != at and not SAYS_TIME.search(way.label):
            yield f"{way.label!r} ({way.address}) loses the time"
        if not filters.items() <= filters_of(way).items() and not SAYS_FILTERS.search(way.label):
            yield f"{way.label!r} ({way.address}) loses the filters"
    if not any(way.label == "Time" for way in page.ways):
        yield "has no Now menu"
    if at and f"This page is as of {stamp(at)}" not in page.text and "shows only the present" not in page.text:
        yield "does not say which time it shows"
    if filters and "Filtered:" not in page.text and "This page is not filtered" not in page.text:
        yield "does not say whether it is filtered"
    if "This page does not use" in page.text:
        yield "was sent a parameter that it does not use"
    for phrase in api.phrases_for(page):
        if not re.search(rf"(?<![\d,]){re.escape(phrase)}(?!,?\d)", page.text):
            yield f"does not say {phrase!r}, as the API does"


@pytest.mark.parametrize(
    ("at", "filters"),
    [
        (None, {}),
        (THEN, {}),
        (None, {"by": "zone_id", "pool": "gpu"}),
        (THEN, {"by": "pool"}),
        (THEN, {"image": TRIED_IMAGE.name, "against": LEAKY_IMAGE.name}),
    ],
    ids=["now", "past", "filtered", "past-filtered", "past-two-sides"],
)
def test_no_link_is_broken_or_loses_the_view_and_the_numbers_are_the_apis(demo, at, filters):
    def stays(way):
        # Pages that only keep the filters are read, but their links are left to the unfiltered crawls.
        return time_of(way) == at and filters_of(way) == filters and "kept" not in way.parameters

    start = url("/environments/compare", environment="train", at=at and format_time(at), **filters)
    api, faults, paths = Api(demo), [], {"/sign-in"}
    for way, page in explore(demo, start, stays):
        paths.add(way.path)
        if page is None:
            continue
        if page.status != 200:
            # What the filters name, or what only they find, need not be there at another time.
            if not (page.status == 404 and filters and time_of(way) != at and "without the filters" in page.text):
                faults.append(f"{way.label!r} ({way.address}) is broken: {page.text[:900]}")
            continue
        if (time_of(page.here), filters_of(page.here)) != (time_of(way), filters_of(way)):
            faults.append(f"{way.address} redirects to another view")
        faults += [f"{page.here.address}: {fault}" for fault in faults_of(page, api)]
    assert not faults, "\n".join(faults[:30])
    routes = [route for route in demo.app.routes if getattr(route, "name", "") == "endpoint" and "GET" in route.methods]
    missed = [route.path for route in routes if not any(map(route.path_regex.match, paths))]
    assert [path for path in missed if not filters or path in ("/environments/fact", "/nodes", "/node")] == []
