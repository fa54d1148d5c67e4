"""A value of each node's own costs about its own bytes, in the database and in memory."""

import hashlib
import pickle

import pytest
from sqlalchemy import event, func, select

from fleetdiff.facts.split import join, split
from fleetdiff.service import ingest
from fleetdiff.store.database import Database
from fleetdiff.store.nodes import tables
from fleetdiff.store.nodes import templates as template_store
from fleetdiff.store.nodes.reading import current_nodes, get_node
from fleetdiff.store.nodes.retention import prune_history, remove_unreferenced
from fleetdiff.store.nodes.variants import Packer
from fleetdiff_collector.delivery.delta import check_in
from tests.support.small_snapshots import START, minute, small_snapshot

NODES = 40


def noise(seed, lines=200):
    """It hardly compresses by itself."""
    return "".join(f"{hashlib.sha256(f'{seed} {line}'.encode()).hexdigest()}\n" for line in range(lines))


def tagged(number, at=START, script="shared"):
    snapshot = small_snapshot(at, f"i-{number}")
    text = f"#!/bin/sh\nASSET_TAG={noise(number, 1)}{noise(script)}"
    snapshot["sections"]["bootstrap"] = {"user_data": [{"text": text}]}
    return snapshot


def stored_bytes(db):
    return db.scalar(select(func.sum(func.length(tables.templates.c.body))))


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    monkeypatch.setattr(template_store, "_packer", Packer())


@pytest.fixture
def replica(database_url):
    """It has read nothing yet."""
    other = Database(database_url)
    yield other
    other.close()


def test_each_further_node_stores_only_what_is_its_own(db, context, replica):
    ingest.ingest_many(context, [tagged(0)])
    first = stored_bytes(db)
    ingest.ingest_many(context, map(tagged, range(1, NODES)))
    assert first > 6000
    assert stored_bytes(db) - first < 150 * NODES

    loaded = current_nodes(replica)
    assert len(pickle.dumps(loaded)) < len(noise("shared")) + 1000 * NODES
    for node in pickle.loads(pickle.dumps(loaded)):
        found, sent = node.templates["bootstrap"], split(tagged(int(node.id[2:]))).templates["bootstrap"]
        assert (found, found.body, found.size) == (sent, sent.body, sent.size)


def test_unlike_templates_are_stored_whole(db, context):
    ingest.ingest_many(context, [tagged(number, script=f"own {number}") for number in range(3)])
    assert db.scalar(select(func.count(tables.templates.c.base))) == 0


def test_a_check_in_patches_a_variant(client, db):
    client.post("/api/v1/snapshots", json=tagged(0, minute(-5)))
    before, after = tagged(1, minute(-5)), tagged(1)
    receipt = client.post("/api/v1/snapshots", json=before).json()["receipt"]
    after["sections"]["bootstrap"]["status"] = "done"
    assert client.post("/api/v1/checkins", json=check_in(receipt, before, after)).json()["status"] == "stored"
    assert join(get_node(db, "i-1")) == after


def test_a_base_stays_while_a_variant_needs_it_and_is_stored_again_if_it_went(db, context, clock, replica):
    for number in (0, 1):
        clock.now = minute(10 * number)
        ingest.ingest_many(context, [tagged(number, clock.now)])
    prune_history(db, minute(5))
    remove_unreferenced(db)
    assert join(get_node(replica, "i-1")) == tagged(1, minute(10))

    prune_history(db, minute(15))
    while remove_unreferenced(db):
        pass
    assert stored_bytes(db) is None
    ingest.ingest_many(context, [tagged(2)])
    assert db.scalar(select(func.count(tables.templates.c.base))) == 1
    assert join(get_node(replica, "i-2")) == tagged(2)


def test_a_base_that_another_replica_stored_as_a_variant(db, context, replica, monkeypatch):
    ingest.ingest_many(context, [tagged(0), tagged(1)])
    packer = Packer()
    packer.pack(split(tagged(1)).templates["bootstrap"])  # as if it had lost the race to store it
    monkeypatch.setattr(template_store, "_packer", packer)
    ingest.ingest_many(context, [tagged(2)])
    assert db.scalar(select(func.count(tables.templates.c.base.distinct()))) == 2
    assert join(get_node(replica, "i-2")) == tagged(2)


def test_statements_do_not_grow_with_the_nodes(db, context, database_url):
    def statements(database, work):
        sent = []
        event.listen(database.engine, "before_cursor_execute", lambda *call: sent.append(call[5] and db.is_postgres))
        work(database)
        assert not any(sent), "one was run once for each row"
        return len(sent)

    def written_and_read(numbers, script):
        snapshots = [tagged(number, script=script) for number in numbers]
        reader = Database(database_url)
        counts = statements(db, lambda _: ingest.ingest_many(context, snapshots)), statements(reader, current_nodes)
        reader.close()
        return counts

    written_and_read([0], "first")
    few, many = written_and_read(range(1, 4), "few"), written_and_read(range(4, NODES), "many")
    assert sum(many) <= sum(few)
