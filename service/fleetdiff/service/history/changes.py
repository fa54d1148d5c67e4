"""What changed between two times, for a node, a group or an environment."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from fleetdiff.engine.grouping import place
from fleetdiff.model.errors import InputError, NotFound
from fleetdiff.model.finding import MOST_NODES_LISTED
from fleetdiff.model.history import Changes, FactChange, NodeList
from fleetdiff.model.node import Node
from fleetdiff.service.context import Context
from fleetdiff.service.history import deploys, readings
from fleetdiff.service.history.fact_changes import changed_facts, on_one_node
from fleetdiff.service.history.membership import is_silent, members_at
from fleetdiff.service.scope import is_collected, known_node, span, within
from fleetdiff.service.screening import nodes_at, screened, screened_states
from fleetdiff.store.history import records
from fleetdiff.store.nodes.history import arrivals, first_states, last_word, node_history, rebooted, reporting_span


def between(
    context: Context,
    since: datetime,
    until: datetime | None = None,
    *,
    environment: str | None = None,
    group: str | None = None,
    node: str | None = None,
    limit: int = 500,
) -> Changes:
    """Compares each node's last known state at the two moments: a change that was undone in between does not show."""
    since, until = span(context, since, until)
    if node is not None:
        labels = [known_node(context, node).labels]
    elif environment is None and group is None:
        raise InputError("changes of what? Give an environment, a group or a node")
    else:
        labels = [state.node.labels for state in first_states(context.db, labels=within(context, environment, group))]
    names = sorted({place(each, context.config).environment for each in labels})
    if not names:
        where = " in ".join(repr(name) for name in (group, environment) if name is not None)
        raise NotFound(f"no node has reported from {where}")
    if len(names) > 1:
        raise InputError(f"the group {group!r} is in {' and '.join(names)}; say which environment")
    environment = names[0]
    group = group if node is None else place(labels[0], context.config).group

    before, after = (_present(context, at, environment, group, node) for at in (since, until))
    # One that was taken for gone cannot come back without a word.
    after = {id: each for id, each in after.items() if id in before or each.seen_at > since}
    arrived = screened_states(context, arrivals(context.db, since, until, labels=within(context, environment, group)))
    firsts = {state.node.id: state.node for state in arrived if node in (None, state.node.id)}
    reported = reporting_span(context.db, until, labels=within(context, environment))
    history_begins = reported[0] if reported and reported[0] > since else None
    if history_begins:
        before |= {id: first for id, first in firsts.items() if _was_running(first, history_begins, context)}
    earliest = firsts | before
    changed = _of_groups(context, before, after, until) if node is None else _of_node(context, node, since, until)
    facts = [fact for fact in changed if fact.reason is None]
    stayed = before.keys() & after.keys()
    events = records.list_events(context.db, environment=environment, since=since, until=until, limit=limit)
    return Changes(
        since=since,
        until=until,
        environment=environment,
        group=group,
        node=node,
        facts=facts[:limit],
        more_facts=len(facts[limit:]),
        set_aside=[fact for fact in changed if fact.reason][:limit],
        joined=_node_list(after.keys() - stayed),
        left=_node_list(before.keys() - stayed),
        rebooted=_node_list([id for id in earliest.keys() & after.keys() if rebooted(earliest[id], after[id])]),
        silent=_node_list([id for id, each in after.items() if is_silent(context, each, until)]),
        came_and_went=_node_list(firsts.keys() - before.keys() - after.keys()),
        history_begins=history_begins,
        events=[event for event in events if group is None or group in event.groups],
        deploys=(
            deploys.reaching(context, labels[-1], since, until)
            if group is not None
            else records.list_deploys(context.db, environment=environment, since=since, until=until, limit=limit)
        ),
    )


def _present(context: Context, at: datetime, environment: str, group: str | None, node: str | None) -> dict[str, Node]:
    if node is None:
        return members_at(context, at, environment, group)
    own = next(filter(is_collected, nodes_at(context, at, node_ids=[node])), None)
    if own and is_silent(context, own, at):  # Only its peers show whether it has left.
        placement = place(own.labels, context.config)
        own = members_at(context, at, placement.environment, placement.group).get(node)
    return {node: own} if own else {}


def _was_running(node: Node, at: datetime, context: Context) -> bool:
    """`node` is as it first reported. One that does not say when it was launched has an hour or so to report."""
    return (node.born_at or node.seen_at - context.config.thresholds.stale_after) <= at


def _of_groups(context: Context, before: dict[str, Node], after: dict[str, Node], until: datetime) -> list[FactChange]:
    groups: dict[str, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
    for side, nodes in enumerate((before, after)):
        shared = {id(node.labels): node.labels for node in nodes.values()}
        names = {key: place(labels, context.config).group for key, labels in shared.items()}
        for node in nodes.values():
            groups[names[id(node.labels)]][side].append(node)
    return changed_facts(groups, context.config, readings.excuse(context, groups, until))


def _of_node(context: Context, node_id: str, since: datetime, until: datetime) -> list[FactChange]:
    """From its last word before the span, or its first within it, to its last."""
    last = last_word(context.db, node_id, until)
    if last is None or not is_collected(last):
        return []
    first = last_word(context.db, node_id, since) or node_history(context.db, node_id, end=until)[0].node
    first, last = screened(context, first), screened(context, last)
    excuse = readings.excuse(context, {place(last.labels, context.config).group: ([first], [last])}, until)
    return on_one_node(first, last, context.config, excuse)


def _node_list(ids: Collection[str]) -> NodeList:
    return NodeList(count=len(ids), nodes=sorted(ids)[:MOST_NODES_LISTED])
