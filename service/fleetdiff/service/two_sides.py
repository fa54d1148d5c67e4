"""Any two sides of the fleet against each other: now, or as they were."""

from dataclasses import replace
from datetime import datetime

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.sides.report import evaluate_sides
from fleetdiff.gate.waiving import apply_waivers
from fleetdiff.model.errors import InputError
from fleetdiff.model.two_sides import TwoSides
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import kept_sides, policy_at, sides_as_of
from fleetdiff.service.history.past import policy_then
from fleetdiff.store.nodes.reading import nodes_at


def compare_sides(
    context: Context, sides: TwoSides, *, fresh: bool = False, now: datetime | None = None, at: datetime | None = None
) -> Evaluation:
    """`now` judges the newest snapshots as of another time, and `at` takes the nodes from history."""
    config = context.config
    if at and now:
        raise InputError("give either `at` or `now`")
    if at:
        nodes = nodes_at(context.db, at, seen_since=at - config.thresholds.retire_after)
        raw = evaluate_sides(nodes, sides, now=at, config=config)
    else:
        raw = sides_as_of(context, sides, now) if now else kept_sides(context, sides, fresh)
    moment = at or now or context.now()
    policy = policy_then(context, at) if at else policy_at(context, moment)
    return replace(raw, report=apply_waivers(raw.report, policy.waivers, now=moment))
