"""Keeps the service's picture of each source up to date: on a schedule, and on demand."""

import logging
from datetime import timedelta

from fleetdiff.model.errors import Conflict
from fleetdiff.model.source import source_named
from fleetdiff.model.sync import Sync
from fleetdiff.service import redaction_key
from fleetdiff.service.context import Context
from fleetdiff.service.ingest import ingest_many
from fleetdiff.sources.inventory import Item, redacted, withdrawn
from fleetdiff.sources.reader import SourceTable, reader_of
from fleetdiff.store.nodes.reading import current_nodes
from fleetdiff.store.sources import syncs as store
from fleetdiff_collector.redact import Redactor


def configured(context: Context, source: str) -> SourceTable | None:
    """None without the source's table in fleetdiff.toml, and then the service never reads it."""
    settings: SourceTable | None = context.config.source(reader_of(source).settings)
    if settings:
        settings.check_for_service()
    return settings


def run(context: Context, source: str) -> Sync | None:
    """The scheduled job. It does nothing unless the source is configured, a reading is due, and no replica is at it."""
    settings = configured(context, source)
    if settings is None:
        return None
    with context.db.lock(f"{source}.sync") as held:
        last = last_sync(context, source)
        if not held or (last and timedelta(0) <= context.now() - last.at < settings.every):
            return None
        return _sync(context, source, settings)


def sync_now(context: Context, source: str) -> Sync:
    settings, title = configured(context, source), source_named(source).title
    if settings is None:
        raise Conflict(f"{title} is not configured: add the table [{source}] to the file that FLEETDIFF_CONFIG names")
    with context.db.lock(f"{source}.sync") as held:
        if not held:
            raise Conflict(f"{title} is being read at this moment; `fleetdiff {source} status` will show the outcome")
        return _sync(context, source, settings)


def last_sync(context: Context, source: str) -> Sync | None:
    document = store.last_sync(context.db, source)
    return None if document is None else Sync.model_validate(document)


def _sync(context: Context, source: str, settings: SourceTable) -> Sync:
    outcome = Sync(at=context.now())
    redactor = Redactor(redaction_key.current(context))

    def take_in(items: list[Item]) -> None:
        ingest_many(context, redacted(items, source, outcome.at, redactor))

    known = current_nodes(context.db, seen_since=outcome.at - context.config.thresholds.retire_after)
    old_problems = {node.id: node for node in known if node.source == source and node.unread and not node.templates}
    for inventory in reader_of(source).read(settings, known):
        retired = list(inventory.gone(known, outcome.at))
        items = [*inventory.items(known), *retired]
        take_in(items)
        for item in items:
            old_problems.pop(item.id, None)
        outcome.launch_templates += len(inventory.launch_templates)
        outcome.instances += len(inventory.nodes)
        outcome.retired += len(retired)
        outcome.problems += [f"{inventory.name}: {problem.why}" for problem in inventory.problems]
    take_in([withdrawn(solved) for solved in old_problems.values()])
    store.save_sync(context.db, source, outcome.model_dump(mode="json"))
    for problem in outcome.problems:
        logging.getLogger(f"fleetdiff.{source}").warning("%s: %s", source_named(source).title, problem)
    return outcome
