"""Units that are named for their node, and the strays that must not hide among them."""

import pytest

from fleetdiff.facts.split import join, split
from tests.support.fleets import alarms, findings, fleet, ids, only_alarm, put, reason_set_aside, write_file, zone

OWN_UNIT = "units.agent-⟦node.id_end.8⟧.service"


def give(snapshots, name=lambda id: f"agent-{id[-8:]}.service", **properties):
    for each in snapshots:
        unit, units = name(each["node"]["id"]), each["sections"]["units"]
        units[unit] = units["chrony.service"] | {"Id": unit, "FragmentPath": f"/etc/systemd/system/{unit}"} | properties
    return snapshots


def with_agents():
    snapshots = fleet(10)
    return snapshots, give(snapshots[::5])


@pytest.mark.parametrize("part", [slice(-8, None), slice(-6, None), slice(10), slice(2, None)])
def test_nodes_share_a_template_whatever_part_of_their_ids_a_name_holds(part):
    snapshots = give(fleet()[:2], lambda id: f"agent-{id[part]}.service")
    one, other = map(split, snapshots)
    assert one.templates["units"] == other.templates["units"]
    assert join(other)["sections"]["units"].keys() == snapshots[1]["sections"]["units"].keys()


def test_zeros_are_not_taken_for_a_part_of_an_id():
    [snapshot] = fleet()[:1]
    snapshot["node"]["id"] = "i-000000000000a7c3f"
    put([snapshot], "sysctl", "net.core.flow_limit_cpu_bitmap", "00000000,00000000")
    assert b"00000000,00000000" in split(snapshot).templates["sysctl"].body


def test_a_fifth_of_the_nodes_may_have_one():
    assert reason_set_aside(with_agents()[0], OWN_UNIT) == "node_identity"


def test_a_stray_beside_them_is_found_though_it_is_named_alike():
    snapshots, _ = with_agents()
    finding = only_alarm(snapshots[:1] + give(snapshots[1:2], lambda id: "agent-5e11a9c4.service") + snapshots[2:])
    assert "agent-5e11a9c4.service" in finding.title and finding.nodes == ids(snapshots[1:2])


def test_one_that_fails_is_found_under_its_real_name():
    snapshots, holders = with_agents()
    give(holders[:1], ActiveState="failed", SubState="failed", Result="exit-code")
    assert f"agent-{ids(holders[:1])[0][-8:]}.service has failed" in only_alarm(snapshots).title


def test_many_that_fail_are_one_finding():
    snapshots, holders = with_agents()
    give(holders, ActiveState="failed", SubState="failed", Result="exit-code")
    assert only_alarm(snapshots).title.startswith("agent-<node id>.service has failed")


def test_many_that_loop_are_one_finding():
    snapshots, holders = with_agents()
    give(holders, NRestarts="90000", ActiveState="activating", SubState="auto-restart")
    finding = only_alarm(snapshots)
    assert finding.title.startswith("agent-<node id>.service crash-loops") and finding.nodes == ids(holders)


def test_those_who_have_one_are_compared_with_each_other():
    snapshots, holders = with_agents()
    give(holders[:1], Restart="no-such-policy")
    finding = only_alarm(snapshots)
    assert finding.facts[0].key == f"{OWN_UNIT}.Restart" and finding.nodes == ids(holders[:1])


def test_a_zone_that_alone_has_them_differs():
    snapshots = fleet()
    give(zone(snapshots, "b"))
    assert only_alarm(snapshots).title == "us-east-1b has agent-<node id>.service, which others lack"


def test_a_node_that_alone_lacks_its_own_differs():
    snapshots = fleet()
    give(snapshots[1:])
    assert only_alarm(snapshots).nodes == ids(snapshots[:1])


@pytest.mark.parametrize(("nodes_per_zone", "severity"), [(4, "info"), (10, "warning")])
def test_a_lone_one_is_told_and_is_an_alarm_among_many(nodes_per_zone, severity):
    snapshots = fleet(nodes_per_zone)
    give(snapshots[:1])
    assert [(each.severity, each.nodes) for each in findings(snapshots)] == [(severity, ids(snapshots[:1]))]


def test_files_may_be_named_for_their_nodes_too():
    snapshots = fleet(10)
    for each in snapshots[::5]:
        write_file([each], f"/etc/agent/{each['node']['id'][-8:]}.conf", "level = 3\n")
    assert alarms(snapshots) == []


def test_random_names_are_one_finding_and_a_cluster_called_service_is_not_their_suffix():
    snapshots = fleet(10)
    for each in snapshots:
        each["labels"]["cluster"] = each["labels"]["cluster"].replace("train", "service-001")
    give(snapshots[::5], lambda id: f"miner-{id[:6:-1]}.service")
    assert [each.title for each in findings(snapshots) if "miner" in each.title] == [
        "6 of 30 nodes in all zones have miner-<id>.service, which others lack"
    ]


def small_pools():
    return [each for letter in "abcdefgh" for each in fleet(1, pool=f"pool{letter}")]


@pytest.mark.parametrize("lacking", [8, 9])
def test_most_of_a_zone_that_lack_their_own_differ(lacking):
    snapshots = fleet(10)
    give(zone(snapshots, "ac") + zone(snapshots, "b")[lacking:])
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b")[:lacking])


@pytest.mark.parametrize("lacking", [1, 3, 7, 8])
def test_those_who_lack_their_own_differ_where_pools_have_one_node_in_a_zone(lacking):
    snapshots = small_pools()
    give(zone(snapshots, "ac") + zone(snapshots, "b")[lacking:])
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b")[:lacking])


@pytest.mark.parametrize("step", [2, 5])
def test_some_nodes_of_small_pools_may_have_one(step):
    snapshots = small_pools()
    give(snapshots[::step])
    assert alarms(snapshots) == []


def test_a_pool_in_which_few_have_one_is_not_held_to_those_in_which_all_do():
    snapshots, _ = with_agents()
    assert alarms(snapshots + give(small_pools())) == []
