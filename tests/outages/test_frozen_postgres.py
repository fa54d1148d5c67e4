"""A Postgres that says nothing, against one that is only slow."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from sqlalchemy import text

from fleetdiff.service.history import retention
from fleetdiff.store.errors import DatabaseUnavailable
from tests.support.outages import ask, eventually, frozen, holding, wait_for_a_blocked_statement
from tests.support.postgres import OwnPostgres
from tests.support.small_snapshots import small_snapshot

pytestmark = [pytest.mark.server, pytest.mark.timeout(120)]


def test_every_route_says_503_and_the_service_recovers(start_service):
    with OwnPostgres() as server:
        service = start_service(server.empty_database(), FLEETDIFF_DATABASE_ANSWER_SECONDS=2)
        # Far below the limit of a statement, which must not be what ends the wait.
        http = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}, timeout=25)

        def call(path):
            if path == "/api/v1/snapshots":
                return http.post(path, json=small_snapshot(datetime.now(UTC)))
            return http.get(path)

        paths = ["/readyz", "/api/v1/snapshots", "/api/v1/report", "/api/v1/export", "/api/v1/tokens", "/metrics", "/"]
        assert {call(path).status_code for path in paths} == {200}
        with frozen(server.process), ThreadPoolExecutor(70) as pool:
            replies = list(pool.map(call, paths * 10))  # More than there are connections, or threads to serve them.
            assert {(reply.status_code, reply.headers.get("Retry-After")) for reply in replies} == {(503, "5")}
            assert call("/healthz").status_code == 200
        eventually(lambda: call("/readyz").is_success)
        assert {call(path).status_code for path in paths} == {200}
        assert "Traceback" not in service.log()


def test_a_slow_statement_is_no_frozen_server(postgres_url, replica):
    context, _ = replica(postgres_url, answer=1)
    assert context.db.scalar(text("SELECT 7 FROM pg_sleep(2.5)")) == 7


def test_a_statement_has_a_limit_that_upkeep_and_migrations_do_not(postgres, replica):
    url = postgres.empty_database()
    context, _ = replica(url, statement=0.5, lock=0.2)
    with pytest.raises(DatabaseUnavailable, match="statement timeout"):
        context.db.scalar(text("SELECT pg_sleep(5)"))
    for table, work in (("alembic_version", context.db.migrate), ("deploys", lambda: retention.run(context))):
        with ThreadPoolExecutor() as pool, holding(url, f"LOCK TABLE {table}"):
            done = pool.submit(work)
            wait_for_a_blocked_statement(url)
            time.sleep(0.7)
        done.result()
    assert context.db.scalar(text("SHOW statement_timeout")) == "500ms"
    postgres.drop(url)


def test_it_is_not_ready_while_check_ins_cannot_be_stored(postgres_url, replica):
    _, client = replica(postgres_url, lock=0.2)
    with holding(postgres_url, "LOCK TABLE nodes IN SHARE MODE"):
        assert client.get("/readyz").status_code == 503
    assert client.get("/readyz").status_code == 200


def test_a_commit_that_waits_for_a_lost_standby_is_not_acknowledged(replica):
    with OwnPostgres() as server, ThreadPoolExecutor() as pool:
        url = server.empty_database()
        _, client = replica(url, answer=1, statement=2, lock=0.2, idle=1)
        assert client.get("/api/v1/tokens").is_success
        ask(url, "ALTER SYSTEM SET synchronous_standby_names = 'gone'")
        ask(url, "SELECT pg_reload_conf()")
        eventually(lambda: ask(url, "SHOW synchronous_standby_names"))
        time.sleep(0.3)  # The checkpointer tells the other processes.
        reply = pool.submit(client.post, "/api/v1/snapshots", json=small_snapshot())
        try:
            eventually(lambda: client.get("/readyz").status_code == 503, seconds=10)
            assert reply.result(20).status_code == 503
        finally:
            server.stop()
