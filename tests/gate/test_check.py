from datetime import timedelta

import pytest

from fleetdiff.demo.fleet import NOW
from fleetdiff.demo.setup import CLEAN_IMAGE, NEXT_IMAGE
from fleetdiff.gate.scope import UnknownScope
from tests.support.gate import A, B, C, alarms, changed, checked, checked_nodes, fleet_of, nodes_of, without


def test_verdicts_follow_the_findings_and_fail_on():
    assert checked("clean").verdict == "pass"
    assert checked("kubelet-flag").verdict == "fail"
    assert checked("kubelet-flag", fail_on="critical").verdict == "pass"
    assert checked(fleet_of("rollout", 8), fail_on="info").verdict == "fail"


def test_a_scope_has_only_its_own_findings():
    assert checked("kubelet-flag", zone=A.name).verdict == "pass"
    for scope in ({"zone": C.name}, {"zone": C.labels["zone_id"]}, {"cluster": C.cluster}, {"pool": "gpu"}):
        assert checked("kubelet-flag", **scope).verdict == "fail"
    assert {finding.kind for finding in alarms(checked("incident", zone=B.name))} == {"masked", "drift"}


def test_a_pool_is_not_failed_by_another():
    fleet = [*fleet_of("kubelet-flag"), *fleet_of("clean", pool="batch")]
    assert [checked(fleet, pool=pool).verdict for pool in ("gpu", "batch")] == ["fail", "pass"]


def test_of_two_zones_that_disagree_neither_passes():
    fleet = fleet_of("kubelet-flag", zones=2)
    assert [checked(fleet, zone=zone.name).verdict for zone in (A, B)] == ["fail", "fail"]


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"environment": "trian"}, "no environment 'trian'; the known ones are: train"),
        ({"zone": "us-east-1x"}, "the known ones are: us-east-1a, us-east-1b, us-east-1c"),
        ({"cluster": A.cluster, "zone": B.name}, "in train, train-use1a; the known ones are: us-east-1a$"),
        ({"pool": "cpu"}, "the known ones are: gpu"),
    ],
)
def test_an_unknown_scope_lists_the_known_ones(scope, message):
    with pytest.raises(UnknownScope, match=message):
        checked("clean", **scope)


@pytest.mark.parametrize("silence", [timedelta(hours=2), timedelta(days=300)])
@pytest.mark.parametrize("scenario", ["clean", "incident"])
def test_no_fresh_nodes_is_too_little_data(scenario, silence):
    assert checked(scenario, now=NOW + silence).verdict == "unknown"


def test_a_silent_zone_passes_neither_itself_nor_the_environment():
    fleet = fleet_of("clean")
    nodes = nodes_of([node for node in fleet if node.zone != C])
    nodes += nodes_of([node for node in fleet if node.zone == C], NOW - timedelta(hours=3))
    assert checked_nodes(nodes, zone=C.name).verdict == "unknown"
    assert checked_nodes(nodes, fail_on="critical").verdict == "unknown"
    assert checked_nodes(nodes, zone=A.name).verdict == "pass"


def test_since_counts_only_what_is_new_or_has_other_values():
    before, since = NOW - timedelta(hours=3), (NOW - timedelta(hours=2)).isoformat()
    old = nodes_of(changed(fleet_of("clean"), [C], sysctls={"vm.swappiness": "1"}), before)
    same = checked_nodes(
        [*old, *nodes_of(changed(fleet_of("clean"), [C], sysctls={"vm.swappiness": "1"}))], since=since
    )
    assert (same.verdict, len(same.existing)) == ("pass", 1)
    other = checked_nodes(
        [*old, *nodes_of(changed(fleet_of("clean"), [C], sysctls={"vm.swappiness": "2"}))], since=since
    )
    assert (other.verdict, other.existing) == ("fail", [])


def test_since_counts_an_odd_nodes_value_that_has_spread_through_its_zone():
    fleet = fleet_of("clean", 6)
    next(node for node in fleet if node.zone == C).sysctls = {"vm.swappiness": "1"}
    old = nodes_of(fleet, NOW - timedelta(hours=3))
    assert checked_nodes([*old, *nodes_of(fleet)], since="2h").verdict == "pass"
    assert (
        checked_nodes([*old, *nodes_of(changed(fleet, [C], sysctls={"vm.swappiness": "1"}))], since="2h").verdict
        == "fail"
    )


def test_a_zone_whose_units_cannot_be_read_does_not_pass():
    nodes = without("units", fleet_of("clean"), [C])
    assert checked_nodes(nodes, zone=C.name).too_little_data == f"units could not be read on any node in {C.group}"
    assert checked_nodes(nodes, zone=A.name).verdict == "pass"


def test_since_does_not_pass_before_any_node_has_reported_again():
    nodes = nodes_of(fleet_of("clean"), NOW - timedelta(minutes=10))
    result = checked_nodes(nodes, since=(NOW - timedelta(minutes=5)).isoformat())
    assert result.verdict == "unknown" and "has reported since" in result.too_little_data


def test_a_rollout_under_way_passes_but_has_not_converged():
    fleet = fleet_of("rollout", 8)
    assert checked(fleet).verdict == "pass"
    result = checked(fleet, converged=True)
    assert result.verdict == "unknown" and "image.ami_name" in result.waiting_for[0]


def test_an_expectation_holds_the_check_until_every_node_meets_it():
    result = checked("clean", expect={"image.ami_name": NEXT_IMAGE.name})
    assert (result.verdict, result.waiting_for) == (
        "unknown",
        [f"0 of 12 nodes have image.ami_name = {NEXT_IMAGE.name}"],
    )
    assert checked("clean", expect={"image.ami_name": CLEAN_IMAGE.name, "kernel.release": "6.1.*"}).verdict == "pass"
