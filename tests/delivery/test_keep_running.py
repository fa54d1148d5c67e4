import time

import pytest

from tests.support.node import wait_for
from tests.support.relays import Relay


def test_the_spool_survives_an_outage_and_kill_9(node, start_service):
    service = start_service(FLEETDIFF_NODE_REQUESTS_PER_SECOND=0)
    token = service.new_token("enroll")
    with Relay(service.url) as relay:
        relay.answer = lambda seen: None if service.process.poll() is None else (502, {}, b"")
        assert node.once(relay.url, token).returncode == 0
        service.kill()
        collector = node.start(relay.url, token)
        for workers in (5, 6, 7):
            node.write("/etc/app/app.conf", f"workers = {workers}\n")
            wait_for(lambda: f"workers = {workers}" in str(node.spooled()))  # noqa: B023
        collector.kill()
        collector.wait()
        waiting = node.spooled()
        service.start()
        relay.seen.clear()

        assert node.once(relay.url, "").returncode == 0
    delivered = [seen.document for seen in relay.seen if seen.status == 200]
    times = [document.get("snapshot", document)["collected_at"] for document in delivered]
    assert times[:-1] == [snapshot["collected_at"] for snapshot in waiting]
    assert node.spooled() == []
    assert b"workers = 7" in b"".join(service.client().export_snapshots())


def test_retry_after_holds_back_requests_but_not_snapshots(node, relay, token):
    node.once(relay.url, token)
    relay.seen.clear()
    relay.answer = lambda seen: (429, {"Retry-After": "600"}, b'{"detail": "slow down"}')
    node.start(relay.url, token)
    wait_for(lambda: len(node.spooled()) >= 5)
    assert relay.calls() == [("checkins", 429)]


def test_a_running_collector_catches_up_by_itself(node, relay, token):
    relay.answer = lambda seen: (503, {}, b"")
    node.start(relay.url, token)
    wait_for(lambda: len(node.spooled()) >= 2)
    relay.answer = lambda seen: None
    wait_for(lambda: "answers again" in node.log.read_text())
    assert sum(status == 200 for _, status in relay.calls()) >= 3


@pytest.mark.parametrize(("systemd_says", "notices"), [("stopping", 1), ("running", 0)])
def test_the_service_is_told_when_the_node_shuts_down(node, relay, token, tmp_path, systemd_says, notices):
    (tmp_path / "systemctl").write_text(f"#!/bin/sh\necho {systemd_says}\n")
    (tmp_path / "systemctl").chmod(0o755)
    collector = node.start(relay.url, token, PATH=tmp_path)
    wait_for(lambda: ("checkins", 200) in relay.calls())
    assert "another collector is running" in node.once(relay.url, token).stderr
    collector.terminate()
    assert collector.wait(60) == 0
    assert relay.calls().count(("shutdowns", 200)) == notices


def test_a_service_that_never_answers_does_not_hold_up_a_stop(node, relay, token):
    asked = []
    relay.answer = lambda seen: asked.append(seen) or time.sleep(25) or (503, {}, b"")
    collector = node.start(relay.url, token)
    wait_for(lambda: asked)
    collector.terminate()
    assert (collector.wait(60), relay.seen) == (0, [])
