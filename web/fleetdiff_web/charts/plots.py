"""Scatter plots and time series, whose size is bounded however many points they are given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from fleetdiff_web.charts.scales import Axis, from_zero, over_time

MOST_MARKS = 600
MOST_SEPARATE_MARKS = 150
MOST_VERTICES = 2400
MOST_EVENTS = 60
FEW_SAMPLES = 12
CELLS = (0.9, 1.3, 2, 3, 5)  # widths to try, in percent

Series = Sequence[tuple[datetime, float]]


class Point(NamedTuple):
    x: float
    y: float
    node_id: str = ""


class Mark(NamedTuple):
    x: float
    y: float  # from the top, as in SVG
    point: Point | None = None  # the node that it leads to
    others: int = 0  # further nodes under the same mark
    at: datetime | None = None  # on a line, the time of the sample


class Event(NamedTuple):
    at: datetime
    kind: Literal["reboot", "deploy"]
    label: str


@dataclass(frozen=True, slots=True)
class Trace:
    name: str
    marks: Sequence[Mark]
    path: str = ""


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    traces: Sequence[Trace]
    x_label: str = ""
    note: str = ""
    events: Sequence[Event] = ()
    link: Callable[[str, datetime], str] | None = None  # where a sample of a line leads, by the line's name


def scatter(title: str, points: Mapping[str, Sequence[Point]], *, x_label: str, least_y: float) -> Chart:
    """A mark for each point. In a large fleet, points that would overlap share a mark."""
    every = [point for own in points.values() for point in own]
    x = from_zero(max((point.x for point in every), default=0), intervals=7)
    y = from_zero(max((point.y for point in every), default=0), intervals=5, least=least_y)
    marks = {name: [Mark(x.at(p.x), round(100 - y.at(p.y), 1), p) for p in own] for name, own in points.items()}
    note = ""
    if len(every) > MOST_SEPARATE_MARKS:
        note, whole = "Nodes that would overlap share a mark, which leads to the highest of them.", marks
        for cell in CELLS:
            marks = _one_in_each_cell(whole, cell)
            if sum(map(len, marks.values())) <= MOST_MARKS:
                break
    return Chart(title, x, y, [Trace(name, own) for name, own in marks.items()], x_label, note)


def _one_in_each_cell(marks: Mapping[str, Sequence[Mark]], cell: float) -> dict[str, list[Mark]]:
    """Crowded traces take turns in the cells that they share, so that none paints over another."""
    # Plots are about three times as wide as they are tall.
    cells: dict[str, dict[tuple[int, int], list[Mark]]] = {name: {} for name in marks}
    for name, own in marks.items():
        for mark in own:
            cells[name].setdefault((int(mark.x / cell), int(mark.y / cell / 3)), []).append(mark)
    crowded = [name for name, own in cells.items() if len(own) > FEW_SAMPLES]

    def has_turn(name: str, place: tuple[int, int]) -> bool:
        rivals = [rival for rival in crowded if place in cells[rival]]
        return name not in crowded or rivals[sum(place) % len(rivals)] == name

    def highest(together: list[Mark]) -> Mark:
        return max(together, key=lambda mark: mark.point.y if mark.point else 0)._replace(others=len(together) - 1)

    return {name: [highest(each) for at, each in own.items() if has_turn(name, at)] for name, own in cells.items()}


def time_series(
    title: str,
    series: Mapping[str, Series],
    start: datetime,
    end: datetime,
    *,
    events: Iterable[Event] = (),
    least_y: float = 1,
    intervals: int = 5,
) -> Chart:
    """A line for each series. Thinning keeps each stretch's lowest and highest sample, so no spike is lost."""
    x = over_time(start, end)
    y = from_zero(max((value for own in series.values() for _, value in own), default=0), intervals, least_y)
    stretches = max(8, min(200, MOST_VERTICES // (2 * max(1, len(series)))))
    traces = []
    for index, (name, own) in enumerate(series.items()):
        samples = [Mark(x.at(time.timestamp()), round(100 - y.at(value), 1), at=time) for time, value in own]
        vertices = _peaks(samples, stretches)
        path = "M" + " ".join(f"{vertex.x:g},{vertex.y:g}" for vertex in vertices) if vertices else ""
        if len(vertices) > FEW_SAMPLES:
            # A few shapes along each line tell it from the others without colour.
            step = len(vertices) // 4
            vertices = vertices[index * step // len(series) :: step] if len(series) > 1 else []
        traces.append(Trace(name, vertices, path))
    shown = sorted(event for event in events if start <= event.at <= end)[-MOST_EVENTS:]
    return Chart(title, x, y, traces, events=shown)


def _peaks(vertices: Sequence[Mark], stretches: int) -> list[Mark]:
    by_stretch: dict[int, list[Mark]] = {}
    for vertex in vertices:
        by_stretch.setdefault(int(vertex.x * stretches / 100), []).append(vertex)
    kept = []
    for own in by_stretch.values():
        places = range(len(own))
        extremes = {min(places, key=lambda place: own[place].y), max(places, key=lambda place: own[place].y)}
        kept += [own[place] for place in sorted(extremes)]
    return kept
