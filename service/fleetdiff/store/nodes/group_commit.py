"""Lets concurrent check-ins share one transaction, whose cost is mostly the same for one as for a hundred."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Full, Queue

from sqlalchemy import false, update

from fleetdiff.store.database import Database
from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.nodes.recording import record
from fleetdiff.store.nodes.submission import Receipt, Submission
from fleetdiff.store.nodes.tables import nodes

_LARGEST_BATCH = 200
_MOST_WAITING = 2000
_LULL_SECONDS = 0.003
_LONGEST_WAIT_SECONDS = 0.03
_BEHIND = "the database is not keeping up with check-ins"


class GroupCommit:
    """A batch is whatever has arrived by the next lull."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: Queue[tuple[Submission, Future[Receipt]]] = Queue(_MOST_WAITING)
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="group-commit")
        self._is_called = False
        self._writing_since: float | None = None

    def require_ready(self) -> None:
        """Raises DatabaseUnavailable unless a check-in could be stored now."""
        limits, since = self._db.limits, self._writing_since
        if since is not None and time.monotonic() - since > limits.lock + limits.idle:
            raise DatabaseUnavailable(f"check-ins have waited for the database for {time.monotonic() - since:.0f} s")
        if self._waiting.full():
            raise DatabaseUnavailable(_BEHIND)
        if self._db.is_postgres:  # It changes nothing, but needs the table as a check-in does.
            self._db.write(update(nodes).where(false()).values(revision=nodes.c.revision))
        else:
            self._db.ping()

    def submit(self, submission: Submission) -> Future[Receipt]:
        """The future ends only after the commit."""
        future: Future[Receipt] = Future()
        try:
            self._waiting.put_nowait((submission, future))
        except Full:
            raise DatabaseUnavailable(_BEHIND) from None
        if not self._is_called:
            self._is_called = True
            self._writer.submit(self._write_all)
        return future

    def _write_all(self) -> None:
        self._is_called = False  # Before looking, so that whatever arrives too late for this pass calls another.
        while not self._waiting.empty():
            self._wait_for_a_lull()
            self._writing_since = time.monotonic()
            self._write_batch()
            self._writing_since = None

    def _wait_for_a_lull(self) -> None:
        deadline, seen = time.monotonic() + _LONGEST_WAIT_SECONDS, 0
        while seen < (waiting := self._waiting.qsize()) < _LARGEST_BATCH and time.monotonic() < deadline:
            seen = waiting
            time.sleep(_LULL_SECONDS)

    def _write_batch(self) -> None:
        taken = [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), _LARGEST_BATCH))]
        batch = [(submission, future) for submission, future in taken if future.set_running_or_notify_cancel()]
        if not batch:
            return
        for (_, future), outcome in zip(batch, record(self._db, [each for each, _ in batch]), strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
