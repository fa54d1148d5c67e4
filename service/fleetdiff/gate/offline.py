"""A check on nodes that were read from files."""

from collections.abc import Sequence
from datetime import datetime

from fleetdiff.config.model import Config
from fleetdiff.engine.changes.replay import as_of, changes_in
from fleetdiff.engine.evaluation import Around, directly, evaluate
from fleetdiff.engine.grouping import place
from fleetdiff.gate.check import Earlier, check, time_meant
from fleetdiff.gate.policy import apply_policy
from fleetdiff.gate.preflight import preflight
from fleetdiff.gate.scope import require_known
from fleetdiff.model.checks import CheckRequest, CheckResult
from fleetdiff.model.errors import InputError
from fleetdiff.model.node import Node
from fleetdiff.model.policy import Policy
from fleetdiff.model.report import with_changes
from fleetdiff.model.times import stamp


def check_nodes(
    request: CheckRequest, nodes: Sequence[Node], config: Config, now: datetime, around: Around = directly
) -> CheckResult:
    """The same document as the service gives for the same snapshots."""
    nodes = as_of(nodes, now)
    label_sets = {id(node.labels): node.labels for node in nodes}
    require_known(request.scope, label_sets.values(), config)
    if not request.needs_whole_fleet:
        ours = {key for key, labels in label_sets.items() if place(labels, config).environment == request.environment}
        nodes = [node for node in nodes if id(node.labels) in ours]
    policy = Policy(tuple(request.waivers), tuple(request.rollouts))
    evaluation = evaluate(nodes, now=now, config=config, around=around)
    if request.is_preflight:
        return preflight(request, evaluation, policy, config, now)
    earlier = _earlier(request.since, now, nodes, policy, config) if request.since else None
    result = check(request, evaluation, policy, config, now, earlier)
    return with_changes(result, changes_in(nodes, now, config, policy.rollouts))


def _earlier(since: str, now: datetime, nodes: Sequence[Node], policy: Policy, config: Config) -> Earlier:
    at = time_meant(since, now)
    if at is None:
        raise InputError(f"--since: {since!r} is no time and no duration; only the service knows of deploys")
    then = [node for node in nodes if node.collected_at <= at]
    if not then:
        raise InputError(f"--since: the files hold no snapshot from before {stamp(at)}; give the older ones too")
    last = max(node.collected_at for node in then)
    return Earlier(at, apply_policy(evaluate(then, now=last, config=config), policy).findings)
