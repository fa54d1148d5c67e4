"""A job's lock, which a frozen holder loses, and which then keeps that holder from writing.

It is an advisory lock of an open transaction. A thread keeps that from idling; if the process freezes, Postgres ends
it. Two more advisory locks guard the writes, which use other connections:

- the *witness* has a random key and is held with the lock, so a write can ask whether this very lease still stands;
- the *gate* is shared by each write until it commits, and a new holder starts only once it could take it alone.
"""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import BigInteger, Connection, case, exc, func, literal, select
from sqlalchemy.sql.functions import Function

from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.postgres import sessions

_BEATS_IN_A_LEASE = 6


@dataclass(frozen=True)
class Lease:
    name: str
    gate: int
    witness: int

    def guard(self, connection: Connection) -> None:
        """Raises unless the lease stands. Nobody else then starts on the job before this transaction ends."""
        entered, is_free = (_call("pg_try_advisory_xact_lock_shared", key) for key in (self.gate, self.witness))
        if connection.scalar(select(case((entered, is_free), else_=True))):
            raise DatabaseUnavailable(f"this process has lost the lock {self.name}, so its result is dropped")


def _call(function: str, key: int) -> Function[bool]:
    call: Function[bool] = getattr(func, function)(literal(key, BigInteger))
    return call


@contextmanager
def leased(connection: Connection, name: str, key: int, seconds: float, *, wait: bool) -> Iterator[Lease | None]:
    """None if another holds it. It ends with the connection's transaction."""
    lease = Lease(name, gate=~key, witness=secrets.randbits(63))

    def take(wanted: int) -> bool:
        taken = connection.scalar(
            select(_call("pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock", wanted))
        )
        return wait or bool(taken)

    def pass_the_gate() -> bool:
        attempt = connection.begin_nested()
        is_clear = take(lease.gate)
        attempt.rollback()
        return is_clear

    sessions.limit_idling(connection, seconds)
    if wait:
        sessions.lift_limits(connection)
    if not (take(key) and pass_the_gate() and take(lease.witness)):
        yield None
        return
    done = threading.Event()
    heart = threading.Thread(target=_beat, args=(connection, done, seconds / _BEATS_IN_A_LEASE), daemon=True)
    heart.start()
    try:
        yield lease
    finally:
        done.set()
        heart.join()
        with suppress(exc.DBAPIError):  # A lost connection has released the lock already.
            connection.rollback()


def _beat(connection: Connection, done: threading.Event, every: float) -> None:
    with suppress(exc.DBAPIError):  # The holder learns of it at its next write.
        while not done.wait(every):
            connection.exec_driver_sql("SELECT 1").close()
