"""Declaring, listing and ending staged rollouts."""

from fleetdiff.engine.grouping import place
from fleetdiff.gate.staging import names_of
from fleetdiff.model.errors import Conflict, InputError, NotFound
from fleetdiff.model.rollouts import Rollout, RolloutSpec
from fleetdiff.model.scope import Scope
from fleetdiff.model.times import stamp
from fleetdiff.model.words import some
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import require_scope
from fleetdiff.store.gate import policy as gate_store
from fleetdiff.store.nodes.reading import label_sets


def list_rollouts(context: Context) -> list[Rollout]:
    """Those past their deadline too, until they are ended."""
    return sorted([*gate_store.rollouts(context.db), *context.config.policy.rollouts], key=lambda each: each.name)


def declare_rollout(context: Context, spec: RolloutSpec, actor: str) -> Rollout:
    """Declaring a name again replaces it, which is how a deadline is moved."""
    now = context.now()
    _refuse_configured(context, spec.name)
    if spec.deadline <= now:
        raise InputError(f"the deadline, {stamp(spec.deadline)}, has passed: it is now {stamp(now)}")
    require_scope(context, Scope(environment=spec.environment))
    places: set[str] = set()
    for labels in label_sets(context.db):
        if (placement := place(labels, context.config)).environment == spec.environment:
            places |= names_of(placement.group, labels)
    if unknown := [name for name in spec.first if name not in places]:
        raise NotFound(f"no zone, cluster or group {unknown[0]!r} in {spec.environment}; there are: {some(places, 30)}")
    running = [each for each in gate_store.rollouts(context.db) if each.name == spec.name and now < each.deadline]
    starts_at = spec.starts_at or (running[0].starts_at if running else now)
    rollout = Rollout(**spec.model_dump() | {"starts_at": starts_at}, author=actor)
    gate_store.save_rollout(context.db, rollout, now, actor)
    return rollout


def end_rollout(context: Context, name: str, actor: str) -> None:
    if not gate_store.delete_rollout(context.db, name, context.now(), actor):
        _refuse_configured(context, name)
        raise NotFound(f"no rollout {name!r}")


def _refuse_configured(context: Context, name: str) -> None:
    if any(rollout.name == name for rollout in context.config.policy.rollouts):
        raise Conflict(f"rollout {name} is written in the service's fleetdiff.toml; change it there")
