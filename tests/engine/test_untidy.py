"""An untidy fleet gets the right report, for work that follows its distinct configurations, counted in calls."""

from collections import Counter
from functools import cache

import pytest

from fleetdiff.demo.fleet import NOW
from fleetdiff.engine.causes import chains
from fleetdiff.engine.evaluation import evaluate
from fleetdiff.engine.expected import judge
from fleetdiff.engine.sample import Sample
from fleetdiff.facts import extract
from fleetdiff.facts.lookup import marked_value
from fleetdiff.facts.split import split
from fleetdiff.sections import bootstrap
from tests.support.fleets import (
    add_user_data,
    alarms,
    digest,
    edit_user_data,
    evaluated,
    fleet,
    ids,
    only_alarm,
    put,
    reason_set_aside,
    zone,
)
from tests.support.untidy import TRAITS, UntidyFleet


@pytest.fixture
def calls(monkeypatch):
    """`calls(module, name)` gives a list that gets the arguments of each call."""

    def counted(module, name):
        function, seen = getattr(module, name), []
        monkeypatch.setattr(module, name, lambda *given, **named: seen.append(given) or function(*given, **named))
        return seen

    return counted


@cache
def untidy():
    simulated = UntidyFleet(200, traits=TRAITS.keys() - {"long-script"})
    return [split(each) for each in simulated.snapshots(range(len(simulated)), NOW)]


def with_tags(snapshots):
    add_user_data(snapshots, lambda each: f'TAG="{digest(each["node"]["id"])[:11]}a"\nregister --tag "$TAG"')
    return snapshots


def tag_of(snapshot):
    return f"{digest(snapshot['node']['id'])[:11]}a"


def test_the_report_shows_the_incident_and_no_other_alarm():
    found = [each for each in evaluate(untidy(), now=NOW).report.findings if each.is_alarm()]
    assert [(each.environment, each.kind) for each in found] == [
        ("train", kind) for kind in ("masked", "drift", "hazard")
    ]


def test_a_second_evaluation_parses_nothing(calls):
    evaluate(untidy(), now=NOW)
    entries, scripts = calls(extract, "_facts"), calls(bootstrap, "user_data_facts")
    evaluate(untidy(), now=NOW)
    assert entries == scripts == []


def test_an_entry_is_parsed_once_however_many_templates_hold_it(calls):
    snapshots = fleet()
    put(snapshots, "files", "/etc/shared.conf", {"text": "parsed = once"})
    put(snapshots, "files", "/etc/own.conf", lambda each: {"text": f"id = {tag_of(each)}"})
    parsed = calls(extract, "_facts")
    evaluated(snapshots)
    paths = Counter(path for section, entry in parsed if section == "files" for path in entry)
    assert (paths["/etc/shared.conf"], paths["/etc/own.conf"]) == (1, len(snapshots))


def test_the_status_is_read_without_the_script(calls):
    add_user_data(snapshots := fleet()[:1], "never parsed before")
    parsed = calls(bootstrap, "user_data_facts")
    assert marked_value(split(snapshots[0]), "bootstrap.status") == "ok" and parsed == []


def test_a_variable_of_each_nodes_own_costs_neither_a_parse_nor_the_judging_of_the_others(calls):
    snapshots = with_tags(fleet(20))
    parsed, judged = calls(bootstrap, "user_data_facts"), calls(judge, "_ruling")
    assert reason_set_aside(snapshots, "bootstrap.var.TAG") == "own_value"
    assert len(parsed) < 15
    node_by_node = {case.key.text for case, column, *_ in judged if case.key.is_user_data and len(column) > 3}
    assert node_by_node == {"bootstrap.var.TAG", "bootstrap.flag.register.tag"}


@pytest.mark.parametrize("tag", ['{}"', '{}"\nreboot\n: "', "{} --force", "$({})", "", "none"])
def test_an_own_value_that_changes_the_meaning_is_found(tag):
    snapshots = with_tags(fleet(8))
    edit_user_data(odd := snapshots[-1:], tag_of(odd[0]), tag.format(tag_of(odd[0])))
    assert only_alarm(snapshots).nodes == ids(odd)


@pytest.mark.parametrize(("old", "new"), [("artifacts.example.com/kube", "evil.example.com/kube"), ("=110", "=58")])
def test_another_change_on_one_of_those_nodes_is_found(old, new):
    snapshots = with_tags(fleet(8))
    edit_user_data(odd := snapshots[-1:], old, new)
    assert only_alarm(snapshots).nodes == ids(odd)


def in_pools(count):
    snapshots = fleet(2 * count)
    for name in "abc":
        for index, each in enumerate(zone(snapshots, name)):
            each["labels"]["pool"] = f"team{'abcdefgh'[index // 2]}"
    return snapshots


def test_what_follows_the_zone_in_every_pool_is_judged_once(calls):
    judged = calls(judge, "_ruling")
    assert alarms(in_pools(6)) == []
    assert sum(case.key.text == "bootstrap.var.ENDPOINT" for case, *_ in judged) == 1


def test_the_other_pools_do_not_excuse_one_that_has_another_zones_value():
    snapshots = in_pools(6)
    odd = [each for each in zone(snapshots, "c") if each["labels"]["pool"] == "teamf"]
    edit_user_data(odd, "relay.us-east-1c", "relay.us-east-1a")
    assert only_alarm(snapshots).nodes == ids(odd)


def test_three_times_the_lines_that_differ_are_not_traced_three_times_as_far(calls):
    def tries(lines):
        snapshots, tried = fleet(), calls(chains, "mechanism")
        add_user_data(zone(snapshots, "b"), "\n".join(f"tool{line:x}z --level" for line in range(4096, 4096 + lines)))
        assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))
        return len(tried)

    assert tries(450) < 1.5 * tries(150)


def test_the_sample_differs_in_just_the_keys_whose_facts_do():
    sample = Sample({index: node.residue for index, node in enumerate(untidy()[:9])})
    keys = set().union(*sample.facts.values())
    assert sample.differing().keys() == {
        key for key in keys if len({each.get(key) for each in sample.facts.values()}) > 1
    }
