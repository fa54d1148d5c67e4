"""Takes in snapshots, check-ins and shutdown notices. Nothing is acknowledged before it is committed."""

import hashlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any

import orjson

from fleetdiff.facts.split import patch, split
from fleetdiff.model.node import OVER_BUDGET, Node
from fleetdiff.model.snapshot import FROM_HISTORY, Snapshot, SnapshotError, validate
from fleetdiff.model.source import COLLECTOR
from fleetdiff.service.context import Context
from fleetdiff.store.nodes import retention
from fleetdiff.store.nodes.recording import record
from fleetdiff.store.nodes.shutdowns import record_shutdown
from fleetdiff.store.nodes.submission import Delta, Receipt, Submission, UnknownBase

_BATCH = 200
_HOUSEKEEPING_INTERVAL = timedelta(hours=1)


def of_snapshot(snapshot: Snapshot, received_at: datetime, sent_at: datetime | None = None) -> Submission:
    """`sent_at` is the node's own clock as it sent the snapshot, where the node is the sender."""
    node = split(validate(snapshot))
    # The templates and the residue together are the whole snapshot.
    content = [node.residue or b"", *sorted(template.digest.encode() for template in node.templates.values())]
    receipt = _receipt(b"".join(content))
    return Submission(node.id, node.source, node.subject, node, receipt, received_at, sent_at, FROM_HISTORY in snapshot)


def of_checkin(checkin: Any, received_at: datetime, sent_at: datetime | None = None) -> Submission:
    if not isinstance(checkin, dict) or not isinstance(checkin.get("snapshot"), dict):
        raise SnapshotError('a check-in is a JSON object with "base", "snapshot", "changed" and "removed"')
    if not isinstance(checkin.get("base"), str):
        raise SnapshotError("base must be the receipt of the node's last snapshot; with none, send a whole snapshot")
    envelope = validate(checkin["snapshot"])
    if envelope.get("sections"):
        raise SnapshotError('snapshot.sections must be left out of a check-in; its entries go in "changed"')
    if FROM_HISTORY in envelope:
        raise SnapshotError(f"a check-in cannot have {FROM_HISTORY}; send such a snapshot whole")
    changed, removed = (_by_section(checkin, name) for name in ("changed", "removed"))
    for section, names in removed.items():
        if names is not None and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise SnapshotError(f"removed.{section[:40]} must be a list of entries' names, or null for all of it")
    return Submission(
        envelope["node"]["id"],
        envelope.get("source") or COLLECTOR,
        envelope.get("subject") or "node",
        Delta(checkin["base"], partial(_patched, envelope=envelope, changed=changed, removed=removed)),
        _receipt(orjson.dumps(checkin)),
        received_at,
        sent_at,
    )


def _patched(node: Node, **checkin: Any) -> Node:
    if any(reason.startswith(OVER_BUDGET) for reason in node.unread.values()):
        raise UnknownBase("a section of this node's newest snapshot was over the budget; send the whole snapshot")
    return patch(node, **checkin)


def _by_section(checkin: dict[str, Any], name: str) -> dict[str, Any]:
    if (value := checkin.get(name)) is None:
        return {}
    if not isinstance(value, dict):
        raise SnapshotError(f"{name} must be an object with a key for each section")
    return value


def _receipt(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def ingest_many(context: Context, snapshots: Iterable[Snapshot]) -> list[Receipt]:
    """In order, and many to a transaction."""
    submissions = (of_snapshot(snapshot, context.now()) for snapshot in snapshots)
    receipts = []
    while batch := list(islice(submissions, _BATCH)):
        for outcome in record(context.db, batch):
            if isinstance(outcome, Exception):
                raise outcome
            receipts.append(outcome)
    return receipts


def shut_down(context: Context, node_id: str, at: datetime, sent_at: datetime | None = None) -> bool:
    """Leaves the node out of reports until it reports again. False if it is unknown, or has reported since `at`."""
    return record_shutdown(context.db, node_id, at, context.now(), sent_at)


def housekeep(context: Context) -> None:
    """Removes the templates that nothing refers to any more, about once an hour."""
    now, last = context.now(), context.housekept_at
    if last and timedelta(0) <= now - last < _HOUSEKEEPING_INTERVAL:
        return
    with context.db.lock("housekeeping") as held, context.db.unhurried():
        if held:
            retention.remove_unreferenced(context.db)
    context.housekept_at = now
