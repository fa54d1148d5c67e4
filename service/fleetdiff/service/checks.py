"""Runs a check or a preflight on the stored fleet."""

from datetime import datetime
from functools import partial

from fleetdiff.engine.grouping import place
from fleetdiff.gate.check import Earlier, check, time_meant
from fleetdiff.gate.preflight import preflight
from fleetdiff.gate.scope import in_scope
from fleetdiff.model.checks import CheckRequest, CheckResult
from fleetdiff.model.errors import NotFound
from fleetdiff.model.policy import Policy
from fleetdiff.model.report import with_changes
from fleetdiff.model.scope import Scope
from fleetdiff.service.apart import apart
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import policy_at, require_scope, with_baselines, without_policy
from fleetdiff.service.history.past import report_at
from fleetdiff.store.gate import policy as gate_store
from fleetdiff.store.history.changes import in_progress
from fleetdiff.store.history.records import list_deploys
from fleetdiff.store.nodes.reading import label_sets

_DEPLOYS_SEARCHED = 10_000


@apart
def run_check(context: Context, request: CheckRequest) -> CheckResult:
    """Never from a cache, and by the clock: old data must not pass. Nothing of a proposal is kept."""
    require_scope(context, request.scope)
    now = request.now or context.now()
    earlier = _earlier(context, request.scope, request.since, now) if request.since else None
    policy = policy_at(context, now) + Policy(tuple(request.waivers), tuple(request.rollouts))
    evaluation = without_policy(context, None if request.needs_whole_fleet else request.environment, now=now)
    if request.is_preflight:
        judge = partial(preflight, request, evaluation, policy, context.config, now)
        return context.bounded("judging the proposal", evaluation.size, judge)
    evaluation = with_baselines(context, evaluation, gate_store.baselines(context.db))
    return with_changes(check(request, evaluation, policy, context.config, now, earlier), in_progress(context.db))


def _earlier(context: Context, scope: Scope, since: str, now: datetime) -> Earlier:
    zones: set[str | None] = {None}
    for labels in label_sets(context.db):
        if in_scope(scope, labels, place(labels, context.config), context.config):
            zones |= {labels.get("zone"), labels.get("zone_id")}
    deploys = list_deploys(context.db, environment=scope.environment, limit=_DEPLOYS_SEARCHED)
    # A later deploy to another zone must not hide this zone's.
    deploys.sort(key=lambda each: (str(each.id) == since, each.zone in zones, each.at), reverse=True)
    at = time_meant(since, now, deploys)
    if at is None:
        raise NotFound(f"since: {since!r} is no time, no duration, and no deploy recorded for {scope.environment}")
    try:
        return Earlier(at, report_at(context, at, scope.environment).findings)
    except NotFound:
        return Earlier(at, [])  # nothing was known then, so everything is new
