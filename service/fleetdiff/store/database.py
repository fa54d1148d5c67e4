"""Connections, transactions and locks, on Postgres and on SQLite."""

import fcntl
import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Executable, Row, Select, event, exc, select
from sqlalchemy.engine import URL, Connection, Engine, create_engine, make_url

from fleetdiff.store.cache import SizedCache
from fleetdiff.store.errors import DatabaseError, DatabaseUnavailable
from fleetdiff.store.limits import Limits
from fleetdiff.store.postgres import address, sessions
from fleetdiff.store.postgres.leases import Lease, leased
from fleetdiff.store.postgres.server import Server

Value = TypeVar("Value")
_URL_FORMS = "use postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH"
_SQLITE_WAIT_SECONDS = 30
_CONTENT_CACHE_BYTES = 128 * 2**20


class _ThisThread(threading.local):
    leases: tuple[Lease, ...] = ()
    is_unhurried = False


class Database:
    """One database, shared by all threads of a process. Nothing connects until it is used."""

    def __init__(self, url: str, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._url = _parse(url, self.limits)
        self.is_postgres = self._url.get_backend_name() == "postgresql"
        try:
            self._server = Server(self._url, self.limits) if self.is_postgres else None
        except exc.ArgumentError:
            raise DatabaseError("the database URL cannot be read; give one port for each host") from None
        self.engine = self._server.engine if self._server else _sqlite_engine(self._url)
        self._thread = _ThisThread()
        # Only what is named by its own hash goes here, so an entry is never out of date.
        self.content_cache = SizedCache(_CONTENT_CACHE_BYTES)

    def __str__(self) -> str:
        """The address without credentials, for messages."""
        url = self._url
        if hosts := url.normalized_query.get("host"):
            return f"postgresql://{','.join(hosts)}/{url.database or ''}"
        return str(URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection for reading."""
        with self._connect() as connection:
            yield self._prepared(connection)

    def _prepared(self, connection: Connection) -> Connection:
        if self.is_postgres and self._thread.is_unhurried:
            sessions.lift_limits(connection)
        return connection

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            if error.connection_invalidated or isinstance(error, exc.OperationalError | exc.InterfaceError):
                raise DatabaseUnavailable(f"database {self}: {_first_line(error)}") from error
            raise
        except exc.TimeoutError as error:
            raise DatabaseUnavailable(f"database {self}: every connection is busy") from error

    @contextmanager
    def frozen(self) -> Iterator[Connection]:
        """A connection whose reads all see the database as the first one did."""
        with self._connect() as connection:
            if self.is_postgres:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield self._prepared(connection)

    @contextmanager
    def begin(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends. On SQLite it is the only writer: never nest two.

        It is refused if this thread has taken a `lock` and lost it.
        """
        with self._connect() as connection, connection.execution_options(writes=True).begin():
            if self.is_postgres:
                sessions.limit_idling(connection, self.limits.idle)
                for lease in self._thread.leases:
                    lease.guard(connection)
            yield self._prepared(connection)

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """For upkeep that grows with the history: this thread's statements may take as long as they need."""
        before, self._thread.is_unhurried = self._thread.is_unhurried, True
        try:
            yield
        finally:
            self._thread.is_unhurried = before

    def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        with self.connect() as connection:
            return connection.execute(query).all()

    def scalar(self, query: Select[Value]) -> Value | None:
        with self.connect() as connection:
            return connection.scalar(query)

    def write(self, *statements: Executable) -> int:
        """In one transaction. Gives how many rows they changed."""
        with self.begin() as connection:
            return sum(connection.execute(statement).rowcount for statement in statements)

    def migrate(self) -> None:
        """Brings the schema up to date. Replicas may call this at the same moment."""
        from fleetdiff.store.schema import upgrade  # Alembic is slow to import.

        try:
            if not self.is_postgres:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self.lock("migrate", wait=True), self.unhurried(), self.begin() as connection:
                if self.is_postgres:
                    sessions.limit_idling(connection, max(sessions.LONG_IDLE_SECONDS, self.limits.idle))
                upgrade(connection)
        except exc.DBAPIError as error:
            raise DatabaseError(f"database {self}: {_first_line(error)}") from error
        except OSError as error:
            raise DatabaseError(f"database {self}: {error.strerror}: {error.filename}") from error

    def ping(self) -> None:
        """Raises DatabaseUnavailable unless the database answers."""
        self.scalar(select(1))

    def lock(self, name: str, *, wait: bool = False) -> AbstractContextManager[bool]:
        """Gives whether this caller, alone among all threads and replicas, holds `name`.

        It ends with its process, and on Postgres also when that freezes. The thread's later writes then fail.
        """
        digest = hashlib.sha256(f"fleetdiff:{name}".encode()).digest()[:8]
        return self._advisory_lock(self._server, name, digest, wait) if self._server else self._file_lock(digest, wait)

    def close(self) -> None:
        if self._server:
            self._server.close()
        else:
            self.engine.dispose()

    @property
    def _path(self) -> Path:
        return Path(self._url.database or "")

    @contextmanager
    def _advisory_lock(self, server: Server, name: str, digest: bytes, wait: bool) -> Iterator[bool]:
        key, before = int.from_bytes(digest, signed=True), self._thread.leases
        with self._connect() as connection, leased(connection, name, key, self.limits.lease, wait=wait) as lease:
            if lease:
                self._thread.leases = (*before, lease)
            else:
                server.look_into_a_wait()
            try:
                yield lease is not None
            finally:
                self._thread.leases = before

    @contextmanager
    def _file_lock(self, digest: bytes, wait: bool) -> Iterator[bool]:
        folder = Path(f"{self._path}-locks")
        folder.mkdir(exist_ok=True)
        with (folder / digest.hex()).open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
            except BlockingIOError:
                held = False
            yield held


def _first_line(error: exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]


def _parse(text: str, limits: Limits) -> URL:
    try:
        url = address.of_several_hosts(text.strip()) or make_url(text.strip())
    except (exc.ArgumentError, ValueError):
        raise DatabaseError(f"the database URL cannot be read; {_URL_FORMS}") from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return address.with_defaults(url, limits)
    if backend != "sqlite":
        raise DatabaseError(f"{backend} databases are not supported; {_URL_FORMS}")
    if url.database in (None, "", ":memory:"):
        raise DatabaseError(f"the SQLite database needs a file; {_URL_FORMS}")
    return url.set(drivername="sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _sqlite_engine(url: URL) -> Engine:
    arguments = {"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, pool_size=10, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that turns into a writer fails at once if another has written; a declared writer waits its turn.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine
