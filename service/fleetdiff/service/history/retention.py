"""Thins history with age, and forgets it in the end."""

from fleetdiff.service.context import Context
from fleetdiff.store.history import records as store
from fleetdiff.store.history.records import Grade
from fleetdiff.store.nodes.retention import prune_history, prune_measures, thin_measures
from fleetdiff.store.notify.outbox import prune_digests
from fleetdiff.store.releases.notes import prune_release_notes


def run(context: Context) -> None:
    db, now, keep = context.db, context.now(), context.config.retention
    with db.lock("history.retention") as held, db.unhurried():
        if not held:
            return
        thin_measures(db, hourly_before=now - keep.full_detail, daily_before=now - keep.hourly_detail)
        prune_measures(db, now - keep.measures)
        store.thin_evaluations(db, Grade.DETAIL, now - keep.full_detail)
        # However short the setting, a node that still counts as stale is not forgotten.
        oldest = now - max(keep.history, context.config.thresholds.retire_after)
        prune_history(db, oldest)
        store.prune(db, oldest)
        prune_release_notes(db, oldest)
        prune_digests(db, now - keep.reports)
