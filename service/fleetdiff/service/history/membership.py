"""Which nodes an environment had at a past time, each in its last known state.

Silence alone takes no node away. One has left when it announced its shutdown, or when it never reported again and
was listed as terminated, had a new node take its place, or was retired while others went on reporting.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter

from fleetdiff.engine.grouping import place
from fleetdiff.engine.roster import rosters
from fleetdiff.model.node import Node, Placement
from fleetdiff.service.context import Context
from fleetdiff.service.scope import is_collected, within
from fleetdiff.service.screening import nodes_at
from fleetdiff.store.nodes.history import arrivals, last_heard, reporting_span


def members_at(context: Context, at: datetime, environment: str, group: str | None = None) -> dict[str, Node]:
    reported = reporting_span(context.db, at, labels=within(context, environment))
    if reported is None:
        return {}
    # Where nothing was heard from any node, nothing was learned about any: time stands at the last check-in.
    _, newest = reported
    thresholds = context.config.thresholds
    heard = last_heard(context.db, newest - thresholds.retire_after)
    found = nodes_at(context, at, labels=within(context, environment, group), node_ids=heard)
    members = {node.id: node for node in found if is_collected(node)}
    unheard = {id for id in members if heard[id] < newest - thresholds.stale_after}
    # The roster leaves out those that a source lists as terminated.
    of_unheard = rosters([node for node in found if node.id in unheard], newest, context.config, None)
    silent = [node for roster in of_unheard.values() for node in roster.stale if node.id in unheard]
    remaining = {node.id for node in silent} - set(_replaced(context, silent, members, at))
    return {id: node for id, node in members.items() if id not in unheard or id in remaining}


def is_silent(context: Context, node: Node, at: datetime) -> bool:
    return node.seen_at < at - context.config.thresholds.stale_after


def _replaced(context: Context, silent: Sequence[Node], members: dict[str, Node], at: datetime) -> Iterator[str]:
    """A new node takes the place of one of its group and pool that fell silent, before or soon after its launch."""
    if not silent:
        return
    overlap = context.config.thresholds.stale_after
    arrived = arrivals(context.db, min(node.seen_at for node in silent) - overlap, at)
    newcomers = _by_placement(context, (state.node for state in arrived if state.node.id in members))
    for placement, nodes in _by_placement(context, silent).items():
        launches = iter(sorted(_launch(node) for node in newcomers[placement]))
        for node in sorted(nodes, key=attrgetter("seen_at", "id")):
            if any(launch > max(node.seen_at - overlap, _launch(node)) for launch in launches):
                yield node.id


def _launch(node: Node) -> datetime:
    return node.born_at or node.seen_at


def _by_placement(context: Context, nodes: Iterable[Node]) -> dict[Placement, list[Node]]:
    found = defaultdict(list)
    for node in nodes:
        found[place(node.labels, context.config)].append(node)
    return found
