"""Evaluates the fleet as snapshots arrive, saves the report, and moves the findings' lives on."""

import hashlib
import time
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial

from fleetdiff.engine.changes.following import most_pressing_first
from fleetdiff.engine.changes.memory import ChangeMemory
from fleetdiff.model.history import FindingLife
from fleetdiff.model.node import Node
from fleetdiff.model.report import with_changes
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import current, policy_at
from fleetdiff.service.history import releases
from fleetdiff.service.history.findings import dated
from fleetdiff.service.history.last_step import LastStep
from fleetdiff.service.history.lifecycle import Memory, Tracked
from fleetdiff.service.history.saved import Saved, latest_stamp
from fleetdiff.service.history.step import Past, take_step
from fleetdiff.store.access.audit import audit_entries
from fleetdiff.store.gate import policy as gate_store
from fleetdiff.store.history import records as store
from fleetdiff.store.history.changes import change_memory, in_progress
from fleetdiff.store.history.records import Grade, Stamp
from fleetdiff.store.nodes.history import turning_points
from fleetdiff.store.nodes.reading import generation

_LOCK = "history.evaluator"
# Nodes go stale and waivers end while nothing arrives.
_AT_LEAST_EVERY = timedelta(minutes=1)
# A large fleet reports without pause. Resting this many times as long as an evaluation took leaves the CPU to ingest.
_REST = 9
_GRADE_SECONDS = {Grade.LASTING: 3600, Grade.DETAIL: 300}


@apart
def run(context: Context) -> bool:
    """Evaluate if that is due. False if another replica is at it."""
    with context.db.lock(_LOCK) as held:
        if held and _is_due(context, rest=True):
            _evaluate(context)
        return held


@apart
def catch_up(context: Context) -> None:
    """For someone who waits for the result: evaluate unless the saved evaluation is up to date."""
    with context.db.lock(_LOCK, wait=True):
        if _is_due(context, rest=False):
            _evaluate(context)


@apart
def evaluate_now(context: Context) -> None:
    with context.db.lock(_LOCK, wait=True):
        _evaluate(context, whole=True)


def _is_due(context: Context, *, rest: bool) -> bool:
    latest = latest_stamp(context)
    if latest is None:
        return True
    age = context.now() - latest.at
    if age < timedelta(seconds=latest.seconds * _REST if rest else 0):
        return False
    if context.last_step and context.last_step.is_the(latest):
        age = context.now() - context.last_step.whole_at
    return age >= _AT_LEAST_EVERY or _inputs(context) != latest.inputs


def _inputs(context: Context) -> str:
    """Waivers, rollouts and baselines all leave an entry in the audit log."""
    last_entry = [entry.id for entry in audit_entries(context.db, limit=1)]
    return hashlib.sha256(repr((generation(context.db), last_entry)).encode()).hexdigest()[:16]


def _evaluate(context: Context, *, whole: bool = False) -> None:
    """Once a minute every finding's life moves on. In between, only those of the environments that changed."""
    started, inputs, previous = time.monotonic(), _inputs(context), latest_stamp(context)
    evaluation = current(context, fresh=True)
    now = max(context.now(), previous.at) if previous else context.now()
    rollouts = [*gate_store.rollouts(context.db), *context.config.policy.rollouts]
    waivers = policy_at(context, now).waivers
    rules = context.config, waivers, rollouts, gate_store.baselines(context.db)

    last = None if whole or _is_whole_due(context) else context.last_step
    names = last.changed_since(previous, evaluation, rules) if last else None
    changed = evaluation if names is None else evaluation.only(names)
    memory = ChangeMemory.model_validate_json(change_memory(context.db) or "{}")
    past, hazards = Past(memory, partial(_states_of, context), partial(_tracked, context, names)), memory.hazards
    work = partial(take_step, changed, past, context.config, waivers, rollouts, now)
    step = context.bounded("following the changes", evaluation.size, work)
    opened, changes = {tracked.life.id: tracked.life.opened_at for tracked in step.touched}, step.changes
    if names is not None:
        memory.hazards = hazards | memory.hazards
        opened = store.opening_times(context.db) | opened
        others = (each for each in in_progress(context.db) if each.environment not in names)
        changes = most_pressing_first([*others, *changes])

    saved = Saved.of(evaluation, with_changes(dated(evaluation.report, opened), changes), now)
    outline, seconds = saved.outline(), time.monotonic() - started
    stamp = Stamp(now, saved.report.verdict, _grade(previous, now, outline), outline, inputs, seconds)
    event_rows = [event.model_dump(exclude={"id"}) for event in step.events]
    open_ids = {tracked.life.id for tracked in step.touched if not tracked.life.closed}
    life_rows = [_row(tracked, open_ids) for tracked in step.touched]
    store.save_evaluation(
        context.db, stamp, saved.model_dump_json(), life_rows, event_rows, changes, memory.model_dump_json()
    )
    context.last_step = LastStep(stamp, evaluation, rules, last.whole_at if last and names is not None else now)
    context.bounded("writing release notes", evaluation.size, partial(releases.notice, context, changed, now))
    if context.warden and names is None:
        context.warden.screen.try_one_again()


def _is_whole_due(context: Context) -> bool:
    last = context.last_step
    return last is None or not timedelta(0) <= context.now() - last.whole_at < _AT_LEAST_EVERY


def _states_of(context: Context, node: Node) -> list[Node]:
    return context.screen.nodes(turning_points(context.db, node.id, node.source))


def _tracked(context: Context, environments: Collection[str] | None, ids: Collection[str]) -> dict[str, Tracked]:
    rows = store.tracked_lives(context.db, ids, environments)
    found = (
        Tracked(FindingLife.model_validate_json(life), Memory.model_validate_json(memory)) for life, memory in rows
    )
    return {tracked.life.id: tracked for tracked in found}


def _grade(previous: Stamp | None, now: datetime, outline: str) -> int:
    if previous is None or outline != previous.outline:
        return Grade.LASTING.value
    for grade, seconds in _GRADE_SECONDS.items():
        if now.timestamp() // seconds != previous.at.timestamp() // seconds:
            return grade.value
    return previous.grade if now == previous.at else Grade.LATEST.value


def _row(tracked: Tracked, open_ids: set[str]) -> store.Record:
    life = tracked.life
    return {
        **life.model_dump(include={"id", "environment", "state", "opened_at", "closed_at"}),
        # One that outlives the finding above it is listed on its own, as the metrics and reports count it.
        "folded": life.folded_into is not None if life.closed else life.folded_into in open_ids,
        "life": life.model_dump_json(),
        "memory": tracked.memory.model_dump_json(),
    }
