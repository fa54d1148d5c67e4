import random
from datetime import UTC, datetime, timedelta

import pytest

from fleetdiff_web.charts.plots import MOST_MARKS, Event, Point, scatter, time_series
from fleetdiff_web.charts.scales import from_zero, over_time

START = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("highest", "labels"),
    [(68_440, ["0", "20k", "40k", "60k", "80k"]), (0, ["0", "0.5", "1"]), (2e6, ["0", "500k", "1M", "1.5M", "2M"])],
)
def test_an_axis_has_round_ticks_that_cover_the_data(highest, labels):
    assert [label for _, label in from_zero(highest).ticks] == labels


@pytest.mark.parametrize("span", [timedelta(0), timedelta(minutes=7), timedelta(days=1), timedelta(days=4000)])
def test_a_time_axis_has_a_few_ticks_whatever_its_span(span):
    assert 1 <= len(over_time(START, START + span).ticks) <= 8


def test_a_large_scatter_plot_is_bounded_and_keeps_a_lone_outlier():
    luck = random.Random(0)
    cloud = [Point(luck.uniform(0, 30), luck.uniform(0, 50_000), f"n{n}") for n in range(20_000)]
    chart = scatter("", {"a": [*cloud, Point(1, 100_000, "lone")], "b": [Point(5, 0, "b")]}, x_label="", least_y=1)
    crowded, small = chart.traces
    assert len(crowded.marks) + len(small.marks) <= MOST_MARKS
    assert sum(mark.y == 0 for mark in crowded.marks) == 1
    assert [mark.y for mark in small.marks] == [100]


def test_groups_that_lie_on_each_other_are_both_seen():
    line = [Point(n, n, f"n{n}") for n in range(1000)]
    one, other = (set(trace.marks) for trace in scatter("", {"a": line, "b": line}, x_label="", least_y=1).traces)
    assert not one & other
    assert min(len(one), len(other)) > len(one | other) / 3


def test_harmless_values_stay_near_the_floor():
    chart = scatter("", {"a": [Point(1, 50, "n")]}, x_label="", least_y=1000)
    assert chart.traces[0].marks[0].y == 95


def test_thinning_a_series_keeps_its_one_spike():
    samples = [(START + timedelta(minutes=n), 10.0 if n == 7001 else 0.0) for n in range(20_000)]
    events = [Event(START - timedelta(days=1), "reboot", "before"), Event(samples[5][0], "deploy", "within")]
    chart = time_series("", {"a": samples}, START, samples[-1][0], events=events)
    heights = [vertex.split(",")[1] for vertex in chart.traces[0].path.split()]
    assert len(heights) < 500
    assert heights.count("0") == 1
    assert [event.label for event in chart.events] == ["within"]
