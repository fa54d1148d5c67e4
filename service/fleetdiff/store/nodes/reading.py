"""Reads nodes: as they are now, and as they were at a past time."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Text, cast, func, select, true

from fleetdiff.model.departures import without_departed
from fleetdiff.model.node import Node
from fleetdiff.model.source import COLLECTOR, sources
from fleetdiff.store.conditions import among
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.labels import LabelFilter, Labels, labelled, read_label_sets
from fleetdiff.store.nodes.rows import build_node, past_readings
from fleetdiff.store.nodes.states import LONGEST_SILENCE
from fleetdiff.store.nodes.tables import measure_samples, node_residues, node_shutdowns, node_states, nodes
from fleetdiff.store.nodes.templates import read_template_sets

Held = dict[tuple[str, str], tuple[object, Node]]  # by id and source: the version of its row, and the node

_PAGE = 500
# A database that was restored, or failed over, may give one revision twice.
_VERSIONS = select(*nodes.c["id", "source", "revision"], cast(nodes.c.received_at, Text))
_NODES = select(*nodes.c["id", "source", "label_set", "template_set", "details", "readings", "collected_at", "seen_at"])
_WHOLE_NODES = _NODES.add_columns(node_residues.c.recent, node_residues.c.settled).join(node_residues)


def _seen_since(time: datetime | None) -> ColumnElement[bool]:
    return true() if time is None else nodes.c.seen_at >= time


def _read(db: Database, connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Node]:
    rows = connection.execute(query).all()
    labels = read_label_sets(db, connection, {row[2] for row in rows})
    templates = read_template_sets(db, connection, {row[3] for row in rows})
    return [build_node(row[0], row[1], labels[row[2]], templates[row[3]], *row[4:]) for row in rows]


def _departed(connection: Connection, seen_since: datetime | None) -> dict[str, datetime]:
    query = select(nodes.c.id, nodes.c.left_at).where(nodes.c.left_at.is_not(None), _seen_since(seen_since))
    return {row.id: row.left_at for row in connection.execute(query)}


def current_nodes(db: Database, *, seen_since: datetime | None = None, labels: LabelFilter | None = None) -> list[Node]:
    """Each node's newest snapshot from each source, without residues. Nodes that announced a shutdown are left out."""
    with db.frozen() as connection:
        query = _NODES.where(_seen_since(seen_since), labelled(connection, nodes.c.label_set, labels))
        return without_departed(_read(db, connection, query), _departed(connection, seen_since))


def held_nodes(db: Database, held: Held, *, seen_since: datetime, labels: LabelFilter | None = None) -> list[Node]:
    """What `current_nodes` gives. Only those are read that `held` lacks as they are, and it is brought up to date."""
    with db.frozen() as connection:
        wanted = _seen_since(seen_since) & labelled(connection, nodes.c.label_set, labels)
        versions = {(row[0], row[1]): row[2:] for row in connection.execute(_VERSIONS.where(wanted)).all()}
        changed = {name for name, version in versions.items() if name not in held or held[name][0] != version}
        if changed:
            only = among(connection, nodes.c.id, {id for id, _ in changed}) if held else true()
            for node in _read(db, connection, _NODES.where(wanted, only)):
                if (name := (node.id, node.source)) in changed:
                    held[name] = versions[name], node
        departed = _departed(connection, seen_since)
    for name in held.keys() - versions.keys():
        if labels is None or labels(held[name][1].labels):
            del held[name]
    return without_departed((held[name][1] for name in versions), departed)


def iter_nodes(
    db: Database,
    *,
    seen_since: datetime | None = None,
    labels: LabelFilter | None = None,
    node_ids: Iterable[str] | None = None,
) -> Iterator[Node]:
    """The same nodes with their residues, by id, read a page at a time so that no transaction stays open."""
    with db.connect() as connection:
        wanted = _seen_since(seen_since) & labelled(connection, nodes.c.label_set, labels)
        ids = sorted(set(connection.scalars(select(nodes.c.id).where(wanted)) if node_ids is None else node_ids))
        departed = _departed(connection, seen_since)
    for start in range(0, len(ids), _PAGE):
        with db.frozen() as connection:
            query = _WHOLE_NODES.where(wanted, among(connection, nodes.c.id, ids[start : start + _PAGE]))
            page = _read(db, connection, query)
        yield from sorted(without_departed(page, departed), key=lambda node: (node.id, node.source))


def every_node(db: Database, node_ids: Iterable[str] | None = None) -> list[Node]:
    """Without residues. Those that are retired or have left, too."""
    with db.frozen() as connection:
        wanted = true() if node_ids is None else among(connection, nodes.c.id, node_ids)
        return _read(db, connection, _NODES.where(wanted))


def all_ids(db: Database) -> set[str]:
    with db.connect() as connection:
        return set(connection.scalars(select(nodes.c.id)))


def known_ids(db: Database, ids: Iterable[str]) -> set[str]:
    with db.connect() as connection:
        return set(connection.scalars(select(nodes.c.id).where(among(connection, nodes.c.id, ids))))


def _one_node(query: Select[*tuple[Any, ...]], node_id: str, source: str | None = None) -> Select[*tuple[Any, ...]]:
    query = query.where(nodes.c.id == node_id, true() if source is None else nodes.c.source == source)
    return query.order_by(nodes.c.source != COLLECTOR, nodes.c.source).limit(1)


def get_node(db: Database, node_id: str, source: str | None = None) -> Node | None:
    """With its residue, even if it is stale or has left. Without `source`, the collector's comes first."""
    with db.frozen() as connection:
        return next(iter(_read(db, connection, _one_node(_WHOLE_NODES, node_id, source))), None)


def has_left(db: Database, node_id: str) -> bool:
    return any(row.left_at for row in db.rows(_one_node(select(nodes.c.left_at), node_id)))


def residues(db: Database, wanted: Sequence[Node]) -> list[bytes | None]:
    """Each node's newest residue; None where the node has since rebooted or changed templates, and it would not fit."""
    with db.frozen() as connection:
        query = _WHOLE_NODES.where(among(connection, nodes.c.id, {node.id for node in wanted}))
        found = {(node.id, node.source, node.boot_id): node for node in _read(db, connection, query)}
    newest = (found.get((node.id, node.source, node.boot_id)) for node in wanted)
    return [new.residue if new and _fits(new, old) else None for old, new in zip(wanted, newest, strict=True)]


def _fits(stored: Node, wanted: Node) -> bool:
    """The engine's nodes may have more in their templates: what a source lists of them."""
    if stored.templates == wanted.templates:
        return True
    added_to = {section for source in sources().values() for section in source.adds_to}
    return all(name in added_to or wanted.templates.get(name) == each for name, each in stored.templates.items())


def label_sets(db: Database) -> list[Labels]:
    """Each distinct set of labels on current nodes."""
    with db.frozen() as connection:
        digests = sorted(connection.scalars(select(nodes.c.label_set).where(nodes.c.left_at.is_(None)).distinct()))
        labels = read_label_sets(db, connection, digests)
    return [labels[digest] for digest in digests]


def count_nodes(db: Database, *, seen_since: datetime | None = None) -> int:
    """Nodes whose collector has reported, and not announced a shutdown."""
    reporting = (nodes.c.source == COLLECTOR) & nodes.c.left_at.is_(None) & _seen_since(seen_since)
    return db.scalar(select(func.count()).where(reporting)) or 0


def generation(db: Database) -> Hashable:
    """Differs after any change to current nodes. It is worked out, since one counter would make replicas queue."""
    return tuple(db.rows(select(func.count(), func.sum(nodes.c.revision), func.max(nodes.c.received_at)))[0])


def report_time(db: Database, now: datetime, stale_after: timedelta, *, labels: LabelFilter | None = None) -> datetime:
    """The time at which to show the fleet: `now`, unless its newest snapshot was stale already when it arrived.

    Such snapshots were pushed from files, and are shown as of their own time. A fleet that fell silent is not.
    """
    with db.connect() as connection:
        in_scope = labelled(connection, nodes.c.label_set, labels)
        dated = select(nodes.c.seen_at, nodes.c.received_at).where(~nodes.c.undated, in_scope)
        if connection.execute(dated.where(nodes.c.seen_at >= now - stale_after).limit(1)).first():
            return now
        newest = connection.execute(dated.order_by(nodes.c.seen_at.desc(), nodes.c.received_at).limit(1)).first()
    return newest.seen_at if newest and newest.received_at - newest.seen_at > stale_after else now


def nodes_at(
    db: Database,
    time: datetime,
    *,
    seen_since: datetime | None = None,
    labels: LabelFilter | None = None,
    node_ids: Iterable[str] | None = None,
) -> list[Node]:
    """The nodes as they were at `time`, with the last measures that thinning has left. The past has no residues."""
    with db.frozen() as connection:
        query = states_at(time).where(labelled(connection, node_states.c.label_set, labels))
        if seen_since:
            query = query.where(func.coalesce(node_states.c.until, nodes.c.seen_at) >= seen_since)
        if node_ids is not None:
            query = query.where(among(connection, nodes.c.id, node_ids))
        rows = connection.execute(query).all()
        found_labels = read_label_sets(db, connection, {row.label_set for row in rows})
        templates = read_template_sets(db, connection, {row.template_set for row in rows})
    found, departed = [], {}
    for row in rows:
        seen_at = min(time, row.until or max(row.seen_at, row.since))
        if row.sampled_at and row.sampled_at >= max(row.since, seen_at - LONGEST_SILENCE):
            seen_at = row.sampled_at
        if row.left_at and row.left_at >= seen_at:
            departed[row.id] = row.left_at
        # Measures are judged against uptime, so the node's own clock is set to when they were taken.
        collected_at = row.collected_at + ((row.sampled_at or seen_at) - row.since)
        readings = readings_at(row)
        shared = found_labels[row.label_set], templates[row.template_set]
        found.append(build_node(row.id, row.source, *shared, row.details, readings, collected_at, seen_at))
    return without_departed(found, departed)


def readings_at(row: Row[*tuple[Any, ...]]) -> str | bytes:
    """Of a row of `states_at`."""
    return past_readings(row.moving, row.readings, bool(row.sampled_at and row.sampled_at >= row.since))


def states_at(time: datetime) -> Select[*tuple[Any, ...]]:
    """For each node, its last state, sample and shutdown up to `time`."""

    def latest(column: ColumnElement[Any], node: ColumnElement[Any]) -> ColumnElement[Any]:
        return select(func.max(column)).where(node == nodes.c.key, column <= time).correlate(nodes).scalar_subquery()

    states, samples = node_states.alias(), measure_samples.alias()
    its_state = (node_states.c.node == nodes.c.key) & (node_states.c.since == latest(states.c.since, states.c.node))
    last_sampled_at = latest(samples.c.at, samples.c.node)
    its_sample = (measure_samples.c.node == nodes.c.key) & (measure_samples.c.at == last_sampled_at)
    return (
        select(
            *nodes.c["id", "source", "seen_at"],
            *node_states.c["since", "until", "collected_at", "label_set", "template_set", "details", "moving"],
            measure_samples.c.at.label("sampled_at"),
            measure_samples.c.readings,
            latest(node_shutdowns.c.at, node_shutdowns.c.node).label("left_at"),
        )
        .join_from(nodes, node_states, its_state)
        .outerjoin(measure_samples, its_sample)
    )
