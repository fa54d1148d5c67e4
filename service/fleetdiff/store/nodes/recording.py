"""Records snapshots, many to a transaction. A node's row lock puts replicas in order."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from operator import itemgetter
from typing import Any

from psycopg.errors import DeadlockDetected
from sqlalchemy import Connection, RowMapping, exc, select

from fleetdiff.facts.motion import Motion
from fleetdiff.facts.residue import layers_of
from fleetdiff.facts.split import TEMPLATE_VERSION, unpack_residue
from fleetdiff.facts.stencils import Values
from fleetdiff.model.node import Node
from fleetdiff.store import bulk
from fleetdiff.store.conditions import among
from fleetdiff.store.database import Database
from fleetdiff.store.errors import DatabaseUnavailable
from fleetdiff.store.failures import is_outage
from fleetdiff.store.nodes.contention import to_blame
from fleetdiff.store.nodes.dating import Ledger, corrected
from fleetdiff.store.nodes.labels import Labels, labels_digest, read_label_sets, save_label_sets
from fleetdiff.store.nodes.rows import build_node, details_of, readings_of, same_boot
from fleetdiff.store.nodes.samples import pack, tier_of
from fleetdiff.store.nodes.stalls import new_stall_rows, save_stalls
from fleetdiff.store.nodes.states import LONGEST_SILENCE, begin_state, insert_late, same_state, save_states, state_row
from fleetdiff.store.nodes.submission import Delta, Outcome, Receipt, Submission, UnknownBase
from fleetdiff.store.nodes.tables import measure_samples, node_residues, node_shutdowns, node_states, nodes
from fleetdiff.store.nodes.templates import TemplateSet, read_template_sets, save_template_sets, set_digest

_ATTEMPTS = 6
_STORED = (
    select(nodes, *node_residues.c["ledger", "recent", "settled", "motion"]).join(node_residues).order_by(nodes.c.key)
)
_own_columns = itemgetter("details", "readings", "collected_at", "seen_at", "recent", "settled")


def record(db: Database, submissions: Sequence[Submission]) -> list[Outcome]:
    """Returns once all is committed. A submission that fails gets its error as its outcome, and harms no other."""
    try:
        return _record_despite_races(db, submissions)
    except Exception as error:
        if held := to_blame(db, error, {each.node_id for each in submissions}):
            others = [each for each in submissions if each.node_id not in held]
            outcomes = iter(record(db, others) if others else ())
            return [error if each.node_id in held else next(outcomes) for each in submissions]
        if len(submissions) == 1 or is_outage(error):
            return [error] * len(submissions)
        return [record(db, [each])[0] for each in submissions]


def _record_despite_races(db: Database, submissions: Sequence[Submission]) -> list[Outcome]:
    for attempt in range(1, _ATTEMPTS):
        try:
            return _record(db, submissions)
        except (exc.IntegrityError, DatabaseUnavailable) as error:
            # Another replica added the same new node first, or waited for our rows while we waited for its.
            deadlock = isinstance(getattr(error.__cause__, "orig", None), DeadlockDetected)
            if isinstance(error, DatabaseUnavailable) and not deadlock:
                raise
            time.sleep(random.uniform(0, 0.01 * attempt))
    return _record(db, submissions)


def _record(db: Database, submissions: Sequence[Submission]) -> list[Outcome]:
    # A node's second snapshot must see its first, so it waits for the next round.
    rounds: dict[int, list[int]] = defaultdict(list)
    count: Counter[tuple[str, str]] = Counter()
    for index, submission in enumerate(submissions):
        rounds[count[submission.node_id, submission.source]].append(index)
        count[submission.node_id, submission.source] += 1
    outcomes: dict[int, Outcome] = {}
    with db.begin() as connection:
        for indexes in rounds.values():
            this_round = _Round(db, connection, [submissions[index] for index in indexes])
            outcomes.update({index: this_round.add(submissions[index]) for index in indexes})
            this_round.write()
    return [outcomes[index] for index in range(len(submissions))]


class _Round:
    """The writes for submissions of distinct nodes."""

    def __init__(self, db: Database, connection: Connection, submissions: Sequence[Submission]) -> None:
        self._connection = connection
        query = _STORED.where(among(connection, nodes.c.id, [each.node_id for each in submissions]))
        rows = connection.execute(query.with_for_update(key_share=True)).mappings().all()
        self._stored = {(row["id"], row["source"]): row for row in rows}
        self._labels = read_label_sets(db, connection, (row["label_set"] for row in rows))
        self._templates = read_template_sets(db, connection, (row["template_set"] for row in rows))
        self._new_nodes: list[tuple[dict[str, Any], Node, Ledger]] = []
        self._node_rows: list[dict[str, Any]] = []
        self._residue_rows: list[dict[str, Any]] = []
        self._settled_rows: list[dict[str, Any]] = []
        self._sample_rows: list[dict[str, Any]] = []
        self._stall_rows: list[dict[str, Any]] = []
        self._ended_states: list[dict[str, Any]] = []
        self._state_rows: list[dict[str, Any]] = []
        self._shutdown_rows: list[dict[str, Any]] = []
        self._labels_used: dict[str, Labels] = {}
        self._templates_used: dict[str, TemplateSet] = {}

    def add(self, submission: Submission) -> Outcome:
        stored = self._stored.get((submission.node_id, submission.source))
        ledger = Ledger.load(stored["ledger"]) if stored else Ledger()
        if submission.receipt in ledger.receipts:
            return Receipt(submission.receipt if submission.receipt == ledger.receipts[0] else None, "duplicate")
        before = self._built(stored) if stored else None
        try:
            node = _node_of(submission, before, ledger)
        except (UnknownBase, ValueError) as error:
            return error
        received_at = submission.received_at
        clock_error = ledger.error_of(submission.sent_at, received_at)
        taken_at = corrected(node.collected_at, clock_error, received_at)
        is_late = ledger.has_newer_than(node, taken_at, received_at)
        motion = Motion(stored["motion"] if stored else None)
        if stored and before and not is_late and node.collected_at != before.collected_at:
            for rested_at in motion.forget_the_still(stored["revision"]):
                begin_state(self._connection, stored["key"], rested_at)
            motion.learn(before.templates, node.templates, stored["revision"], ledger.place_of(taken_at, received_at))
        stencils, moving = motion.apart(node.templates)
        node = replace(node, templates=stencils) if moving else node
        columns = _columns(node, moving, taken_at, received_at)
        if stored and is_late:
            return self._add_late(stored, node, columns, taken_at)
        if stored and _same_snapshot(stored, node, columns):  # sent once as a delta, and again whole
            return Receipt(ledger.receipts[0], "duplicate")

        previous_at = ledger.recorded_at
        ledger.enter(node, submission.receipt, taken_at, received_at)
        ledger.template_version = TEMPLATE_VERSION
        if submission.sent_at:
            ledger.clock_error = clock_error
        if stored:
            self._add_newest(stored, node, columns, ledger, motion, previous_at)
        else:
            self._uses(node, columns, None)
            self._new_nodes.append(({"id": node.id, "source": node.source, "revision": 1} | columns, node, ledger))
        return Receipt(submission.receipt, "stored")

    def _built(self, stored: RowMapping) -> Node:
        shared = self._labels[stored["label_set"]], self._templates[stored["template_set"]]
        return build_node(stored["id"], stored["source"], *shared, *_own_columns(stored))

    def _add_late(self, stored: RowMapping, node: Node, columns: dict[str, Any], taken_at: datetime | None) -> Receipt:
        if taken_at is None:  # Without a time it has no place in history.
            return Receipt(None, "late")
        self._add_shutdown(stored["key"], columns)
        save_label_sets(self._connection, {columns["label_set"]: node.labels})
        save_template_sets(self._connection, {columns["template_set"]: node.templates})
        save_stalls(self._connection, new_stall_rows(stored["key"], node, taken_at, stored["recent"]), are_late=True)
        return Receipt(None, "late" if insert_late(self._connection, stored["key"], columns, taken_at) else "duplicate")

    def _add_newest(
        self,
        stored: RowMapping,
        node: Node,
        columns: dict[str, Any],
        ledger: Ledger,
        motion: Motion,
        previous_at: datetime,
    ) -> None:
        key, at = stored["key"], ledger.recorded_at
        self._add_shutdown(key, columns)
        rebooted = stored["details"] != columns["details"] and not same_boot(stored["details"], columns["details"])
        if stored["left_at"] and columns["seen_at"] <= stored["left_at"] and not rebooted:
            columns["left_at"] = stored["left_at"]  # This one was taken before the node left.
        if at - previous_at > LONGEST_SILENCE or not same_state(stored, columns):
            self._uses(node, columns, stored)
            self._ended_states.append({"node": key, "until": previous_at})
            self._state_rows.append(state_row(key, columns, at, None))
        self._node_rows.append({"key": key, "revision": stored["revision"] + 1} | columns)
        recent, settled = layers_of(node.residue)
        self._residue_rows.append({"node": key, "ledger": ledger.dump(), "recent": recent, "motion": motion.dump()})
        if settled != stored["settled"]:
            self._settled_rows.append({"node": key, "settled": settled})
        self._stall_rows += new_stall_rows(key, node, columns["seen_at"], stored["recent"])
        self._add_sample(key, columns, at, None if rebooted else previous_at)

    def _add_sample(self, key: int, columns: dict[str, Any], at: datetime, previous_at: datetime | None) -> None:
        tier = int(tier_of(at, previous_at))
        self._sample_rows.append({"node": key, "at": at, "tier": tier, "readings": pack(columns["readings"])})

    def _add_shutdown(self, key: int, columns: dict[str, Any]) -> None:
        if columns["left_at"]:
            self._shutdown_rows.append({"node": key, "at": columns["left_at"], "received_at": columns["received_at"]})

    def _uses(self, node: Node, columns: dict[str, Any], stored: RowMapping | None) -> None:
        if stored is None or stored["label_set"] != columns["label_set"]:
            self._labels_used[columns["label_set"]] = node.labels
        if stored is None or stored["template_set"] != columns["template_set"]:
            self._templates_used[columns["template_set"]] = node.templates

    def write(self) -> None:
        connection = self._connection
        if self._labels_used:
            save_label_sets(connection, self._labels_used)
        if self._templates_used:
            save_template_sets(connection, self._templates_used)
        if self._new_nodes:
            self._insert_nodes()
        bulk.update_rows(connection, nodes, self._node_rows, by="key")
        bulk.update_rows(connection, node_residues, self._residue_rows, by="node")
        bulk.update_rows(connection, node_residues, self._settled_rows, by="node")
        bulk.replace_rows(connection, measure_samples, self._sample_rows, kept=["tier"])
        bulk.update_rows(connection, node_states, self._ended_states, by="node", only="node_states.until IS NULL")
        save_states(connection, self._state_rows)
        save_stalls(connection, self._stall_rows)
        bulk.insert_new(connection, node_shutdowns, self._shutdown_rows)

    def _insert_nodes(self) -> None:
        rows = sorted((columns for columns, _, _ in self._new_nodes), key=lambda row: (row["id"], row["source"]))
        inserted = bulk.insert_rows(self._connection, nodes, rows, returning=["id", "source", "key"])
        keys = {(node_id, source): key for node_id, source, key in inserted}
        residues = []
        for columns, node, ledger in self._new_nodes:
            key = keys[node.id, node.source]
            recent, settled = layers_of(node.residue)
            residues.append({"node": key, "ledger": ledger.dump(), "recent": recent, "settled": settled})
            self._state_rows.append(state_row(key, columns, ledger.recorded_at, None))
            self._add_sample(key, columns, ledger.recorded_at, None)
            self._stall_rows += new_stall_rows(key, node, columns["seen_at"], None)
            self._add_shutdown(key, columns)
        bulk.insert_new(self._connection, node_residues, residues)


def _node_of(submission: Submission, before: Node | None, ledger: Ledger) -> Node:
    if not isinstance(delta := submission.content, Delta):
        return delta
    if before is None or delta.base != ledger.receipts[0] or ledger.template_version != TEMPLATE_VERSION:
        raise UnknownBase("the check-in's base is not this node's newest snapshot; send the whole snapshot")
    return delta.apply(before)


def _columns(node: Node, moving: Values, taken_at: datetime | None, received_at: datetime) -> dict[str, Any]:
    seen_at = min(taken_at or received_at, received_at)
    return {
        "label_set": labels_digest(node.labels),
        "template_set": set_digest(node.templates),
        "details": details_of(node),
        "readings": readings_of(node, moving),
        "collected_at": node.collected_at,
        "seen_at": seen_at,
        "received_at": received_at,
        "undated": taken_at is None,
        "left_at": seen_at if node.has_left else None,
    }


def _same_snapshot(stored: RowMapping, node: Node, columns: dict[str, Any]) -> bool:
    compared = ("collected_at", "label_set", "template_set", "details", "readings")
    if any(stored[name] != columns[name] for name in compared):
        return False
    # Their keys may be in another order, or in another layer.
    return unpack_residue(stored["recent"] + stored["settled"]) == unpack_residue(node.residue)
