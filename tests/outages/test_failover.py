"""A real standby is promoted while the service holds connections to the old primary."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import make_url, text

from fleetdiff.store.database import Database
from fleetdiff.store.errors import DatabaseError
from fleetdiff_collector.delivery.courier import Courier
from fleetdiff_collector.delivery.transport import Transport
from tests.support.outages import MovingAddress, Standby, ask, eventually, frozen, make_read_only
from tests.support.postgres import OwnPostgres
from tests.support.small_snapshots import current_value, small_snapshot

pytestmark = [pytest.mark.server, pytest.mark.timeout(120)]


@pytest.fixture
def pair():
    """The primary and its standby. The service uses their database `postgres`."""
    with OwnPostgres() as primary, Standby(primary) as standby:
        yield primary, standby


def ports_in_the_pool(db):
    with ExitStack() as stack:
        connections = [stack.enter_context(db.connect()) for _ in range(10)]
        return {connection.scalar(text("SELECT inet_server_port()")) for connection in connections}


@pytest.mark.parametrize(
    ("address", "old_primary"), [("several hosts", "read-only"), ("moving", "read-only"), ("several hosts", "frozen")]
)
def test_the_service_follows_and_keeps_what_it_acknowledged(pair, replica, address, old_primary):
    primary, standby = pair
    with ExitStack() as stack:
        moving = stack.enter_context(MovingAddress(primary.url.port))
        # The standby comes first, and must be passed over.
        ports = [moving.port] if address == "moving" else [standby.url.port, primary.url.port]
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        context, client = replica(f"postgresql://fleetdiff@{hosts}/postgres", answer=2)

        def is_stored(node):
            reply = client.post("/api/v1/snapshots", json=small_snapshot(node_id=node))
            assert reply.status_code in (200, 503)
            return reply.is_success

        assert is_stored("i-before")
        assert ports_in_the_pool(context.db) == {primary.url.port}
        standby.catch_up()
        if old_primary == "frozen":
            stack.enter_context(frozen(primary.process))
        else:
            make_read_only(primary)
        assert client.get("/readyz").status_code == 503
        assert not is_stored("i-between")

        standby.promote()
        moving.target = standby.url.port
        eventually(lambda: client.get("/readyz").is_success, seconds=30)
        assert ports_in_the_pool(context.db) == {standby.url.port}
        assert is_stored("i-after")
    assert ask(standby.url_of("postgres"), "SELECT array_agg(id ORDER BY id) FROM nodes") == ["i-after", "i-before"]


def test_a_collector_makes_good_what_replication_lost(pair, start_service, tmp_path):
    primary, standby = pair
    url = f"postgresql://fleetdiff@/postgres?host=127.0.0.1:{primary.url.port}&host=127.0.0.1:{standby.url.port}"
    service = start_service(url, FLEETDIFF_JOBS="false")
    courier = Courier("i-1", Transport(service.url), lambda: service.token, str(tmp_path), 2**20)
    courier.enrol()

    def check_in(minutes, value):
        courier.accept(small_snapshot(datetime.now(UTC) + timedelta(minutes=minutes), value=value))
        courier.deliver()

    check_in(-10, "replicated")
    standby.catch_up()
    standby.stop()
    check_in(-5, "changed")
    primary.stop()
    standby.start()
    standby.promote()
    db = Database(url)
    assert current_value(db) == "replicated"
    check_in(0, "changed")  # As a check-in, this names no change.
    assert current_value(db) == "changed"
    db.close()


def test_several_hosts_are_read_as_libpq_reads_them():
    db = Database("postgres://user:hunter%402@one:5433,two/name?sslmode=require")
    url = make_url(db.engine.url)
    assert (url.password, url.query["host"], url.query["port"]) == ("hunter@2", "one,two", "5433,")
    assert (url.query["sslmode"], str(db)) == ("require", "postgresql://one,two/name")
    for bad in ("one,two/name?no_such_option=1", "one:x,two/name"):
        with pytest.raises(DatabaseError, match="cannot be read") as caught:
            Database(f"postgresql://user:hunter2@{bad}")
        assert "hunter2" not in str(caught.value)
