"""A node as columns, and back."""

from datetime import datetime, timedelta
from sys import intern

import orjson

from fleetdiff.facts.stencils import Values, fit_alike, with_values
from fleetdiff.model.node import Node
from fleetdiff.store.nodes.labels import Labels
from fleetdiff.store.nodes.samples import unpack
from fleetdiff.store.nodes.templates import TemplateSet

_NO_READINGS = b"[{},{}]"
_NOTHING: dict[str, str] = {}
_NO_AGE = timedelta(0)
_BOOT_TIME_JITTER = timedelta(minutes=1)  # The kernel works its boot time out from a clock that is being tuned.


def details_of(node: Node) -> str:
    """Stored data: add to the end of this list, never reorder it."""
    details = [
        node.booted_at,
        node.boot_id,
        node.launched_at,
        node.hostname,
        node.addresses,
        node.subject,
        node.collector,
        node.redaction,
        dict(node.unread),
    ]
    return orjson.dumps(details, option=orjson.OPT_SORT_KEYS).decode()


def readings_of(node: Node, moving: Values | None = None) -> str:
    """Stored data: measures and notes; then, as far as there are any, their age in seconds and what fills stencils."""
    age = node.measures_age.total_seconds() or 0
    more = [age, moving] if moving else [age] if age else []
    return orjson.dumps([dict(node.measures), dict(node.notes), *more], option=orjson.OPT_SORT_KEYS).decode()


def moving_in(readings: str | bytes) -> Values:
    values: Values = next(iter(orjson.loads(readings)[3:]), {})
    return values


def past_readings(state_moving: str | None, sample: bytes | None = None, is_of_the_state: bool = False) -> str | bytes:
    """A sample's readings, for a state. Thinning may have left only an earlier state's, which fills other stencils."""
    readings = unpack(sample) if sample else _NO_READINGS
    measures, notes, *more = orjson.loads(readings)
    age, sampled = more[0] if more else 0, more[1] if len(more) > 1 else {}
    first = orjson.loads(state_moving or "{}")
    if sampled == first or (is_of_the_state and fit_alike(sampled, first)):
        return readings
    return orjson.dumps([measures, notes, age, first])


def same_boot(details: str, other: str) -> bool:
    (booted_at, boot_id, *_), (other_booted_at, other_boot_id, *_) = orjson.loads(details), orjson.loads(other)
    return boot_id == other_boot_id and (bool(boot_id) or _close(booted_at, other_booted_at))


def same_details(details: str, other: str) -> bool:
    if details == other:
        return True
    (booted_at, *rest), (other_booted_at, *other_rest) = orjson.loads(details), orjson.loads(other)
    return rest == other_rest and _close(booted_at, other_booted_at)


def _close(time: str | None, other: str | None) -> bool:
    if time is None or other is None:
        return time == other
    return abs(datetime.fromisoformat(time) - datetime.fromisoformat(other)) <= _BOOT_TIME_JITTER


def build_node(
    node_id: str,
    source: str,
    labels: Labels,
    templates: TemplateSet,
    details: str,
    readings: str | bytes,
    collected_at: datetime,
    seen_at: datetime,
    *residue_layers: bytes,
) -> Node:
    booted_at, boot_id, launched_at, hostname, addresses, subject, collector, redaction, unread = orjson.loads(details)
    measures, notes, *more = orjson.loads(readings)
    # What nodes have in common is one object, since a report goes over them all many times.
    return Node(
        id=node_id,
        collected_at=collected_at,
        labels=labels,
        templates=with_values(templates, more[1]) if len(more) > 1 else templates,
        measures=measures,
        notes=notes or _NOTHING,
        unread=unread or _NOTHING,
        hostname=hostname,
        addresses=tuple(addresses),
        boot_id=boot_id,
        booted_at=booted_at and datetime.fromisoformat(booted_at),
        launched_at=launched_at and datetime.fromisoformat(launched_at),
        source=intern(source),
        subject=intern(subject),
        collector=intern(collector),
        redaction=intern(redaction),
        received_at=seen_at,
        residue=b"".join(residue_layers) or None,
        measures_age=timedelta(seconds=more[0]) if more and more[0] else _NO_AGE,
    )
