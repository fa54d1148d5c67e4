"""Any two sides of the fleet against each other: now, or as they were."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.engine.sides.report import evaluate_sides
from fleetdiff.gate.waiving import apply_waivers
from fleetdiff.model.errors import InputError
from fleetdiff.model.two_sides import TwoSides
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import kept_sides, policy_at, sides_as_of
from fleetdiff.service.history.past import policy_then
from fleetdiff.service.screening import nodes_at


def compare_sides(
    context: Context, sides: TwoSides, *, fresh: bool = False, now: datetime | None = None, at: datetime | None = None
) -> Evaluation:
    """`now` judges the newest snapshots as of another time, and `at` takes the nodes from history."""
    if at and now:
        raise InputError("give either `at` or `now`")
    if at:
        raw = _sides_at(context, sides, at)
    else:
        raw = sides_as_of(context, sides, now) if now else kept_sides(context, sides, fresh)
    moment = at or now or context.now()
    policy = policy_then(context, at) if at else policy_at(context, moment)
    return replace(raw, report=apply_waivers(raw.report, policy.waivers, now=moment))


@apart
def _sides_at(context: Context, sides: TwoSides, at: datetime) -> Evaluation:
    nodes = nodes_at(context, at, seen_since=at - context.config.thresholds.retire_after)
    return context.bounded(
        "comparing the sides", len(nodes), partial(evaluate_sides, nodes, sides, now=at, config=context.config)
    )
