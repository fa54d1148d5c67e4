"""The limits that Postgres holds our sessions to. They are set by statements: a pooler refuses them at connecting."""

import math
from datetime import datetime
from typing import cast

from sqlalchemy import Connection

from fleetdiff.store.limits import Limits
from fleetdiff.store.postgres.address import KEEPALIVES, UNACKNOWLEDGED_MILLISECONDS
from fleetdiff.store.postgres.link import Link

# For a transaction that only reads, and so holds up nothing but a migration; and for a migration's own steps.
LONG_IDLE_SECONDS = 300
_IDLE = "idle_in_transaction_session_timeout"
_IS_READ_ONLY = "current_setting('transaction_read_only')::boolean"
# Postgres's own time-outs do not run while it waits for the rest of a statement or a pipeline, or for its reader.
_END_FROZEN = """
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user
  AND application_name = current_setting('application_name')
  AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
  AND state_change < clock_timestamp() - make_interval(secs => %s)
  AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'))
"""


def _milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)


def set_up(link: Link, limits: Limits) -> tuple[datetime, bool]:
    """Gives when the server started, and whether it is read-only."""
    settings = {
        "timezone": "UTC",
        "jit": "off",  # Compiling a query takes longer than running any of ours.
        "lock_timeout": _milliseconds(limits.lock),
        "statement_timeout": _milliseconds(limits.statement),
        _IDLE: _milliseconds(max(LONG_IDLE_SECONDS, limits.idle)),
        "tcp_user_timeout": UNACKNOWLEDGED_MILLISECONDS,
        **{f"tcp_{name}": value for name, value in KEEPALIVES.items()},
    }
    changes = ", ".join(f"set_config('{name}', '{value}', false)" for name, value in settings.items())
    started_at, read_only, *_ = link.ask(f"SELECT pg_postmaster_start_time(), {_IS_READ_ONLY}, {changes}")
    return started_at, read_only


def is_read_only(link: Link) -> bool:
    return bool(link.ask(f"SELECT {_IS_READ_ONLY}")[0])


def end_frozen(link: Link, limits: Limits) -> int:
    """Ends the transactions that a frozen process of ours left in mid-statement, and gives their number."""
    return int(link.ask(_END_FROZEN, limits.idle)[0])


def limit_idling(connection: Connection, seconds: float) -> None:
    """Postgres ends this transaction, and frees its locks, if it hears nothing from us for that long."""
    connection.exec_driver_sql(f"SET LOCAL {_IDLE} = {_milliseconds(seconds)}")


def lift_limits(connection: Connection) -> None:
    """This transaction's statements may run, and wait for locks, for as long as the server lives."""
    cast(Link, connection.connection.dbapi_connection).is_unhurried = True
    connection.exec_driver_sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
