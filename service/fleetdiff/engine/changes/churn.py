"""Values that do not hold still: a probe's readings, and a setting that is given one value after another."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile

from fleetdiff.engine.changes.arrivals import mark_of
from fleetdiff.engine.changes.memory import Trace
from fleetdiff.engine.difference import Side
from fleetdiff.engine.expected.case import OWN
from fleetdiff.engine.expected.numbers import ANY
from fleetdiff.sections.numbers import measure_in, numbers_in

Earlier = Iterable[Iterator[str | None]]  # for each of a few nodes, its earlier values, the latest first


def may_be_readings(side: Side, values: Iterable[str | None]) -> bool:
    """Numbers that the engine takes as alike, though they differ."""
    return (side.alike or "").startswith((OWN, ANY)) and all(map(_is_a_number, values))


def were_readings(earlier: Earlier) -> bool:
    """Nodes that are each given an id of their own had one value before, or none."""
    return len({value for values in earlier for value in islice(filter(_is_a_number, values), 2)}) > 1


def forerunner(earlier: Earlier, unsettled: Sequence[Trace], held: Collection[str]) -> Trace | None:
    """The one that these nodes have left, without having what a peer has in between. `held` are the peers' marks."""
    for values in earlier:
        for mark in takewhile(lambda each: each not in held, map(mark_of, values)):
            if trace := next((each for each in unsettled if mark in each.marks), None):
                return trace
    return None


def _is_a_number(value: str | None) -> bool:
    return value is not None and (measure_in(value) is not None or bool(numbers_in(value)))
