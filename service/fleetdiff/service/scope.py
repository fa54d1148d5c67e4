"""Picking out an environment, a group, a pool, a node and a span of time."""

from datetime import datetime, timedelta

from fleetdiff.engine.grouping import place
from fleetdiff.gate.scope import in_scope
from fleetdiff.model.errors import InputError, NotFound
from fleetdiff.model.node import Node
from fleetdiff.model.scope import Narrowing
from fleetdiff.model.times import parse_time, stamp
from fleetdiff.service.context import Context
from fleetdiff.service.screening import get_node
from fleetdiff.store.nodes.labels import LabelFilter, Labels


def within(context: Context, environment: str | None, group: str | None = None, pool: str | None = None) -> LabelFilter:
    narrowing = Narrowing.model_construct(pool=pool)

    def accepts(labels: Labels) -> bool:
        placement = place(labels, context.config)
        is_there = environment in (None, placement.environment) and group in (None, placement.group)
        return is_there and in_scope(narrowing, labels, placement, context.config)

    return accepts


def is_collected(node: Node) -> bool:
    return node.source == "collector" and node.subject == "node"


def known_node(context: Context, node_id: str) -> Node:
    node = get_node(context, node_id)
    if node is None:
        raise NotFound(f"no node {node_id!r} has reported")
    return node


def span(context: Context, since: datetime | None, until: datetime | None) -> tuple[datetime, datetime]:
    """Up to now, and from thirty days before its end, unless given."""
    end = parse_time(until) if until else context.now()
    start = parse_time(since) if since else end - timedelta(days=30)
    if start > end:
        raise InputError(f"since ({stamp(start)}) is later than until ({stamp(end)})")
    return start, end
