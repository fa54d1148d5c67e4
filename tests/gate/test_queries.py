import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from fleetdiff.client.base import ClientError
from fleetdiff.demo.fleet import NOW
from fleetdiff.demo.setup import KUBELET_URL, MIRROR_URL
from fleetdiff.model.waivers import WaiverSpec
from fleetdiff.service import evaluation
from fleetdiff.service.evaluation import current
from fleetdiff.service.ingest import ingest_many
from fleetdiff.service.waivers import create_waiver
from tests.support.gate import A, B, C, fleet_of, snapshots_of

URL = "bootstrap.url.kubelet"


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture(autouse=True)
def fleet(context):
    fleet = fleet_of("incident")
    ingest_many(context, snapshots_of(fleet))
    return fleet


def test_environments_have_their_groups(api):
    [environment] = api.environments()
    assert [(group.name, group.nodes) for group in environment.groups] == [(A.group, 4), (B.group, 4), (C.group, 4)]


def test_nodes_are_found_by_fact_value_and_place(api, fleet):
    in_b = sorted(node.id for node in fleet if node.zone == B)
    found = list(api.nodes(key=URL, value="*mirror*"))
    assert [node.id for node in found] == in_b and found[0].facts == {URL: MIRROR_URL}
    assert [node.id for node in api.nodes(key="containers.ecs-agent", absent=True)] == in_b
    assert [node.id for node in api.nodes("train", zone=B.name)] == in_b
    assert [node.id for node in api.nodes(key="*node-ip", value=fleet[0].address)] == [fleet[0].id]


def test_a_node_that_did_not_read_a_section_is_unknown_not_absent(context, api, fleet, clock):
    snapshot = fleet[0].snapshot(clock.advance(minutes=1))
    del snapshot["sections"]["bootstrap"]
    ingest_many(context, [snapshot])
    assert list(api.nodes(key=URL, absent=True)) == []
    [fact] = api.facts(URL)
    assert fact.unknown == 1
    assert [(value.value, value.by_group) for value in fact.values] == [
        (KUBELET_URL, {A.group: 3, C.group: 4}),
        (MIRROR_URL, {B.group: 4}),
    ]


def test_stale_nodes_are_listed_apart(context, api, fleet, clock):
    ingest_many(context, snapshots_of(fleet[1:], clock.advance(hours=2)))
    assert [(node.id, node.state) for node in api.nodes(stale=True)] == [(fleet[0].id, "stale")]
    assert len(list(api.nodes())) == 11


@pytest.mark.parametrize(
    ("path", "query"), [("nodes", {}), ("facts", {"key": "kernel.*"}), ("compare", {"environment": "train"})]
)
def test_small_pages_add_up_to_the_whole(api, path, query):
    whole = list(api.pages(f"/api/v1/{path}", query))
    assert len(whole) > 5 and list(api.pages(f"/api/v1/{path}", {**query, "limit": 5})) == whole


def test_the_comparison_has_a_cell_for_each_group(api):
    [row] = api.compare("train", key=URL)
    assert row.finding_id and [cell.values[0].value for cell in row.cells.values()] == [
        KUBELET_URL,
        MIRROR_URL,
        KUBELET_URL,
    ]
    assert {row.status for row in api.compare("train", show="set_aside")} == {"set_aside"}


def test_one_node_has_real_values_and_its_findings(api, fleet):
    node = api.node(fleet[1].id)
    assert node.facts["sysctl.kernel.hostname"] == fleet[1].hostname
    assert "masked" in {finding.kind for finding in node.findings}
    assert list(api.node(fleet[1].id, key=URL).facts) == [URL]
    with pytest.raises(ClientError, match="no node 'a/b'"):
        api.node("a/b")


def test_an_evaluation_is_kept_until_a_small_fleet_changes(context, fleet, clock):
    first = current(context)
    assert current(context) is first
    ingest_many(context, [fleet[0].snapshot(clock.advance(seconds=1))])
    assert current(context) is not first


def test_a_large_fleet_is_kept_a_while_but_waivers_and_fresh_calls_are_not(context, fleet, clock, monkeypatch):
    monkeypatch.setattr(evaluation, "SMALL_FLEET", 5)
    first = current(context)
    ingest_many(context, [fleet[0].snapshot(clock.advance(seconds=1))])
    assert current(context) is first
    assert current(context, fresh=True).report.as_of == clock.now
    create_waiver(context, WaiverSpec(facts="bootstrap.*", reason="x", expires_at=NOW + timedelta(days=1)), "test")
    kept = current(context)
    assert kept.report.findings[-1].waiver
    clock.advance(minutes=1)
    assert current(context) is kept  # while the next one is made
    for thread in threading.enumerate():
        if thread.name == "evaluation":
            thread.join()
    assert current(context).report.as_of == clock.now


def test_callers_that_arrive_together_share_the_work(context, monkeypatch):
    everyone, calls, real = threading.Barrier(7), [], evaluation.without_policy

    def counted(*arguments, **options):
        calls.append(1)
        return real(*arguments, **options)

    def ask(_):
        everyone.wait()
        return current(context).report.verdict

    monkeypatch.setattr(evaluation, "without_policy", counted)
    with ThreadPoolExecutor(7) as pool:
        assert set(pool.map(ask, range(7))) == {"fail"}
    assert len(calls) == 1
