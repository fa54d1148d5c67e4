"""Fills fleetdiff's database and the baseline's with the same simulated nodes."""

import gc
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import pairwise

import orjson
import psycopg

from benchmarks import service_baseline as baseline
from benchmarks.service_load import packed
from fleetdiff.service import ingest
from fleetdiff.service.context import Context
from fleetdiff.service.settings import Settings
from fleetdiff.store.nodes.recording import record
from fleetdiff_collector.delivery.delta import check_in

INTERVAL = timedelta(minutes=5)
_CHUNK = 500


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


def _load_chunk(load, url, fleet, at, indexes):
    load(url, fleet.snapshots(indexes, at))


def _on_every_core(work, indexes):
    chunks = [indexes[start : start + _CHUNK] for start in range(0, len(indexes), _CHUNK)]
    # Looking for cycles among so many objects would take a good part of the time, and snapshots have none.
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8), initializer=gc.set_threshold, initargs=[100_000]) as pool:
        return list(pool.map(work, chunks))


def _messages_of_chunk(fleet, times, indexes):
    messages = []
    for node in (fleet.node(index, times[0]) for index in indexes):
        snapshots = [node.snapshot(at) for at in times]
        messages.append((node.id, list(map(packed, snapshots)), [check_in("", *two) for two in pairwise(snapshots)]))
    return messages


def messages(fleet, indexes, times):
    """The nodes' ids; their gzipped snapshots at each time; and their check-ins, without a base, at each later time."""
    chunks = _on_every_core(partial(_messages_of_chunk, fleet, times), indexes)
    ids, wholes, checkins = zip(*(node for chunk in chunks for node in chunk), strict=True)
    return ids, list(zip(*wholes, strict=True)), list(zip(*checkins, strict=True))


def fill(load, url, fleet, at):
    """A snapshot of each node, taken `at`, and the last ones of the nodes that have just gone."""
    _on_every_core(partial(_load_chunk, load, url, fleet, at), range(len(fleet)))
    execute(url, "VACUUM ANALYZE")
    execute(url, "CHECKPOINT")


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def table_sizes(url):
    """Bytes on disk, with indexes, TOAST, and the free and dead space in them."""
    return dict(execute(url, "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"))


def store_a_day(url, baseline_url, fleet, indexes, rounds):
    """Both sides at once."""
    times = [fleet.now - (rounds - step) * INTERVAL for step in range(rounds)]
    with ProcessPoolExecutor(1) as pool:
        theirs = pool.submit(_baseline_day, baseline_url, fleet, indexes, times)
        _fleetdiff_day(url, fleet, indexes, times)
        theirs.result()


def _baseline_day(url, fleet, indexes, times):
    baseline.load(url, (fleet.node(index, at).snapshot(at) for at in times for index in indexes))


def _fleetdiff_day(url, fleet, indexes, times):
    """Each node's whole snapshot, then a check-in at each later time."""
    last = {}  # by the node's id: its receipt and its snapshot
    with opened(url) as context:
        for step, at in enumerate(times):
            snapshots = {(node := fleet.node(index, at)).id: node.snapshot(at) for index in indexes}
            outcomes = record(context.db, [_submission(last.get(id), each, at) for id, each in snapshots.items()])
            assert all(outcome.status == "stored" for outcome in outcomes), outcomes
            last = {id: (outcome.receipt, snapshots[id]) for id, outcome in zip(snapshots, outcomes, strict=True)}
            # Autovacuum would have come by now: it waits for a fifth of a table to be rewritten, and all of these were.
            execute(url, "VACUUM ANALYZE" if step % 48 == 0 else "VACUUM nodes, node_residues")


def _submission(last, snapshot, at):
    if last is None:
        return ingest.of_snapshot(snapshot, at)
    return ingest.of_checkin(orjson.loads(orjson.dumps(check_in(*last, snapshot))), at)
