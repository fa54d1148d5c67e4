"""A real service, whose parser is made slow."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx
import psutil
import pytest

from fleetdiff.client import ClientError
from fleetdiff.model.checks import CheckRequest
from fleetdiff.model.explanation import ExplainRequest
from fleetdiff_collector.delivery.delta import check_in
from tests.support import slow_parser
from tests.support.fleets import ids, put, simulate, zone
from tests.support.node import wait_for
from tests.support.slow_parser import with_text


@pytest.fixture
def service(start_service, tmp_path):
    (tmp_path / "fleetdiff.toml").write_text("[budget]\ncpu_seconds = 0.3\nmemory_mb = 200\n")
    return start_service(FLEETDIFF_CONFIG=tmp_path / "fleetdiff.toml", **slow_parser.environment(tmp_path))


def fleet_now():
    return with_text(list(simulate(4, scenario="clean", now=datetime.now(UTC))))


def sent(service, snapshots):
    api = service.client(timeout=120, retries=0)
    for snapshot in snapshots:
        api.send_snapshot(snapshot)
    return api


def set_aside(report):
    return {node for each in report.findings if each.hazard == "over_budget" for node in each.nodes}


eventually = partial(wait_for, seconds=120)


def workers_of(service):
    return [worker for keeper in psutil.Process(service.process.pid).children() for worker in keeper.children()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_costly_nodes_hang_nothing_before_or_after_a_restart_and_come_back(service):
    snapshots, marks = fleet_now(), ("slow-to-parse", "greedy", "deaf", "slow-to-compare", "slow-to-split")
    culprits = [with_text([snapshot], mark)[0] for snapshot, mark in zip(snapshots[::2], marks, strict=False)]
    put(zone(snapshots, "a"), "sysctl", "vm.swappiness", "7")
    api = sent(service, snapshots)
    report = api.report()
    assert set_aside(report) == set(ids(culprits))
    assert "drift" in [each.kind for each in report.findings]
    eventually(lambda: [life for life in api.finding_lives() if life.finding.hazard == "over_budget"])

    service.kill()
    service.start()
    [environment], healthy = report.environments, snapshots[1]["node"]["id"]
    pages = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}, timeout=120)
    since = datetime.now(UTC) - timedelta(hours=1)
    for node in ids(culprits[:3]):
        assert "over budget" in pages.get("/node", params={"id": node}).raise_for_status().text
        assert api.node(node).unread["files"].startswith("over budget")
        pages.get("/side-by-side", params={"left": node, "right": healthy}).raise_for_status()
        api.changes(since, node=node), api.timeline(node=node)
    uploads = {"first": ("a.json", json.dumps(culprits[0])), "second": ("b.json", json.dumps(snapshots[1]))}
    assert "the snapshots took more than" in pages.post("/side-by-side", files=uploads).text
    key = f"files.{slow_parser.PATH}:level"
    pages.get(
        "/environments/fact", params={"environment": environment.name, "key": key, "origin": 1}
    ).raise_for_status()
    pages.get("/environments/compare", params={"environment": environment.name, "show": "all"}).raise_for_status()
    api.changes(since, environment=environment.name)
    assert api.explain(ExplainRequest(nodes=ids(zone(snapshots, "a")))).selected == 4
    assert set_aside(api.check(CheckRequest(environment=environment.name))) == set(ids(culprits))
    assert set_aside(api.report()) == set(ids(culprits))
    assert len(list(api.export_snapshots())) == len(snapshots)

    assert sent(service, fleet_now()).report().verdict == "pass"


def test_a_slow_check_in_is_asked_for_whole_and_leaves_no_half_section(service):
    first, slow, mended = (fleet_now()[0] for _ in range(3))
    with_text([slow], "slow-to-split")
    api = service.client(timeout=120, retries=0)
    for before, after in ((first, slow), (slow, mended)):
        receipt = api.send_snapshot(before)["receipt"]
        with pytest.raises(ClientError, match="send the whole snapshot") as refusal:
            api.request("POST", "/api/v1/checkins", json=check_in(receipt, before, after))
        assert refusal.value.status == 409


def test_a_worker_that_is_killed_blames_nobody_and_none_outlives_the_service(service):
    api = sent(service, fleet_now())
    assert api.report().verdict == "pass"
    for worker in workers_of(service):
        worker.kill()
    assert api.report().verdict == "pass"
    with pytest.raises(ClientError) as refusal:
        api.report("nowhere")
    assert refusal.value.status == 404

    assert "ended by signal 9" in service.log()

    family = psutil.Process(service.process.pid).children(recursive=True)
    service.process.kill()
    eventually(lambda: all(map(has_ended, family)))


def test_every_kind_of_evaluation_is_copied_from_the_worker(live_service):
    now = datetime.now(UTC)
    others = list(simulate(2, scenario="clean", seed=1, now=now))
    for snapshot in others:
        snapshot["labels"]["environment"] = "staging"
    api = sent(live_service, [*simulate(2, now=now), *others])
    eventually(lambda: [life for life in api.finding_lives() if life.finding.kind == "masked"])
    at, masked = datetime.now(UTC).isoformat(), api.report().findings[0]
    pages = httpx.Client(
        base_url=live_service.url, headers={"Authorization": f"Bearer {live_service.token}"}, timeout=120
    )
    for view in ({}, {"by": "zone"}, {"at": at}, {"against": "staging"}, {"against": "staging", "at": at}):
        page = pages.get("/environments/compare", params={"environment": "train", **view})
        assert "ecs.service" in page.raise_for_status().text
    assert masked.id in pages.get(f"/findings/{masked.id}").raise_for_status().text
