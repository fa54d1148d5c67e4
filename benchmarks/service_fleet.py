"""Fills fleetdiff's database and the baseline's with the same simulated nodes."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import orjson
import psycopg

from benchmarks import service_baseline as baseline
from fleetdiff.context import Context
from fleetdiff.demo.fleet import SimulatedFleet
from fleetdiff.fleet import ingest
from fleetdiff.settings import Settings
from fleetdiff.store.recording import record
from fleetdiff_collector.delivery.delta import check_in

ZONES = 3
INTERVAL = timedelta(minutes=5)
_CHUNK = 1000


def simulated(indexes, now):
    fleet = SimulatedFleet(indexes.stop // ZONES + 1, ZONES, scenario="incident", now=now)
    return [fleet[index] for index in indexes]


@contextmanager
def opened(url):
    context = Context(Settings(database_url=url, jobs=False))
    try:
        yield context
    finally:
        context.db.close()


def load_fleetdiff(url, snapshots):
    with opened(url) as context:
        ingest.ingest_many(context, snapshots)


def _load_chunk(load, url, now, at, indexes):
    load(url, (node.snapshot(at) for node in simulated(indexes, now)))


def fill(load, url, indexes, now, at):
    """A snapshot of each node of the fleet of `now`, taken `at`."""
    chunks = [indexes[start : start + _CHUNK] for start in range(0, len(indexes), _CHUNK)]
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        list(pool.map(partial(_load_chunk, load, url, now, at), chunks))
    execute(url, "VACUUM ANALYZE")
    execute(url, "CHECKPOINT")


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def table_sizes(url):
    """Bytes on disk, with indexes, TOAST, and the free and dead space in them."""
    return dict(execute(url, "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"))


def store_a_day(url, baseline_url, nodes, now, rounds):
    """Each node's whole snapshot, then a check-in every five minutes."""
    before, receipts = [], []
    with opened(url) as context:
        for step in range(rounds):
            at = now - (rounds - step) * INTERVAL
            snapshots = [node.snapshot(at) for node in nodes]
            baseline.load(baseline_url, snapshots)
            if before:
                deltas = [
                    orjson.loads(orjson.dumps(check_in(*each)))
                    for each in zip(receipts, before, snapshots, strict=True)
                ]
                submissions = [ingest.of_checkin(delta, at) for delta in deltas]
            else:
                submissions = [ingest.of_snapshot(snapshot, at) for snapshot in snapshots]
            outcomes = record(context.db, submissions)
            assert all(outcome.status == "stored" for outcome in outcomes), outcomes
            before, receipts = snapshots, [outcome.receipt for outcome in outcomes]
            # Autovacuum would have come by now: it waits for a fifth of a table to be rewritten, and all of these were.
            execute(url, "VACUUM ANALYZE" if step % 48 == 0 else "VACUUM nodes, node_residues")
