"""When a difference first appeared, and on which node."""

from collections.abc import Collection
from datetime import timedelta

from fleetdiff.engine.grouping import place
from fleetdiff.facts.lookup import has_read, marked_value, real_value
from fleetdiff.model.history import Appearance
from fleetdiff.model.node import Node
from fleetdiff.service.context import Context
from fleetdiff.service.history import deploys, findings
from fleetdiff.service.scope import within
from fleetdiff.service.screening import screened_states
from fleetdiff.store.nodes.history import State, first_states, node_history

_DEPLOY_WINDOW = timedelta(days=1)


def of_finding(context: Context, finding_id: str) -> Appearance | None:
    """Of its likely cause, among the groups that have it. None where only measures show it."""
    finding = findings.get_life(context, finding_id).finding
    states = _states(context, finding.environment, finding.groups)
    for fact in finding.facts:
        if fact.values and (found := _first(context, states, fact.key, fact.values[0].value)):
            return found
    return None


def of_value(context: Context, environment: str, key: str, value: str | None) -> Appearance | None:
    states = _states(context, environment, ())
    if value is None and all(each is None for state in states for each in _spellings(state.node, key)):
        return None  # No node ever had the key, so its absence began nowhere.
    return _first(context, states, key, value)


def of_values(context: Context, environment: str, key: str, values: Collection[str | None]) -> Appearance | None:
    """Of whichever came first. They are spelled as templates hold them."""
    states = _states(context, environment, ())
    held = (marked_value(state.node, key) for state in states if has_read(state.node, key))
    return next((_first(context, states, key, value) for value in held if value in values), None)


def _states(context: Context, environment: str, groups: Collection[str]) -> list[State]:
    states = screened_states(context, first_states(context.db, labels=within(context, environment)))
    return [state for state in states if not groups or place(state.node.labels, context.config).group in groups]


def _first(context: Context, states: list[State], key: str, value: str | None) -> Appearance | None:
    state = next((state for state in states if value in _spellings(state.node, key)), None)
    if state is None:
        return None
    node = state.node
    history = screened_states(context, node_history(context.db, node.id, source=node.source, end=state.since))
    earlier = [values for old in history if old.since < state.since and (values := _spellings(old.node, key))]
    return Appearance(
        key=key,
        value=value,
        at=state.since,
        node_id=node.id,
        group=place(node.labels, context.config).group,
        arrived_with_node=not earlier,
        previous=earlier[-1][0] if earlier else None,
        deploy=next(iter(deploys.reaching(context, node.labels, state.since - _DEPLOY_WINDOW, state.since)), None),
    )


def _spellings(node: Node, key: str) -> tuple[str | None, ...]:
    """The node's value, real and then with marks; nothing if it did not read the section."""
    return (real_value(node, key), marked_value(node, key)) if has_read(node, key) else ()
