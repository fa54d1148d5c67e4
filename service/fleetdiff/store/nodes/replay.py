"""Reads history step by step: at each step, the last that was heard from each node since the step before."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select, true

from fleetdiff.model.node import Node
from fleetdiff.store.conditions import among
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.labels import LabelFilter, Labels, labelled, read_label_sets
from fleetdiff.store.nodes.reading import readings_at, states_at
from fleetdiff.store.nodes.rows import build_node
from fleetdiff.store.nodes.states import LONGEST_SILENCE
from fleetdiff.store.nodes.tables import node_shutdowns, node_states, nodes
from fleetdiff.store.nodes.templates import TemplateSet, read_template_sets

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def any_state(db: Database, labels: LabelFilter) -> bool:
    with db.connect() as connection:
        query = select(node_states.c.node).where(labelled(connection, node_states.c.label_set, labels))
        return connection.execute(query.limit(1)).first() is not None


def replay(
    db: Database,
    start: datetime,
    end: datetime,
    every: timedelta,
    *,
    labels: LabelFilter | None = None,
    node_ids: Sequence[str] | None = None,
) -> Iterator[Node]:
    """In time order, on the service's clock. Steps fall on the multiples of `every`, and the last one on `end`.

    Only one step is held in memory, and no transaction stays open between two.
    """
    with db.connect() as connection:
        named = true() if node_ids is None else among(connection, nodes.c.id, node_ids)
        placed = labelled(connection, node_states.c.label_set, labels)
    upcoming: datetime | None = start
    while upcoming is not None:
        mark = upcoming + (_EPOCH - upcoming) % every
        after, step = mark - every, min(mark, end)
        with db.frozen() as connection:
            rows = connection.execute(states_at(step).where(named, placed, _may_be_heard(after, step))).all()
            found_labels = read_label_sets(db, connection, {row.label_set for row in rows})
            templates = read_template_sets(db, connection, {row.template_set for row in rows})
            upcoming = mark + every if rows else _next_event(connection, step, named, placed)
        heard = filter(None, (_last_heard(row, after, step, found_labels, templates) for row in rows))
        yield from sorted(heard, key=attrgetter("collected_at", "id", "source"))
        if step == end or (not rows and upcoming and upcoming > end):
            return


def _may_be_heard(after: datetime, step: datetime) -> ColumnElement[bool]:
    # The first test spares the look-ups for nodes that were long gone, which may be most of them.
    not_gone = (nodes.c.seen_at > after - LONGEST_SILENCE) | (nodes.c.left_at > after)
    reported = (node_states.c.since > after) | (func.coalesce(node_states.c.until, nodes.c.seen_at) > after)
    notices = node_shutdowns.alias()
    its_notices = select(notices.c.node).where(notices.c.node == nodes.c.key).correlate(nodes)
    return not_gone & (reported | its_notices.where(notices.c.at > after, notices.c.at <= step).exists())


def _next_event(
    connection: Connection, after: datetime, named: ColumnElement[bool], placed: ColumnElement[bool]
) -> datetime | None:
    """The next state or shutdown, so that a span in which nobody reported costs the same however long it is."""
    states = select(func.min(node_states.c.since)).join(nodes).where(node_states.c.since > after, named, placed)
    shutdowns = select(func.min(node_shutdowns.c.at)).join(nodes).where(node_shutdowns.c.at > after, named)
    times: list[datetime | None] = [connection.scalar(states), connection.scalar(shutdowns)]
    return min(filter(None, times), default=None)


def _last_heard(
    row: Row[*tuple[Any, ...]],
    after: datetime,
    step: datetime,
    labels: Mapping[str, Labels],
    templates: Mapping[str, TemplateSet],
) -> Node | None:
    last = row.until or max(row.seen_at, row.since)
    heard = min(last, step)
    if last > step and row.sampled_at and row.sampled_at >= max(row.since, step - LONGEST_SILENCE):
        heard = row.sampled_at
    has_left = row.left_at is not None and row.left_at >= heard
    if has_left:
        heard = row.left_at
    elif last > step and heard <= after:
        heard = step  # It reported all through this step, and no sample says just when.
    if heard <= after:
        return None
    shared = labels[row.label_set], templates[row.template_set]
    node = build_node(row.id, row.source, *shared, row.details, readings_at(row), heard, heard)
    node.has_left = has_left
    node.measures_age += heard - min(row.sampled_at or heard, heard)
    if node.booted_at:
        with suppress(OverflowError):  # Its clock's error is taken out of both times, so that its uptime stays.
            node.booted_at += row.since - row.collected_at
    return node
