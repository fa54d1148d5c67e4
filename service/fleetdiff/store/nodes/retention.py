"""Removes old history and what nothing refers to, in transactions small enough to run beside ingest."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, and_, delete, exc, exists, select, tuple_

from fleetdiff.store.conditions import among
from fleetdiff.store.database import Database
from fleetdiff.store.nodes import tables
from fleetdiff.store.nodes.samples import Tier
from fleetdiff.store.nodes.tables import measure_samples, node_shutdowns, node_stalls, node_states, nodes

_ROWS_AT_ONCE = 5000
_NODES_AT_ONCE = 100


def thin_measures(db: Database, *, hourly_before: datetime, daily_before: datetime) -> int:
    """Before `hourly_before` a node keeps a sample an hour; before `daily_before`, one a day and one for each boot."""
    ordinary = _remove_samples(db, Tier.ORDINARY, max(hourly_before, daily_before))
    return ordinary + _remove_samples(db, Tier.HOURLY, daily_before)


def prune_measures(db: Database, before: datetime) -> int:
    return sum(_remove_samples(db, tier, before) for tier in Tier)


def prune_history(db: Database, before: datetime) -> None:
    """Removes states that ended before `before`, and all of a node from which nothing has arrived since."""
    _remove_nodes(db, before)
    _remove(db, node_states, (node_states.c.since < before) & (node_states.c.until < before))
    _remove(db, node_shutdowns, node_shutdowns.c.received_at < before)
    _remove(db, node_stalls, node_stalls.c.at < before)


def remove_unreferenced(db: Database) -> int:
    """Removes the templates and labels that no node and no history refers to."""
    referrers = {
        tables.label_sets: (nodes.c.label_set, node_states.c.label_set),
        tables.template_sets: (nodes.c.template_set, node_states.c.template_set),
        tables.templates: (tables.template_set_members.c.template, tables.templates.alias().c.base),
    }
    removed = 0
    for table, columns in referrers.items():
        unused = and_(*(~exists().where(column == table.c.digest) for column in columns))
        try:
            removed += _remove(db, table, unused)
        except exc.IntegrityError:
            continue  # A snapshot took one into use this instant. The others can wait for the next run.
    return removed


def _remove_samples(db: Database, tier: Tier, before: datetime) -> int:
    return _remove(db, measure_samples, (measure_samples.c.tier == int(tier)) & (measure_samples.c.at < before))


def _some(table: Table, condition: ColumnElement[bool], count: int) -> Select[*tuple[Any, ...]]:
    """The keys of rows that no writer holds."""
    keys = select(*table.primary_key.columns).where(condition).correlate(None)
    return keys.limit(count).with_for_update(skip_locked=True)


def _remove(db: Database, table: Table, condition: ColumnElement[bool]) -> int:
    statement = delete(table).where(tuple_(*table.primary_key.columns).in_(_some(table, condition, _ROWS_AT_ONCE)))
    removed = 0
    while (count := db.write(statement)) == _ROWS_AT_ONCE:
        removed += count
    return removed + count


def _remove_nodes(db: Database, before: datetime) -> None:
    while True:
        with db.begin() as connection:
            keys = list(connection.scalars(_some(nodes, nodes.c.received_at < before, _NODES_AT_ONCE)))
            connection.execute(delete(measure_samples).where(among(connection, measure_samples.c.node, keys)))
            connection.execute(delete(nodes).where(among(connection, nodes.c.key, keys)))
        if len(keys) < _NODES_AT_ONCE:
            return
