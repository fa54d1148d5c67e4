"""Background work. Every process calls every job; a job takes a lock in the database and decides whether it is due."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from prometheus_client import Counter

from fleetdiff.model.errors import TookTooMuch
from fleetdiff.model.source import sources
from fleetdiff.notify import outbox, scheduler
from fleetdiff.service import ingest, sync, tokens
from fleetdiff.service.context import Context
from fleetdiff.service.history import evaluator, retention
from fleetdiff.store import failures

log = logging.getLogger("fleetdiff.jobs")
FAILURES = Counter("fleetdiff_job_failures", "Background jobs that ended in an error in this process.", ["job"])
_REST_WHEN_STOPPED = 9  # times as long as it ran


class Job(NamedTuple):
    name: str
    every_seconds: float
    run: Callable[[Context], object]


JOBS = (
    Job("evaluate", 5, evaluator.run),
    Job("schedules", 5, scheduler.run),
    Job("outbox", 5, outbox.run),
    *(Job(name, 60, partial(sync.run, source=name)) for name in sources()),
    Job("retention", 600, retention.run),
    Job("housekeeping", 600, ingest.housekeep),
    Job("tokens", 3600, tokens.housekeep),
)


@contextmanager
def running(context: Context, jobs: Sequence[Job] = JOBS) -> Iterator[None]:
    """A thread for each job, so that a slow mail server cannot hold up an evaluation."""
    stop = threading.Event()
    threads = [threading.Thread(target=_repeat, args=(context, job, stop), name=job.name, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + context.settings.shutdown_seconds
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                log.warning("stopping before the job %s has finished", thread.name, extra={"job": thread.name})


def _repeat(context: Context, job: Job, stop: threading.Event) -> None:
    while not stop.is_set():
        started = time.monotonic()
        try:
            job.run(context)
        except Exception as error:
            FAILURES.labels(job.name).inc()
            cause, traceback = failures.summary(error), not failures.is_outage(error)
            log.error("the job %s failed: %s", job.name, cause, exc_info=traceback, extra={"job": job.name})
            if isinstance(error, TookTooMuch):  # It would again, and requests need the worker too.
                stop.wait(_REST_WHEN_STOPPED * (time.monotonic() - started))
        stop.wait(job.every_seconds)
