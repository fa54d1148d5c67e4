"""Real service processes, a real Postgres and the collector's own spool, with failures under load."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from fleetdiff.store.database import Database
from fleetdiff.store.nodes import reading as nodes
from fleetdiff.store.nodes.history import last_word, node_history
from fleetdiff.store.nodes.measures import measure_series
from fleetdiff_collector.delivery.courier import Courier
from fleetdiff_collector.delivery.transport import Transport
from fleetdiff_collector.errors import Undelivered
from tests.support.postgres import OwnPostgres
from tests.support.small_snapshots import small_snapshot, value_of

SETTINGS = {"FLEETDIFF_JOBS": "false", "FLEETDIFF_NODE_REQUESTS_PER_SECOND": 0}
SENDERS = 8
STEPS_PER_VALUE = 4
FIRST = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)


def numbered(node_id, step):
    snapshot = small_snapshot(FIRST + timedelta(seconds=step), node_id, value=setting_at(step), dying=step)
    snapshot["sections"]["probe"] = {"step": step}
    return snapshot


def setting_at(step):
    """Two values in turn, so that each change begins a state. One that is always new would be taken to move."""
    return str(step // STEPS_PER_VALUE % 2)


def stored_steps(db, node_id):
    return [sample.measures["cgroups.memory_dying"] for sample in measure_series(db, node_id)]


def assert_whole(db, node_id, count):
    assert stored_steps(db, node_id) == list(range(count))
    assert nodes.get_node(db, node_id).measures["cgroups.memory_dying"] == count - 1
    for state in node_history(db, node_id):
        for at in (state.since, state.until):
            assert value_of(state.node) == setting_at(step := (at - FIRST).seconds)
            assert last_word(db, node_id, at).templates["probe"].load() == {"step": step}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Sender:
    """A collector's courier, fed numbered snapshots as fast as it delivers them."""

    def __init__(self, node_id, url, token, folder):
        self.node_id = node_id
        self.taken = self.acknowledged = self.failures = 0
        self.courier = Courier(node_id, Transport(url), lambda: token, str(folder / node_id), 2**26)
        self.courier.enrol()

    def run(self, done):
        while not done.is_set():
            if self.courier.waiting < 10:
                self.courier.accept(numbered(self.node_id, self.taken))
                self.taken += 1
            try:
                self.courier.deliver()
            except Undelivered as error:
                assert error.status in (None, 503), error
                self.failures += 1
                done.wait(0.05)
            self.acknowledged = self.taken - self.courier.waiting


@contextmanager
def under_load(service, folder):
    token, done = service.new_token("enroll"), threading.Event()
    senders = [Sender(f"i-{number}", service.url, token, folder) for number in range(SENDERS)]
    with ThreadPoolExecutor(SENDERS) as pool:
        running = [pool.submit(sender.run, done) for sender in senders]
        try:
            yield senders
        finally:
            done.set()
            for future in running:
                future.result()


def wait_for_more(senders, counter, more):
    goals = [getattr(sender, counter) + more for sender in senders]
    wait_until(lambda: all(getattr(sender, counter) >= goal for sender, goal in zip(senders, goals, strict=True)))


def assert_acknowledged_are_stored(db, acknowledged):
    for node_id, count in acknowledged.items():
        assert stored_steps(db, node_id)[:count] == list(range(count))


def assert_nothing_lost(db, senders):
    for sender in senders:
        sender.courier.deliver()
        assert (sender.courier.waiting, sender.courier.refused) == (0, 0)
        assert_whole(db, sender.node_id, sender.taken)


def test_the_service_is_killed(start_service, database_url, db, tmp_path):
    service = start_service(database_url, **SETTINGS)
    with under_load(service, tmp_path) as senders:
        wait_for_more(senders, "acknowledged", 5)
        service.kill()
        wait_for_more(senders, "failures", 3)
        assert all(sender.courier.waiting for sender in senders)
        assert_acknowledged_are_stored(db, {sender.node_id: sender.acknowledged for sender in senders})
        service.start()
        wait_for_more(senders, "acknowledged", 15)
    assert_nothing_lost(db, senders)


def test_postgres_crashes_and_restarts(start_service, tmp_path):
    with OwnPostgres() as postgres:
        url = postgres.migrated_database()
        service, db = start_service(url, **SETTINGS), Database(url)
        with under_load(service, tmp_path) as senders:
            for _ in range(2):
                wait_for_more(senders, "acknowledged", 5)
                postgres.stop()
                wait_for_more(senders, "failures", 3)
                acknowledged = {sender.node_id: sender.acknowledged for sender in senders}
                postgres.start()
                assert_acknowledged_are_stored(db, acknowledged)
            wait_for_more(senders, "acknowledged", 15)
        assert service.process.poll() is None
        assert_nothing_lost(db, senders)
        db.close()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_same_snapshots_reach_two_replicas_at_once(start_service, database_url, db):
    clients = [start_service(database_url, **SETTINGS).client(retries=0) for _ in range(2)]
    steps, node_ids = 10, [f"i-{number}" for number in range(SENDERS)]
    together = {node_id: threading.Barrier(2, timeout=60) for node_id in node_ids}

    def send_all(client, node_id):
        statuses = []
        for step in range(steps):
            together[node_id].wait()
            statuses.append(client.send_snapshot(numbered(node_id, step))["status"])
        return statuses

    with ThreadPoolExecutor(2 * SENDERS) as pool:
        sent = {node_id: [pool.submit(send_all, client, node_id) for client in clients] for node_id in node_ids}
    for node_id, (one, other) in sent.items():
        assert all({*pair} == {"stored", "duplicate"} for pair in zip(one.result(), other.result(), strict=True))
        assert_whole(db, node_id, steps)
        begun = [(state.since - FIRST).seconds for state in node_history(db, node_id)]
        assert begun == [0, 1, 2, 3, 4, 8]  # until the probe is known to move, and then for the setting
