"""Reads what a collector sends under the budget: here if that is quick, and otherwise in a worker."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from functools import partial
from threading import BoundedSemaphore
from typing import Any

from fleetdiff.budget.allowance import times_for
from fleetdiff.budget.limits import OverBudget, within_seconds
from fleetdiff.budget.splitting import split_within
from fleetdiff.facts.split import rehearse
from fleetdiff.model.errors import Unavailable
from fleetdiff.model.finding import short_hash
from fleetdiff.model.snapshot import load_json, validate
from fleetdiff.service import ingest
from fleetdiff.service.context import Context
from fleetdiff.service.worker import Call, Worker
from fleetdiff.store.nodes.submission import Delta, Submission, UnknownBase

Read = Callable[[Any, datetime, datetime | None], Submission]
Times = tuple[datetime, datetime | None]  # of its arrival, and by the sender's clock

_QUICK_SECONDS = 0.1  # Every other request waits meanwhile.
_MOST_WAITING = 32

# A queue of their own, or slow snapshots would take up the threads that answer other requests.
_queue, _places = ThreadPoolExecutor(1, thread_name_prefix="intake"), BoundedSemaphore(_MOST_WAITING)


def quickly(read: Read, body: bytes, times: Times) -> Submission | None:
    """None if it takes longer. Only for the main thread."""
    try:
        return within_seconds(_QUICK_SECONDS, lambda: _rehearsed(read, load_json(body), times))
    except OverBudget:
        return None


def patiently(worker: Worker, read: Read, body: bytes, times: Times) -> Future[Submission]:
    if not _places.acquire(blocking=False):
        raise Unavailable("too many snapshots that are slow to read are waiting; try again shortly")
    future = _queue.submit(worker.run, Call(_under_the_budget, (read, body, times), {}))
    future.add_done_callback(lambda _: _places.release())
    return future


def _rehearsed(read: Read, document: Any, times: Times) -> Submission:
    """A check-in is applied on the thread that writes for all nodes, where nothing could stop it."""
    submission = read(document, *times)
    if isinstance(submission.content, Delta):
        rehearse(document.get("changed") or {})
    return submission


def _under_the_budget(context: Context, read: Read, body: bytes, times: Times) -> Submission:
    assert context.warden
    allowance, document = context.warden.screen.allowance, load_json(body)
    if read is ingest.of_snapshot:
        return split_within(allowance, lambda snapshot: read(snapshot, *times), validate(document))
    try:
        return allowance.attempt(short_hash(body), partial(_rehearsed, read, document, times), times_for(len(body)))
    except OverBudget as used:
        raise UnknownBase(f"reading the check-in took more than {used}; send the whole snapshot") from None
