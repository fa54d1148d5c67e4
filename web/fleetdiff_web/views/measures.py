"""The charts of an environment and of a node."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from heapq import nsmallest
from itertools import chain

from fleetdiff.engine.comparison import Comparison
from fleetdiff.facts.measures import reading
from fleetdiff.model.finding import Finding
from fleetdiff.model.history import Timeline
from fleetdiff.model.node import Node
from fleetdiff.model.words import number, short_names
from fleetdiff.sections.cgroups import DYING
from fleetdiff_web.charts.plots import Chart, Event, Point, scatter, time_series
from fleetdiff_web.views.memo import remembered
from fleetdiff_web.views.symptoms import symptoms_in

HARMLESS_DYING = 1000  # the axis reaches this far, so that a healthy few hundred look small
LEAST_BY_UNIT = {"cgroups": HARMLESS_DYING, "cores": 1}
NO_READING = "no reading"  # of a measure that nodes keep only at times
MOST_TRACES = 30
MOST_EXTREMES = 10
UPTIME_UNITS = ((2 * 86400, 86400, "days"), (2 * 3600, 3600, "hours"), (-1, 60, "minutes"))  # each after its least


@remembered
def measured(comparison: Comparison) -> Counter[str]:
    """How many nodes keep each measure."""
    counts: Counter[str] = Counter()
    for nodes in comparison.groups.values():
        for node in nodes:
            counts.update(node.measures.keys())
    return counts


def measure_names(comparison: Comparison) -> list[str]:
    """Those to choose from: every symptom, and the commonest of the rest."""
    return sorted({name for name, _ in measured(comparison).most_common(100)} | symptoms_in(comparison).measures.keys())


@remembered
def readings(comparison: Comparison, measure: str) -> dict[str, list[tuple[Node, float]]]:
    """By group, the highest first."""
    return {
        group: sorted(
            ((node, number) for node in nodes if (number := reading(node, measure)) is not None),
            key=lambda each: (-each[1], each[0].id),
        )
        for group, nodes in sorted(comparison.groups.items())
    }


def reading_text(node: Node, measure: str) -> str:
    return NO_READING if (value := reading(node, measure)) is None else number(value)


def extremes(comparison: Comparison, measure: str) -> list[tuple[Node, float]]:
    """The nodes to look at first: those on which it is a symptom, and then the highest."""
    having = symptoms_in(comparison).measures.get(measure, ())
    every = chain(*readings(comparison, measure).values())
    return nsmallest(MOST_EXTREMES, every, key=lambda each: (each[0].id not in having, -each[1], each[0].id))


@remembered
def against_uptime(comparison: Comparison, measure: str) -> Chart | None:
    names = short_names(comparison.groups)
    points = {
        names[group]: [
            Point(uptime, number, node.id) for node, number in own if (uptime := node.uptime_seconds) is not None
        ]
        for group, own in readings(comparison, measure).items()
    }
    longest = max((point.x for own in points.values() for point in own), default=None)
    if longest is None:
        return None
    if len(points) > MOST_TRACES:
        ranked = sorted(points, key=lambda name: -max((point.y for point in points[name]), default=0))
        rest = [point for name in ranked[MOST_TRACES - 1 :] for point in points.pop(name)]
        points["all other groups"] = rest
    size, unit = next((size, unit) for least, size, unit in UPTIME_UNITS if longest > least)
    return scatter(
        f"{'Dying cgroups' if measure == DYING else measure} against uptime",
        {name: [point._replace(x=point.x / size) for point in own] for name, own in points.items()},
        x_label=f"Uptime in {unit}, a mark for each node",
        least_y=HARMLESS_DYING if measure == DYING else 5,
    )


def progress(finding: Finding, comparison: Comparison) -> list[tuple[str, int, int]]:
    """Each group, with how many of its nodes a rollout has reached, and how many it has."""
    if not finding.facts or not finding.facts[0].values:
        return []
    reached, names = finding.facts[0].values[0].by_group, short_names(comparison.groups)
    groups = sorted(comparison.groups.items())[:MOST_TRACES]
    return [(names[group], reached.get(group, 0), len(nodes)) for group, nodes in groups if nodes]


def by_group_over_time(timeline: Timeline, link: Callable[[str, datetime], str]) -> Chart | None:
    """`link` gives the address of a group at a time."""
    drawn = sorted((series for series in timeline.series if series.points), key=lambda series: series.title)
    if not any(len(series.points) > 1 for series in drawn):
        return None
    names = short_names(series.title for series in drawn)
    groups = {short: group for group, short in names.items()}
    chart = time_series(
        "Dying cgroups on each group's worst node",
        {names[series.title]: series.points for series in drawn[:MOST_TRACES]},
        min(series.points[0][0] for series in drawn),
        timeline.until,
        events=_events(timeline),
        least_y=HARMLESS_DYING,
    )
    return replace(chart, link=lambda name, at: link(groups[name], at))


def panels(timeline: Timeline) -> Sequence[Chart]:
    """A chart for each of a node's measures, all on one axis of time and with the same events."""
    drawn = [series for series in timeline.series if series.points]
    if not any(len(series.points) > 1 for series in drawn):
        return []
    start = min(series.points[0][0] for series in drawn)
    return [
        time_series(
            f"{series.title}, in {series.unit}" if series.unit.lower() not in series.title.lower() else series.title,
            {series.title: series.points},
            start,
            timeline.until,
            events=_events(timeline),
            least_y=LEAST_BY_UNIT.get(series.unit, 2),
            intervals=2,
        )
        for series in drawn
    ]


def _events(timeline: Timeline) -> list[Event]:
    return [
        Event(moment.at, "reboot" if moment.kind == "boot" else "deploy", moment.text)
        for moment in timeline.moments
        if moment.kind in ("boot", "deploy")
    ]
