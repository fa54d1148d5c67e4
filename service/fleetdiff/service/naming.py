"""The stored node that a caller means by a name."""

from collections.abc import Iterable
from datetime import datetime

from fleetdiff.facts.names import Directory, the_only, told_apart
from fleetdiff.model.errors import NotFound, Warn
from fleetdiff.model.node import Node
from fleetdiff.service.context import Context
from fleetdiff.service.screening import every_node
from fleetdiff.store.nodes.reading import has_left, known_ids, nodes_at


def nodes_named(context: Context, names: Iterable[str]) -> dict[str, list[Node]]:
    """For each name, all who answer to it, retired or not. Ids alone are found without reading the fleet."""
    wanted = set(names)
    only = wanted if known_ids(context.db, wanted) == wanted else None
    directory = Directory(every_node(context, only))
    return {name: directory.find(name) for name in wanted}


def node_id_of(context: Context, name: str, warn: Warn, at: datetime | None = None) -> str:
    """Addresses are used again, so nodes that were gone, now or `at` that time, yield to one that was not."""
    found = nodes_named(context, [name])[name]
    if not found:
        raise NotFound(f"no node {name!r} has reported")
    present = _present(context, found, at) if found[1:] else found
    node = the_only(present or found, name)
    if others := [each for each in found if each.id != node.id]:
        warn(f"{name!r} is taken to mean {node.id}; at another time it meant {told_apart(others)}")
    return node.id


def _present(context: Context, nodes: list[Node], at: datetime | None) -> list[Node]:
    since = (at or context.now()) - context.config.thresholds.retire_after
    if at is None:
        return [node for node in nodes if node.seen_at >= since and not has_left(context.db, node.id)]
    ids = {node.id for node in nodes_at(context.db, at, seen_since=since, node_ids=[node.id for node in nodes])}
    return [node for node in nodes if node.id in ids]
