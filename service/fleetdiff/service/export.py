"""The nodes' newest snapshots or their past ones, put back together from what is stored."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain, islice

import orjson

from fleetdiff.facts.past import past_line
from fleetdiff.facts.split import join
from fleetdiff.model.errors import InputError, NotFound
from fleetdiff.model.times import duration
from fleetdiff.service import scope
from fleetdiff.service.context import Context
from fleetdiff.service.naming import nodes_named
from fleetdiff.store.nodes import reading as nodes
from fleetdiff.store.nodes.replay import any_state, replay

USUAL_STEP = timedelta(minutes=30)
_SHORTEST_STEP, _LONGEST_STEP = timedelta(minutes=1), timedelta(days=30)


def export_lines(
    context: Context, environment: str | None = None, within: timedelta | None = None, names: Sequence[str] = ()
) -> Iterator[bytes]:
    """JSON lines, by node id. A name gives every node that it fits. An unknown environment is refused at once."""
    wanted = scope.within(context, environment)
    if environment is not None and not any(map(wanted, nodes.label_sets(context.db))):
        raise NotFound(f"no node is in the environment {environment[:200]!r}")
    seen_since = None if within is None else context.now() - min(within, timedelta(days=36500))
    labels = None if environment is None else wanted
    found = nodes.iter_nodes(context.db, seen_since=seen_since, labels=labels, node_ids=_ids(context, names))
    return _begun(orjson.dumps(join(node), option=orjson.OPT_APPEND_NEWLINE) for node in found)


def history_lines(
    context: Context,
    since: datetime,
    until: datetime | None = None,
    every: timedelta | None = None,
    environment: str | None = None,
    names: Sequence[str] = (),
) -> Iterator[bytes]:
    """JSON lines in time order: for each step, a snapshot of each node that reported in it. Errors come at once."""
    start, end = scope.span(context, since, until)
    every = USUAL_STEP if every is None else every
    if not _SHORTEST_STEP <= every <= _LONGEST_STEP:
        raise InputError(f"every must be from {duration(_SHORTEST_STEP)} to {duration(_LONGEST_STEP)}")
    labels = None if environment is None else scope.within(context, environment)
    if labels and not any_state(context.db, labels):
        raise NotFound(f"history has no node in the environment {environment!r:.200}")
    return _begun(map(past_line, replay(context.db, start, end, every, labels=labels, node_ids=_ids(context, names))))


def _begun(lines: Iterator[bytes]) -> Iterator[bytes]:
    """With the first line read already, so that an outage is an error now, and not a reply that breaks off."""
    return chain(list(islice(lines, 1)), lines)


def _ids(context: Context, names: Sequence[str]) -> list[str] | None:
    return [node.id for own in nodes_named(context, names).values() for node in own] if names else None
