"""Values that do not hold still. A fault among them is told once, of the nodes that have it."""

import pytest

from fleetdiff.config.model import DEFAULT_CONFIG
from fleetdiff.engine.evaluation import evaluate
from fleetdiff.facts.split import split
from tests.support.weeks import SOMAXCONN, Week, at, churning, told, with_temperatures

pytestmark = pytest.mark.slow


def only_entry(result, time):
    [message] = result.messages
    [entry] = message.new
    assert message.at == time
    assert entry.finding.groups == ["shop-b/eu-west-1b"]
    return entry


@pytest.mark.parametrize("config", [{}, {"measures": ["thermal.temp"]}])
@pytest.mark.parametrize("reads", [0, "read error"])
def test_a_stuck_reading_is_told_once_of_its_own_zone(reads, config):
    result = with_temperatures(reads, since=at(0, 2)).run(0.3, **config)
    if config and reads == 0:
        assert result.messages == []  # The config says that any number will do.
        return
    assert "go on moving" in only_entry(result, at(0, 3)).note
    [change] = result.changes
    assert (change.after, change.began_in, change.began_at) == (str(reads), "shop-b/eu-west-1b", at(0, 2))


@pytest.mark.parametrize("reads", [0, "read error"])
def test_one_that_was_stuck_from_the_start_is_drift_and_fresh_readings_are_no_change(reads):
    result = with_temperatures(reads, since=at(0)).run(0.3)
    only_entry(result, at(0))
    assert result.changes == []


@pytest.mark.parametrize("reads", [0, "read error"])
def test_a_reading_may_fail_for_a_moment(reads):
    assert with_temperatures(reads, since=at(0, 2), until=at(0, 3)).run(0.3).messages == []


def test_ids_that_replace_a_shared_number_are_a_change():
    week = Week(nodes_per_zone=4, churn=0).edit(at(0), "abc", "broker", "id", 0)
    for number, node in enumerate(week.zone("ac") + week.zone("b")):
        week.edit(at(0, 2 if number < 8 else 2.5), lambda node=node: [node], "broker", "id", 1013 + 37 * number)
    result = week.run(0.2)
    assert result.messages == []
    assert [change.before for change in result.changes] == ["0"]


def test_a_setting_that_gets_one_wrong_value_after_another_is_told_once():
    result = churning(Week(churn=0), "b", at(0, 1), 12).run(0.3)
    assert "changed again" in only_entry(result, at(0, 2)).note
    assert [change.began_at for change in result.changes] == [at(0, 1)]


def test_a_zone_that_stands_still_while_the_others_move_on_is_the_one_named():
    only_entry(churning(Week(churn=0), "ac", at(0, 1), 12).run(0.3), at(0, 2))


def test_a_zone_may_follow_each_value_a_little_later():
    week = churning(churning(Week(churn=0), "ac", at(0, 1), 8), "b", at(0, 1.5), 8)
    assert week.run(0.3).messages == []


def test_a_value_may_be_corrected_on_its_way():
    week = churning(Week(churn=0), "b", at(0, 1), 2).edit(at(0, 2), "ac", *SOMAXCONN, "148")
    assert week.run(0.2).messages == []


def test_a_try_that_was_taken_back_does_not_shorten_the_next_ones_time():
    week = Week(churn=0).edit(at(0, 1), "b", *SOMAXCONN, "128").edit(at(0, 1.5), "b", *SOMAXCONN, "4096")
    assert [time for time, _ in told(week.edit(at(0, 2), "b", *SOMAXCONN, "256").run(0.2))] == [at(0, 3)]


def test_once_it_has_settled_a_further_value_is_news():
    week = churning(Week(churn=0), "b", at(0, 1), 4).edit(at(0, 5), "b", *SOMAXCONN, "64")
    messages = week.run(0.3).messages
    assert [(each.at, each.new[0].news) for each in messages] == [(at(0, 2), "new"), (at(0, 6), "changed")]


def test_an_edit_by_hand_does_not_get_the_patience_of_the_upgrade_before_it():
    week = churning(Week(churn=0), "b", at(0, 1), 2).edit(at(0, 1), "b", "packages", "openssl", ["3.0.16-1"])
    [(time, [title])] = told(week.run(0.2))
    assert time == at(0, 2.5) and "148" in title


def test_each_node_may_churn_in_its_own_way():
    week = Week(churn=0)
    for number, node in enumerate(week.zone("b")):
        churning(week, lambda node=node: [node], at(0, 1), 12, first=131 + 1000 * number)
    only_entry(week.run(0.3), at(0, 2))


@pytest.mark.parametrize("zones", ["b", "bc"])
def test_fresh_readings_leave_the_fingerprint_as_it_is_and_another_fault_does_not(zones):
    def fingerprints(reads):
        seen = set()
        for now, snapshots in with_temperatures(reads, since=at(0), zones=zones).half_hours(0.1):
            [finding] = evaluate(map(split, snapshots), now=now, config=DEFAULT_CONFIG).report.findings
            assert finding.groups == [f"shop-{zone}/eu-west-1{zone}" for zone in zones]
            seen.add(finding.fingerprint)
        return seen

    [one], [other] = fingerprints("read error"), fingerprints("no sensor")
    assert one != other
