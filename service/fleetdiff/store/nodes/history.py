"""Reads history: a node's states and boots, and what changed between two times."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, FromClause, Select, func, select

from fleetdiff.facts.motion import Motion
from fleetdiff.model.node import Node
from fleetdiff.model.source import COLLECTOR
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.labels import LabelFilter, labelled, read_label_sets
from fleetdiff.store.nodes.reading import readings_at, states_at
from fleetdiff.store.nodes.rows import build_node, details_of, past_readings, same_boot
from fleetdiff.store.nodes.tables import node_residues, node_states, nodes
from fleetdiff.store.nodes.templates import read_template_sets

_PAGE = 2000


@dataclass(frozen=True, slots=True)
class State:
    """A span in which a node reported without a break and nothing but its measures and moving values changed."""

    node: Node  # as of `since`, without measures or residue
    since: datetime
    until: datetime  # its last snapshot


def rebooted(before: Node, after: Node) -> bool:
    return not same_boot(details_of(before), details_of(after))


def state_rows(table: FromClause = node_states) -> Select[*tuple[Any, ...]]:
    return select(table, *nodes.c["id", "source", "seen_at"]).join_from(table, nodes, table.c.node == nodes.c.key)


def _read(db: Database, connection: Connection, query: Select[*tuple[Any, ...]]) -> list[State]:
    rows = connection.execute(query).all()
    labels = read_label_sets(db, connection, {row.label_set for row in rows})
    templates = read_template_sets(db, connection, {row.template_set for row in rows})
    states = []
    for row in rows:
        shared = labels[row.label_set], templates[row.template_set]
        node = build_node(
            row.id, row.source, *shared, row.details, past_readings(row.moving), row.collected_at, row.since
        )
        states.append(State(node, row.since, row.until or max(row.seen_at, row.since)))
    return states


def states_in(node_id: str, source: str, start: datetime | None, end: datetime | None) -> Select[*tuple[Any, ...]]:
    query = state_rows().where(nodes.c.id == node_id, nodes.c.source == source).order_by(node_states.c.since)
    if start:
        earlier = node_states.alias()
        in_force = select(func.max(earlier.c.since)).where(earlier.c.node == nodes.c.key, earlier.c.since <= start)
        query = query.where((node_states.c.since > start) | (node_states.c.since == in_force.scalar_subquery()))
    return query.where(node_states.c.since <= end) if end else query


def node_history(
    db: Database, node_id: str, *, source: str = COLLECTOR, start: datetime | None = None, end: datetime | None = None
) -> list[State]:
    """From the state in force at `start` to that at `end`, oldest first. The gaps are when it was silent."""
    with db.frozen() as connection:
        return _read(db, connection, states_in(node_id, source, start, end))


def boot_times(db: Database, node_id: str) -> list[datetime]:
    """Where the node did not say when it booted, the time of the boot's first snapshot."""
    states = node_history(db, node_id)
    firsts = [*states[:1], *(new for old, new in pairwise(states) if rebooted(old.node, new.node))]
    return [state.node.booted_at or state.since for state in firsts]


def first_states(db: Database, *, labels: LabelFilter | None = None) -> list[State]:
    """For each pairing of labels and templates that ever began a state, the node that had it first. Oldest first."""
    alike = node_states.c["label_set", "template_set", "moving"]
    place = func.row_number().over(partition_by=list(alike), order_by=list(node_states.c["since", "node"]))
    with db.frozen() as connection:
        in_scope = labelled(connection, node_states.c.label_set, labels)
        ranked = select(node_states, place.label("place")).where(in_scope).subquery()
        return _read(db, connection, state_rows(ranked).where(ranked.c.place == 1).order_by(ranked.c.since, nodes.c.id))


def last_word(db: Database, node_id: str, time: datetime, source: str = COLLECTOR) -> Node | None:
    """What it last said up to `time`, even if it has left since. It is dated by its last sample."""
    with db.frozen() as connection:
        query = states_at(time).where(nodes.c.id == node_id, nodes.c.source == source)
        if (row := connection.execute(query).first()) is None:
            return None
        labels = read_label_sets(db, connection, [row.label_set])[row.label_set]
        templates = read_template_sets(db, connection, [row.template_set])[row.template_set]
    seen_at = max(row.since, row.sampled_at or row.since)
    collected_at = row.collected_at + (seen_at - row.since)
    return build_node(row.id, row.source, labels, templates, row.details, readings_at(row), collected_at, seen_at)


def turning_points(db: Database, node_id: str, source: str) -> list[Node]:
    """The node as each state began, and as each moving value last changed, since that may have stuck. Oldest first."""
    found = {state.since: state.node for state in node_history(db, node_id, source=source)}
    motion = select(node_residues.c.motion).join(nodes).where(nodes.c.id == node_id, nodes.c.source == source)
    for at in Motion(db.scalar(motion)).last_moves():
        if node := last_word(db, node_id, at, source):
            found.setdefault(node.seen_at, node)
    return [found[at] for at in sorted(found)]


def arrivals(db: Database, start: datetime, end: datetime, *, labels: LabelFilter | None = None) -> list[State]:
    """The first state of each node whose collector first reported after `start` and up to `end`."""
    earlier = node_states.alias()
    first = select(func.min(earlier.c.since)).where(earlier.c.node == nodes.c.key).scalar_subquery()
    since = node_states.c.since
    query = state_rows().where(nodes.c.source == COLLECTOR, since == first, since > start, since <= end)
    with db.frozen() as connection:
        return _read(db, connection, query.where(labelled(connection, node_states.c.label_set, labels)))


def reporting_span(db: Database, end: datetime, *, labels: LabelFilter) -> tuple[datetime, datetime] | None:
    """When any of these nodes' collectors first reported, and when one last did by `end`."""
    query = select(func.min(node_states.c.since), func.max(func.coalesce(node_states.c.until, nodes.c.seen_at)))
    query = query.join_from(node_states, nodes).where(nodes.c.source == COLLECTOR, node_states.c.since <= end)
    with db.connect() as connection:
        first, last = connection.execute(query.where(labelled(connection, node_states.c.label_set, labels))).one()
    return (first, min(last, end)) if first else None


def last_heard(db: Database, start: datetime) -> dict[str, datetime]:
    """When each node's collector last reported, if that was `start` or later."""
    query = select(nodes.c.id, nodes.c.seen_at).where(nodes.c.source == COLLECTOR, nodes.c.seen_at >= start)
    return {row.id: row.seen_at for row in db.rows(query)}
