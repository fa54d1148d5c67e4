"""Values that do not hold still: a probe's readings, and a setting that is given one value after another."""

from collections.abc import Iterable, Iterator
from itertools import islice

from fleetdiff.engine.changes.memory import Arrival, Trace
from fleetdiff.engine.difference import Side
from fleetdiff.engine.expected.case import OWN
from fleetdiff.engine.expected.numbers import ANY
from fleetdiff.model.node import Node
from fleetdiff.sections.numbers import measure_in, numbers_in


def may_be_readings(side: Side, values: Iterable[str | None]) -> bool:
    """Numbers that the engine takes as alike, though they differ."""
    return (side.alike or "").startswith((OWN, ANY)) and all(map(_is_a_number, values))


def were_readings(earlier: Iterable[Iterator[str | None]]) -> bool:
    """Nodes that are each given an id of their own had one value before, or none."""
    return len({value for values in earlier for value in islice(filter(_is_a_number, values), 2)}) > 1


def forerunner(left: Iterable[Trace], arrival: Arrival, holders: Iterable[Node]) -> Trace | None:
    """Of the values that were just left, the one that these nodes had. History keeps no state for each of many."""
    by_node = {id: trace for trace in left if trace.arrival.is_an_edit_like(arrival) for id in trace.holders}
    return next((by_node[node.id] for node in holders if node.id in by_node), None)


def _is_a_number(value: str | None) -> bool:
    return value is not None and (measure_in(value) is not None or bool(numbers_in(value)))
