"""The fleet as it stands, with baselines, staged rollouts and waivers applied."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from fleetdiff.config.model import Config
from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.sides.report import evaluate_sides
from fleetdiff.facts.split import split
from fleetdiff.gate.baselines import changes_since
from fleetdiff.gate.policy import apply_policy
from fleetdiff.gate.scope import UnknownScope, require_known
from fleetdiff.model.baselines import Baseline
from fleetdiff.model.errors import NotFound
from fleetdiff.model.finding import DIFFERENCES, Finding, ranked, unfolded
from fleetdiff.model.node import Node
from fleetdiff.model.policy import Policy
from fleetdiff.model.scope import Scope
from fleetdiff.model.two_sides import TwoSides
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.service.scope import within
from fleetdiff.store.gate import policy as gate_store
from fleetdiff.store.nodes import reading as node_store

# A small fleet is evaluated again as soon as anything changes. A large one changes all the time, so it is kept a while.
SMALL_FLEET = 1000
KEPT_FOR = timedelta(seconds=15)
_SERVED_WHILE_REFRESHING = timedelta(minutes=2)
_MOST_KEPT = 8

log = logging.getLogger("fleetdiff.evaluation")

Question = tuple[str | None, str | None, str | None] | TwoSides  # environment, by and pool, or two sides


@dataclass
class _Kept:
    raw: Evaluation
    started: float
    made_at: datetime
    took: timedelta
    generation: object
    config: Config
    is_small: bool
    applied: tuple[Policy, list[Baseline], Evaluation] | None = None  # the last that were applied, and the result


@dataclass
class Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    kept: _Kept | None = None


_slots_lock = threading.Lock()


def current(
    context: Context,
    environment: str | None = None,
    by: str | None = None,
    pool: str | None = None,
    *,
    fresh: bool = False,
    now: datetime | None = None,
) -> Evaluation:
    """The same object while it is cached. With `fresh` or `now` it has every snapshot stored before the call.

    Waivers, rollouts and baselines are never out of date: they are read on each call.
    """
    if now is not None or context.warden:  # A worker has no thread to refresh in, and keeps the environments anyway.
        raw, now = without_policy(context, environment, by, pool, now=now), now or context.now()
        return _apply(context, raw, policy_at(context, now), gate_store.baselines(context.db), now)
    kept = _kept(context, (environment, by, pool), fresh)
    policy, baselines = policy_at(context, context.now()), gate_store.baselines(context.db)
    applied = kept.applied
    if applied is None or applied[:2] != (policy, baselines):
        applied = kept.applied = policy, baselines, _apply(context, kept.raw, policy, baselines, context.now())
    return applied[2]


@apart
def without_policy(
    context: Context,
    environment: str | None = None,
    by: str | None = None,
    pool: str | None = None,
    *,
    now: datetime | None = None,
) -> Evaluation:
    """The engine's own answer. Without `now`, it is as of the clock, or of the data if that was old when it came."""
    config, db = context.config, context.db
    if environment is not None:
        require_scope(context, Scope.model_construct(environment=environment, pool=pool))
    chosen = None if environment is None and pool is None else within(context, environment, pool=pool)
    as_of = now or node_store.report_time(db, context.now(), config.thresholds.stale_after, labels=chosen)
    if by is None and pool is None:
        return context.fleet.evaluation(as_of, chosen, anew=now is not None)
    return context.fleet.evaluate(context.fleet.nodes(as_of, chosen), as_of, by)


def kept_sides(context: Context, sides: TwoSides, fresh: bool) -> Evaluation:
    """The engine's own answer on two sides, cached as `current` is."""
    return _kept(context, sides, fresh).raw


@apart
def sides_as_of(context: Context, sides: TwoSides, now: datetime | None = None) -> Evaluation:
    config, db = context.config, context.db
    now = now or node_store.report_time(db, context.now(), config.thresholds.stale_after)
    nodes = context.fleet.nodes(now)
    compare = partial(evaluate_sides, nodes, sides, now=now, config=config, residues=partial(node_store.residues, db))
    return context.bounded("comparing the sides", len(nodes), compare)


def require_scope(context: Context, scope: Scope) -> None:
    try:
        require_known(scope, node_store.label_sets(context.db), context.config)
    except UnknownScope as error:
        raise NotFound(str(error)) from None


def policy_at(context: Context, now: datetime) -> Policy:
    """The waivers and rollouts in force, from the database and from the service's fleetdiff.toml."""
    stored = Policy(tuple(gate_store.waivers(context.db, active_at=now)), tuple(gate_store.rollouts(context.db)))
    both = stored + context.config.policy
    return Policy(
        tuple(waiver for waiver in both.waivers if waiver.state(now) == "active"),
        tuple(rollout for rollout in both.rollouts if now < rollout.deadline),
    )


def with_baselines(context: Context, evaluation: Evaluation, baselines: list[Baseline]) -> Evaluation:
    """A change that the report already has, as drift or a rollout, is not told a second time."""
    findings = list(evaluation.report.findings)
    for baseline in baselines:
        told = {
            fact.key
            for finding in unfolded(findings)
            if finding.environment == baseline.environment and finding.kind in DIFFERENCES and finding.kind != "outlier"
            for fact in finding.facts
        }
        findings += [each for each in baseline_findings(context, evaluation, baseline) if each.facts[0].key not in told]
    if len(findings) == len(evaluation.report.findings):
        return evaluation
    return replace(evaluation, report=evaluation.report.model_copy(update={"findings": ranked(findings)}))


def baseline_findings(context: Context, evaluation: Evaluation, baseline: Baseline) -> list[Finding]:
    comparison = evaluation.comparisons.get(baseline.environment)
    if comparison is None:
        return []
    pinned = _pinned_nodes(context, baseline)
    return changes_since(baseline, pinned, comparison.groups, context.config, evaluation.report.as_of)


def _pinned_nodes(context: Context, baseline: Baseline) -> list[Node]:
    pinned, nodes = context.pinned_nodes.get(baseline.name, (None, []))
    if pinned != baseline:
        nodes = context.screen.nodes(map(split, gate_store.baseline_snapshots(context.db, baseline.name)))
        context.pinned_nodes[baseline.name] = baseline, nodes
    return nodes


def _apply(context: Context, raw: Evaluation, policy: Policy, baselines: list[Baseline], now: datetime) -> Evaluation:
    evaluation = with_baselines(context, raw, baselines)
    return replace(evaluation, report=apply_policy(evaluation, policy, now=now))


def _kept(context: Context, question: Question, fresh: bool) -> _Kept:
    arrived = time.monotonic()
    slot = _slot(context, question)

    def refreshed() -> _Kept:
        with slot.lock:
            kept = slot.kept
            # One that began after this call did is as good as our own.
            if kept is None or not (kept.started > arrived or (not fresh and _still_good(context, kept))):
                kept = slot.kept = _evaluated(context, question)
            return kept

    last = None if fresh else slot.kept
    if last and _still_good(context, last):
        return last
    if last and not last.is_small and timedelta(0) <= context.now() - last.made_at < _SERVED_WHILE_REFRESHING:
        if not slot.lock.locked():
            threading.Thread(target=_in_background, args=(refreshed,), name="evaluation", daemon=True).start()
        return last
    return refreshed()


def _in_background(refresh: Callable[[], object]) -> None:
    try:
        refresh()
    except Exception:
        log.exception("could not evaluate the fleet again; the last evaluation is served for now")


def _slot(context: Context, question: Question) -> Slot:
    with _slots_lock:
        slots = context.evaluations
        slots[question] = slots.pop(question, Slot())
        if len(slots) > _MOST_KEPT:
            del slots[next(iter(slots))]
        return slots[question]


def _still_good(context: Context, kept: _Kept) -> bool:
    age = context.now() - kept.made_at
    if kept.config is not context.config or not timedelta(0) <= age < max(KEPT_FOR, 5 * kept.took):
        return False
    return not kept.is_small or kept.generation == node_store.generation(context.db)


def _evaluated(context: Context, question: Question) -> _Kept:
    started, made_at = time.monotonic(), context.now()
    generation = node_store.generation(context.db)
    raw = sides_as_of(context, question) if isinstance(question, TwoSides) else without_policy(context, *question)
    took = timedelta(seconds=time.monotonic() - started)
    return _Kept(raw, started, made_at, took, generation, context.config, raw.size <= SMALL_FLEET)
