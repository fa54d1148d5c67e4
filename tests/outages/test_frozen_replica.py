"""One replica is stopped with SIGSTOP in the middle of its work, and woken after another has taken over."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import make_url, text

from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify import destinations, outbox, scheduler, schedules
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.service.history import evaluator, saved
from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.history.records import list_events
from tests.support.outages import ask, eventually, frozen, holding, pooler, wait_for_a_blocked_statement
from tests.support.postgres import OwnPostgres
from tests.support.receivers import SIGNING_SECRET, HttpReceiver
from tests.support.service import clean_environment
from tests.support.small_snapshots import current_value, send, small_snapshot

pytestmark = [pytest.mark.server, pytest.mark.timeout(120)]
SHORT = {"FLEETDIFF_DATABASE_IDLE_SECONDS": 1.5, "FLEETDIFF_DATABASE_LEASE_SECONDS": 1.5}
PRELUDE = """
import sys
from fleetdiff.service.context import Context
from fleetdiff.service.settings import Settings
context = Context(Settings())
"""


@contextmanager
def process_running(url, program):
    environment = clean_environment(FLEETDIFF_DATABASE_URL=url, FLEETDIFF_DATABASE_LOCK_SECONDS=60, **SHORT)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PRELUDE + program], env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def frozen_at(url, table, process, start=lambda: None):
    """Freezes it where it first needs the table."""
    with ExitStack() as stack:
        with holding(url, f"LOCK TABLE {table}"):
            start()
            wait_for_a_blocked_statement(url)
            stack.enter_context(frozen(process))
        yield


def now(seconds=0):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def test_check_ins_go_on_and_the_woken_one_acknowledges_nothing(postgres_url, start_service, replica):
    context, healthy = replica(postgres_url, idle=1.5, lock=30)
    other = start_service(postgres_url, FLEETDIFF_JOBS="false", FLEETDIFF_DATABASE_LOCK_SECONDS=60, **SHORT)
    send(context, small_snapshot(now(-60), value="first"))
    replies, headers = [], {"Authorization": f"Bearer {other.token}"}

    def to_the_other(snapshot):
        return httpx.post(f"{other.url}/api/v1/snapshots", json=snapshot, headers=headers, timeout=100)

    with ThreadPoolExecutor() as pool:

        def start():
            replies.append(pool.submit(to_the_other, small_snapshot(now(-30), value="stale")))

        with frozen_at(postgres_url, "measure_samples", other.process, start):
            newer = pool.submit(healthy.post, "/api/v1/snapshots", json=small_snapshot(now(), value="newer"))
            assert newer.result(30).json()["status"] == "stored"
            assert healthy.get("/readyz").status_code == 200

    assert replies[0].result().status_code == 503
    assert current_value(context.db) == "newer"
    assert to_the_other(small_snapshot(now(1), value="newest")).json()["status"] == "stored"


def test_a_transaction_frozen_in_mid_statement_is_ended_too(postgres_url, replica):
    """Postgres's own time-outs do not run inside a pipeline, which is how many rows are written."""
    context, healthy = replica(postgres_url, idle=1, lock=30)
    send(context, small_snapshot(now(-60)))
    program = """
with context.db.begin() as connection, (link := connection.connection.dbapi_connection).pipeline():
    link.execute("UPDATE nodes SET revision = revision RETURNING id").fetchall()
    print(flush=True)
    sys.stdin.read()
"""
    with process_running(postgres_url, program) as other, ThreadPoolExecutor() as pool:
        assert other.stdout.readline() == "\n"
        with frozen(other):
            reply = pool.submit(healthy.post, "/api/v1/snapshots", json=small_snapshot(now())).result(20)
    assert reply.json()["status"] == "stored"


def test_a_node_whose_row_is_held_fails_alone(postgres_url, replica):
    from fleetdiff.service.ingest import of_snapshot
    from fleetdiff.store.nodes.recording import record

    context, _ = replica(postgres_url, lock=0.2)
    for node in ("i-1", "i-2"):
        send(context, small_snapshot(now(-60), node))
    batch = [of_snapshot(small_snapshot(now(), node), now()) for node in ("i-1", "i-2", "i-3")]
    with ThreadPoolExecutor() as pool, holding(postgres_url, "SELECT FROM nodes WHERE id = 'i-2' FOR UPDATE"):
        first, held, third = pool.submit(record, context.db, batch).result(20)
    assert (first.status, third.status) == ("stored", "stored")
    assert isinstance(held, DatabaseUnavailable)


def test_evaluation_goes_on_and_the_stale_result_is_dropped(postgres_url, replica):
    context, _ = replica(postgres_url)

    def check_in(seconds, odd):
        for zone in "abc":
            for number in range(3):
                value = odd if zone == "a" else "128"
                send(context, small_snapshot(now(seconds), f"i-{zone}{number}", zone=zone, value=value))

    check_in(-60, "4096")
    program = "from fleetdiff.service.history import evaluator; input(); evaluator.run(context)"
    with process_running(postgres_url, program) as other:
        with frozen_at(postgres_url, "finding_lives", other, lambda: print(file=other.stdin, flush=True)):
            check_in(-30, "128")
            eventually(lambda: evaluator.run(context), seconds=20)
            newer = saved.latest_stamp(context)
        assert "has lost the lock history.evaluator" in other.communicate()[1]
    assert saved.latest_stamp(context) == newer
    assert (newer.verdict, list_events(context.db)) == ("pass", [])


def test_a_delivery_that_another_has_made_is_not_sent_again(postgres_url, replica, monkeypatch):
    context, _ = replica(postgres_url)
    with HttpReceiver() as receiver:
        hook = DestinationSpec(name="hook", kind="webhook", url=receiver.url, secret=SIGNING_SECRET)
        destinations.save_destination(context, hook, "test")
        monkeypatch.setattr(context, "now", lambda: now(-2 * 86400))
        schedules.save_schedule(
            context, ScheduleSpec(name="daily", cron="@daily", send="always", destinations=["hook"]), "test"
        )
        monkeypatch.setattr(context, "now", now)
        scheduler.run(context)
        program = "from fleetdiff.notify import outbox; input(); outbox.run(context)"
        with process_running(postgres_url, program) as other:
            # It has claimed the delivery, and is looking up where to send it.
            with frozen_at(postgres_url, "disabled_destinations", other, lambda: print(file=other.stdin, flush=True)):
                monkeypatch.setattr(context, "now", lambda: now() + 2 * outbox.LEASE)
                eventually(lambda: outbox.run(context) or receiver.requests, seconds=20)
            other.communicate()
    assert len(receiver.requests) == 1
    assert [each.state for each in outbox.list_deliveries(context)] == ["delivered"]


def test_a_slow_holder_keeps_its_lock(postgres_url, replica):
    (slow, _), (other, _) = replica(postgres_url, lease=1), replica(postgres_url)
    with slow.db.lock("job") as held:
        time.sleep(2)
        with other.db.lock("job") as taken:
            assert (held, taken) == (True, False)
        assert slow.db.write(text("UPDATE revocation_counter SET value = 7")) == 1


def test_no_holder_starts_before_the_last_one_s_write_has_ended(postgres_url, replica):
    (first, _), (second, _) = replica(postgres_url), replica(postgres_url)
    with first.db.lock("job"), first.db.begin():
        holders = "SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory'"
        holders += " AND mode = 'ExclusiveLock' AND datname = current_database()"
        ask(postgres_url, f"SELECT pg_terminate_backend(pid) FROM ({holders} LIMIT 1) AS holder")
        eventually(lambda: not ask(postgres_url, f"SELECT EXISTS ({holders})"))
        with second.db.lock("job") as held:
            assert not held
    with second.db.lock("job") as held:
        assert held


def test_the_limits_hold_through_a_pooler(replica):
    program = """
from sqlalchemy import text
with context.db.lock("job"), context.db.begin() as connection:
    connection.execute(text("UPDATE revocation_counter SET value = 1"))
    print(flush=True)
    sys.stdin.read()
"""
    with OwnPostgres() as server, pooler(server) as port:
        url = str(make_url(server.empty_database()).set(port=port))
        context, healthy = replica(url, lock=30, statement=45)
        assert context.db.scalar(text("SHOW statement_timeout")) == "45s"

        def has_the_job():
            with context.db.lock("job") as held:
                return held

        with process_running(url, program) as other:
            assert other.stdout.readline() == "\n"
            with frozen(other):
                eventually(has_the_job, seconds=20)
                assert healthy.post("/api/v1/enroll", json={"node_id": "i-1"}).status_code == 200
            assert "DatabaseUnavailable" in other.communicate()[1]
        assert ask(url, "SELECT value FROM revocation_counter") == 0
