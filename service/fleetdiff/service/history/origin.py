"""When a difference first appeared, and on which node."""

from collections.abc import Callable, Collection
from datetime import timedelta

from fleetdiff.engine.grouping import place
from fleetdiff.facts.lookup import has_read, marked_value, real_value
from fleetdiff.model.history import Appearance
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Node
from fleetdiff.service.context import Context
from fleetdiff.service.history import deploys, findings
from fleetdiff.service.scope import within
from fleetdiff.service.screening import screened_states
from fleetdiff.store.nodes.history import State, first_states, last_word, node_history
from fleetdiff.store.nodes.labels import Labels
from fleetdiff.store.nodes.moves import moved_values

_DEPLOY_WINDOW = timedelta(days=1)


def of_finding(context: Context, finding_id: str) -> Appearance | None:
    """Of its likely cause, among the groups that have it. None where only measures show it."""
    finding = findings.get_life(context, finding_id).finding
    search = _Search(context, finding.environment, finding.groups)
    for fact in finding.facts:
        if fact.values and (found := search.for_value(fact.key, fact.values[0].value)):
            return found
    return None


def of_value(context: Context, environment: str, key: str, value: str | None) -> Appearance | None:
    search = _Search(context, environment)
    if value is None and all(each is None for state in search.states for each in _spellings(state.node, key)):
        return None  # No node ever had the key, so its absence began nowhere.
    return search.for_value(key, value)


def of_values(context: Context, environment: str, key: str, values: Collection[str | None]) -> Appearance | None:
    """Of whichever came first. They are spelled as templates hold them."""
    state = _Search(context, environment).first(
        key, lambda node: has_read(node, key) and marked_value(node, key) in values
    )
    return _appearance(context, state, key, marked_value(state.node, key)) if state else None


class _Search:
    """In an environment, or in some of its groups."""

    def __init__(self, context: Context, environment: str, groups: Collection[str] = ()) -> None:
        self._context, self._groups, self._in_environment = context, groups, within(context, environment)
        self.states = screened_states(context, first_states(context.db, labels=self._covers))

    def _covers(self, labels: Labels) -> bool:
        in_groups = not self._groups or place(labels, self._context.config).group in self._groups
        return in_groups and self._in_environment(labels)

    def for_value(self, key: str, value: str | None) -> Appearance | None:
        state = self.first(key, lambda node: value in _spellings(node, key))
        return _appearance(self._context, state, key, value) if state else None

    def first(self, key: str, has_it: Callable[[Node], bool]) -> State | None:
        """A value that was taken to move may have come in the middle of a state."""
        begun = next((state for state in self.states if has_it(state.node)), None)
        moved = moved_values(
            self._context.db, section_of(key), labels=self._covers, before=begun.since if begun else None
        )
        found = [state for state in screened_states(self._context, moved) if has_it(state.node)]
        return min(filter(None, (begun, *found)), key=lambda state: (state.since, state.node.id), default=None)


def _appearance(context: Context, state: State, key: str, value: str | None) -> Appearance:
    node, just_before = state.node, state.since - timedelta(microseconds=1)
    past = [old.node for old in node_history(context.db, node.id, source=node.source, end=just_before)]
    past += filter(None, [last_word(context.db, node.id, just_before, node.source)])
    earlier = [values for old in context.screen.nodes(past) if (values := _spellings(old, key))]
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
