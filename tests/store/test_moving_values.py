"""Values that change at each check-in stay out of stored templates, and every reader still gets them."""

from itertools import pairwise
from random import Random

import pytest
from sqlalchemy import func, select

from fleetdiff.facts.motion import Motion
from fleetdiff.facts.split import join, split
from fleetdiff.facts.stencils import with_values
from fleetdiff.model.node import Template
from fleetdiff.model.snapshot import parse_snapshot
from fleetdiff.service import evaluation, ingest
from fleetdiff.service.export import history_lines
from fleetdiff.service.history import changes, origin, timeline
from fleetdiff.store.nodes import tables
from fleetdiff.store.nodes.history import node_history, turning_points
from fleetdiff.store.nodes.reading import get_node, nodes_at
from fleetdiff.store.nodes.recording import record
from fleetdiff.store.nodes.retention import remove_unreferenced, thin_measures
from fleetdiff_collector.delivery.delta import check_in
from tests.support.fleets import evaluated
from tests.support.small_snapshots import START, minute, small_snapshot

LEARNT = 4  # snapshots
KEY = "thermal.package.celsius"


def reading(step, celsius=None, node_id="i-1", **options):
    snapshot = small_snapshot(minute(5 * step), node_id, **options)
    celsius = round(Random(f"{node_id} {step}").uniform(38, 74), 3) if celsius is None else celsius
    snapshot["sections"]["thermal"] = {"package": {"celsius": celsius, "critical": 95}}
    return snapshot


def celsius_of(node):
    return node.templates["thermal"].load()["package"]["celsius"]


def celsius_at(step):
    return celsius_of(split(reading(step)))


def begun(db, start, end):
    """The states that a change began after `start`."""
    states = node_history(db, "i-1", start=start, end=end)
    return [new for old, new in pairwise(states) if old.node.templates != new.node.templates]


def rows(db):
    counted = (tables.templates, tables.template_sets, tables.node_states)
    return [db.scalar(select(func.count()).select_from(table)) for table in counted]


@pytest.fixture
def report(db, clock):
    """Sends snapshots as collectors do: each node's first whole, and then what changed."""
    last = {}

    def send(*snapshots, whole=False):
        for snapshot in snapshots:
            clock.now = max(clock.now, split(snapshot).collected_at) if last else split(snapshot).collected_at
            if whole or (node_id := snapshot["node"]["id"]) not in last:
                submission = ingest.of_snapshot(snapshot, clock.now)
            else:
                submission = ingest.of_checkin(check_in(*last[node_id], snapshot), clock.now)
            (outcome,) = record(db, [submission])
            if outcome.status == "stored":
                last[snapshot["node"]["id"]] = outcome.receipt, snapshot
        return outcome.status

    return send


@pytest.mark.parametrize("whole", [False, True])
def test_once_it_is_learnt_it_writes_no_template_and_no_state(db, report, whole):
    report(*map(reading, range(LEARNT)), whole=whole)
    learnt = rows(db)
    for step in range(LEARNT, 20):
        report(reading(step), whole=whole)
        assert join(get_node(db, "i-1")) == reading(step)
    assert rows(db) == learnt
    assert report(reading(19), whole=True) == "duplicate"


def test_each_past_time_has_its_own_value(db, context, report):
    report(*map(reading, range(20)))
    remove_unreferenced(db)
    assert [celsius_of(*nodes_at(db, minute(5 * step))) for step in range(20)] == list(map(celsius_at, range(20)))
    exported = [split(parse_snapshot(line)) for line in history_lines(context, START, minute(95))]
    assert [celsius_of(node) for node in exported] == [celsius_at(step) for step in (3, 9, 15, 19)]
    (fact,) = changes.between(context, minute(50), minute(80), node="i-1").set_aside
    assert (fact.key, fact.before[0].value, fact.after[0].value) == (KEY, str(celsius_at(10)), str(celsius_at(16)))


def test_a_setting_beside_it_still_begins_a_state(db, report):
    report(*map(reading, range(10)))
    lowered = reading(10)
    lowered["sections"]["thermal"]["package"]["critical"] = 60
    report(lowered)
    assert [state.since for state in begun(db, minute(40), minute(60))] == [minute(50)]
    assert join(get_node(db, "i-1")) == lowered


def test_an_error_in_place_of_the_number_is_a_change_at_once(db, report):
    report(*map(reading, range(10)), reading(10, "no sensor"))
    (state,) = begun(db, minute(40), minute(60))
    assert (state.since, celsius_of(state.node)) == (minute(50), "no sensor")


def test_a_setting_that_two_tools_fight_over_keeps_every_change(db, report):
    report(*(small_snapshot(minute(5 * step), value=str(step % 2)) for step in range(30)))
    assert len(begun(db, START, minute(150))) == 29


@pytest.mark.parametrize("values", [[128, 256, 512, 1024, 4096], [1, 2, 2, 3, 3, 4, 4, 5]], ids=["round", "slowly"])
def test_a_setting_that_a_person_tries_out_keeps_every_change(db, report, values):
    report(*(small_snapshot(minute(5 * step), value=str(value)) for step, value in enumerate(values)))
    assert len(begun(db, START, minute(150))) == 4


def test_history_tells_when_it_stuck(db, context, report):
    report(*map(reading, range(10)), *(reading(step, 127) for step in range(10, 13)))
    newest = turning_points(db, "i-1", "collector")[-1]
    assert (newest.seen_at, celsius_of(newest)) == (minute(50), 127)

    report(*(reading(step, 127) for step in range(13, 37)), reading(37, 50))
    found = begun(db, minute(40), minute(200))
    assert [(state.since, celsius_of(state.node)) for state in found] == [(minute(50), 127), (minute(185), 50)]
    assert origin.of_value(context, "train", KEY, "127").at == minute(50)
    thin_measures(db, hourly_before=minute(200), daily_before=minute(200))
    assert celsius_of(*nodes_at(db, minute(60))) == 127


SETTING = "sysctl.net.core.somaxconn"
EDITS = {"odd": [4001, 3003, 2007, 1013, 137], "round": [2048, 1024, 512, 256, 8192, 16384, 128], "words": "abcdefgh"}


def changed_on_timeline(context):
    moments = timeline.of_node(context, "i-1", START).moments
    return [(moment.at, moment.text.removeprefix("Changed: ")) for moment in moments if moment.kind == "change"]


@pytest.mark.parametrize("edits", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize(("quiet", "thinned"), [(0, False), (8, False), (27, True)])
def test_history_has_each_of_a_settings_successive_edits(db, context, report, edits, quiet, thinned):
    values = ["4096"] * 15 + list(map(str, edits)) + [str(edits[-1])] * quiet
    report(*(reading(step, value=value) for step, value in enumerate(values)))
    if thinned:
        thin_measures(db, hourly_before=minute(999), daily_before=START)
    steps = range(15, 15 + len(edits))
    for step in steps:
        found = origin.of_value(context, "train", SETTING, values[step])
        assert (found.at, found.previous) == (minute(5 * step), values[step - 1])
    assert origin.of_value(context, "train", SETTING, "5") is None
    assert changed_on_timeline(context) == [(minute(5 * step), SETTING) for step in steps]
    for scope in ({"node": "i-1"}, {"environment": "train"}):
        found = changes.between(context, minute(20), **scope)
        assert [fact.key for fact in found.facts] == [SETTING]
        assert [(fact.key, fact.reason) for fact in found.set_aside] == [(KEY, "measure")]


def test_among_too_many_values_origin_finds_the_one_that_stayed(context, report, monkeypatch):
    monkeypatch.setattr("fleetdiff.store.nodes.moves._MOST_VALUES", 1)
    report(*(reading(step, 127 if step >= 10 else None) for step in range(30)))
    found = origin.of_value(context, "train", KEY, "127")
    assert (found.at, found.previous) == (minute(50), str(celsius_at(9)))


def test_a_new_nodes_reading_is_routine_once_it_is_learnt(context, report):
    report(*map(reading, range(LEARNT)))
    assert changes.between(context, START, environment="train").facts == changed_on_timeline(context) == []


@pytest.mark.parametrize("fault", [0, "no sensor"])
def test_a_reading_that_sticks_or_fails_is_a_change(context, report, fault):
    for step in range(22):
        report(reading(step, fault if step >= 16 else None), reading(step, None, "i-2", zone="b"))
    assert [fact.key for fact in changes.between(context, START, environment="train").facts] == [KEY]
    assert changes.between(context, START, group="b").facts == []
    assert changed_on_timeline(context) == [(minute(80), KEY)]


def test_an_error_on_one_node_of_many_is_not_set_aside_with_their_readings(context, report):
    for step in range(6):
        report(*(reading(step, "no sensor" if step == number == 5 else None, f"i-{number}") for number in range(6)))
    assert [fact.key for fact in changes.between(context, START, environment="train").facts] == [KEY]


def test_a_line_that_keeps_changing_does_not_fill_the_timeline(context, report):
    for step in range(30):
        snapshot = reading(step)
        snapshot["sections"]["files"] = {"/etc/motd": {"text": f"Welcome\nup for {step}.5 hours\n"}}
        report(snapshot)
    assert [at for at, _ in changed_on_timeline(context) if at > minute(5 * LEARNT)] == []


def test_a_value_that_sticks_in_one_zone_is_found_as_on_files(db, context, report):
    def everyone(step, stuck):
        return [
            reading(step, stuck if zone == "a" else 45 if stuck else None, f"i-{zone}{number}", zone=zone)
            for zone in "abc"
            for number in range(3)
        ]

    def both_reports(snapshots):
        report(*snapshots)
        on_files = evaluated(snapshots).report
        assert evaluation.without_policy(context, now=on_files.as_of).report == on_files
        return on_files

    for step in range(LEARNT):
        report(*everyone(step, None))
    assert both_reports(everyone(LEARNT, None)).findings == []
    learnt = rows(db)
    (finding,) = both_reports(everyone(LEARNT + 1, 1000)).findings
    assert (finding.groups, finding.facts[0].key, finding.severity) == (["a"], KEY, "warning")
    assert rows(db) == learnt


def test_late_snapshots_keep_their_values(db, report):
    report(*map(reading, [*range(10), 11, 13, 14]))
    assert report(reading(10), whole=True) == report(reading(12, value="2"), whole=True) == "late"
    assert [celsius_of(*nodes_at(db, minute(5 * step))) for step in range(15)] == list(map(celsius_at, range(15)))


def test_a_thinned_sample_never_fills_another_states_stencil(db, report):
    report(*map(reading, range(10)))
    for step in range(10, 20):
        snapshot = reading(step)
        snapshot["sections"]["thermal"]["fan"] = f"at {step} rpm"
        report(snapshot)
    thin_measures(db, hourly_before=minute(200), daily_before=START)
    assert nodes_at(db, minute(95))[0].templates["thermal"].load()["fan"] == "at 13 rpm"


SHAPES = {
    "a float": lambda step: {"a": [0, {"b": step / 7}]},
    "whole degrees": lambda step: {"a": [45, 46, 45, 46, 45, 47][step % 6]},
    "a number as text": lambda step: {"a": str(step)},
    "a word of a line": lambda step: {"a": f'"load" is {step}.5 on ⟦node.id⟧\\'},
    "a line's word": lambda step: {"a": {"text": f"# written at 09:{step:02}\nkeep = ⟦⟧moving.0⟧\n", "size": step}},
    "many": lambda step: {f"a{index}": f"é{step * index}" for index in range(1, 30)},
    "the whole section": lambda step: step,
    "in a large section": lambda step: {"a": step, "b": "x" * 20_000},
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_stencil_holds_still_and_fills_to_the_very_template(shape):
    motion, stencils, before = Motion(), [], {}
    for step in range(30):
        templates = {"own": Template.of("own", shape(step))}
        motion.learn(before, templates, step, minute(step))
        motion, before = Motion(motion.dump()), templates
        stored, values = motion.apart(templates)
        filled = with_values(stored, values)["own"]
        assert (filled, filled.body) == (templates["own"], templates["own"].body)
        stencils.append(stored["own"])
    assert len(set(stencils[-5:])) == 1
