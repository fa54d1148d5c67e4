"""Reads the values that moved within states, which only samples hold."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice
from typing import Any

import orjson
from sqlalchemy import Connection, Row, select

from fleetdiff.facts.motion import SNAPSHOTS_TO_FORGET
from fleetdiff.model.node import Node
from fleetdiff.model.source import COLLECTOR
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.history import State, state_rows, states_in
from fleetdiff.store.nodes.labels import LabelFilter, Labels, labelled, read_label_sets
from fleetdiff.store.nodes.rows import build_node, moving_in, past_readings
from fleetdiff.store.nodes.tables import measure_samples, node_states, nodes
from fleetdiff.store.nodes.templates import TemplateSet, read_template_sets

_MOST_VALUES = 20_000  # Each costs a template to fill and to parse.

StateRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class Step:
    """One snapshot that history has kept."""

    at: datetime
    node: Node
    stored: TemplateSet  # with stencils where something moved


def trail(db: Database, node_id: str, start: datetime, end: datetime, margin: int) -> list[Step]:
    """Its collector's snapshots from `start` to `end`, and `margin` more on either side. Oldest first."""
    at = measure_samples.c.at
    with db.frozen() as connection:
        key = connection.scalar(select(nodes.c.key).where(nodes.c.id == node_id, nodes.c.source == COLLECTOR))
        own = select(at).where(measure_samples.c.node == key)
        first = min(connection.scalars(own.where(at < start).order_by(at.desc()).limit(margin)), default=start)
        last = max(connection.scalars(own.where(at > end).order_by(at).limit(margin)), default=end)
        rows = connection.execute(states_in(node_id, COLLECTOR, first, last)).all()
        samples = connection.execute(own.add_columns(measure_samples.c.readings).where(at.between(first, last))).all()
        labels = read_label_sets(db, connection, {row.label_set for row in rows})
        templates = read_template_sets(db, connection, {row.template_set for row in rows})
    starts = [row.since for row in rows]
    kept: dict[datetime, bytes | None] = {each.at: each.readings for each in samples} | dict.fromkeys(starts)
    steps = []
    for time in sorted(kept):
        if begun := bisect_right(starts, time):
            row = rows[begun - 1]
            readings, stored = past_readings(row.moving, kept[time], is_of_the_state=True), templates[row.template_set]
            steps.append(Step(time, _node(row, labels[row.label_set], stored, readings, time), stored))
    return steps


def moved_values(db: Database, section: str, *, labels: LabelFilter, before: datetime | None = None) -> list[State]:
    """The spans for which a section stood still, within the states that began `before` and in which it moved.

    Where there are too many, each state gives its newest: a value that stayed is always among those.
    """
    query = state_rows().where(node_states.c.moving.is_not(None))
    if before:
        query = query.where(node_states.c.since < before)
    found = []
    with db.frozen() as connection:
        in_scope = connection.execute(query.where(labelled(connection, node_states.c.label_set, labels)))
        rows = [row for row in in_scope if section in orjson.loads(row.moving)]
        found_labels = read_label_sets(db, connection, {row.label_set for row in rows})
        templates = read_template_sets(db, connection, {row.template_set for row in rows})
        for row in rows:
            shared = found_labels[row.label_set], templates[row.template_set]
            for since, until, readings in _newest_spans(connection, row, section, max(1, _MOST_VALUES // len(rows))):
                found.append(State(_node(row, *shared, readings, since), since, until))
    return found


def _newest_spans(
    connection: Connection, state: StateRow, section: str, count: int
) -> Iterator[tuple[datetime, datetime, str | bytes]]:
    at = measure_samples.c.at
    query = select(at, measure_samples.c.readings).where(measure_samples.c.node == state.node, at > state.since)
    if state.until:
        query = query.where(at <= state.until)
    # A value that has stood for longer than this has begun a state of its own.
    newest = connection.execute(query.order_by(at.desc()).limit(count + SNAPSHOTS_TO_FORGET + 1)).all()
    samples = ((time, past_readings(state.moving, packed, is_of_the_state=True)) for time, packed in newest)
    for _, alike in islice(groupby(samples, key=lambda sample: moving_in(sample[1])[section]), count):
        span = list(alike)
        yield span[-1][0], span[0][0], span[-1][1]


def _node(state: StateRow, labels: Labels, templates: TemplateSet, readings: str | bytes, at: datetime) -> Node:
    collected_at = state.collected_at + (at - state.since)
    return build_node(state.id, state.source, labels, templates, state.details, readings, collected_at, at)
