import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fleetdiff.model.snapshot import MAX_SNAPSHOT_BYTES
from fleetdiff.model.times import format_time
from fleetdiff.service import ingest
from fleetdiff.store.nodes import reading as nodes
from fleetdiff.store.nodes.recording import record
from tests.support.small_snapshots import START, current_value, minute, small_snapshot

PATH = "/api/v1/snapshots"


def test_a_small_body_that_unpacks_to_a_large_one_is_stored(client):
    body = gzip.compress(json.dumps(small_snapshot(value="1" * 2**20)).encode())
    assert client.post(PATH, content=body).json()["status"] == "stored"


def test_plain_and_gzipped_are_the_same_snapshot(client, db):
    first = client.post(PATH, json=small_snapshot()).json()
    again = client.post(PATH, content=gzip.compress(json.dumps(small_snapshot(), indent=2).encode())).json()
    assert first["status"] == "stored"
    assert again == {"receipt": first["receipt"], "status": "duplicate"}
    assert client.post(PATH, json=small_snapshot(minute(-5))).json() == {"receipt": None, "status": "late"}
    assert current_value(db) == "1"


def test_the_senders_clock_corrects_the_snapshots_time(client, db):
    slow = {"Fleetdiff-Sent-At": format_time(minute(-600))}
    client.post(PATH, json=small_snapshot(minute(-601)), headers=slow)
    assert nodes.get_node(db, "i-1").seen_at == minute(-1)
    refused = client.post(PATH, json=small_snapshot(), headers={"Fleetdiff-Sent-At": "noon"})
    assert refused.status_code == 422
    assert refused.json()["detail"].startswith("Fleetdiff-Sent-At: 'noon' is not a time")


def test_broken_snapshots_are_refused_with_their_cause(client, db):
    whole = json.dumps(small_snapshot()).encode()
    for body, status, cause in [
        (b"", 422, "empty"),
        (b"<html>", 422, "not JSON"),
        (whole[:-30], 422, "cut short"),
        (gzip.compress(whole)[:-9], 422, "cut short"),
        (b"[]", 422, "a JSON object"),
        (whole.replace(b'"format": 1', b'"format": 2'), 422, "format 2 is later"),
        (whole.replace(b'"id"', b'"name"'), 422, "no node.id"),
        (b"[" * 100_000, 422, "nested"),
        (gzip.compress(b" " * (MAX_SNAPSHOT_BYTES + 1)), 413, "larger than"),
    ]:
        reply = client.post(PATH, content=body)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert nodes.current_nodes(db) == []


@pytest.mark.parametrize("collected_at", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
def test_a_strange_node_is_stored_and_read_back(client, db, collected_at):
    strange = small_snapshot(node_id="i-\0'\"%\ud800/é", zone="a\0\udfff", unread={"x\0": "y\0"})
    strange["collected_at"] = strange["node"]["booted_at"] = collected_at
    strange["sections"] |= {"counters": {"huge": 10**400, "nan": float("nan"), "big": 2**63}, "\0": [1, None]}
    assert client.post(PATH, content=json.dumps(strange)).json()["status"] == "stored"
    (now,), (then,) = nodes.current_nodes(db), nodes.nodes_at(db, START)
    assert now == then
    assert now.seen_at == START
    assert json.loads(client.get("/api/v1/export").content)["node"]["id"] == now.id


def test_a_snapshot_may_have_only_what_is_required(client, db):
    client.post(PATH, json={"format": 1, "collected_at": format_time(START), "node": {"id": "bare"}})
    assert nodes.get_node(db, "bare").templates == {}


def test_a_nodes_token_writes_only_its_own_snapshots(client_for, db):
    own = client_for("node", node_id="i-1")
    for forbidden in (small_snapshot(node_id="i-2"), small_snapshot(source="aws"), small_snapshot(subject="template")):
        assert own.post(PATH, json=forbidden).status_code == 403
        envelope = {name: value for name, value in forbidden.items() if name != "sections"}
        assert own.post("/api/v1/checkins", json={"base": "x", "snapshot": envelope}).status_code == 403
    assert own.post("/api/v1/shutdowns", json={"node_id": "i-2", "at": format_time(START)}).status_code == 403
    assert client_for("read").post(PATH, json=small_snapshot()).status_code == 403
    assert nodes.current_nodes(db) == []
    assert own.post(PATH, json=small_snapshot()).status_code == 200


def test_many_at_once_each_get_their_own_answer(client, db):
    snapshots = [small_snapshot(node_id=f"i-{number % 20}", value=str(number % 20)) for number in range(40)]
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda snapshot: client.post(PATH, json=snapshot).json(), snapshots))
    for one, other in zip(replies[:20], replies[20:], strict=True):
        assert one["receipt"] == other["receipt"]
        assert {one["status"], other["status"]} == {"stored", "duplicate"}
    assert len({reply["receipt"] for reply in replies}) == nodes.count_nodes(db) == 20


def test_one_that_the_database_refuses_does_not_fail_its_batch(db):
    good, bad, also_good = (ingest.of_snapshot(small_snapshot(node_id=name), START) for name in "abc")
    outcomes = record(db, [good, replace(bad, content=replace(bad.content, residue=None)), also_good])
    assert [isinstance(outcome, Exception) for outcome in outcomes] == [False, True, False]
    assert sorted(node.id for node in nodes.current_nodes(db)) == ["a", "c"]


def test_a_shutdown_notice(client, clock, db):
    def announce(node_id, at):
        return client.post("/api/v1/shutdowns", json={"node_id": node_id, "at": at})

    client.post(PATH, json=small_snapshot())
    assert announce("i-1", "soon").status_code == 422
    assert announce("i-2", format_time(START)).json() == {"status": "ignored"}
    assert announce("i-1", "1970-01-01T00:00:00Z").json() == {"status": "stored"}
    assert nodes.current_nodes(db) == []
    client.post(PATH, json=small_snapshot(clock.advance(minutes=5)))
    assert nodes.count_nodes(db) == 1
