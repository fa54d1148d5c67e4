"""Pools with a node or two in each zone: the whole environment shows what scatters, and what is each node's own."""

from random import Random

import pytest

from tests.support.fleets import alarms, fleet, ids, only_alarm, put, write_file, zone

PROBE = ("thermal", "celsius")


def pools(count=8, nodes_per_zone=1, zones=3):
    return [each for number in range(count) for each in fleet(nodes_per_zone, zones, pool=f"pool{chr(97 + number)}")]


def pool_number(snapshot):
    return ord(snapshot["labels"]["pool"][-1]) - 97


def with_readings(snapshots, read=lambda random: round(random.uniform(40, 70), 2)):
    random = Random(1)
    put(snapshots, *PROBE, lambda _: read(random))
    return snapshots


def tag(snapshots, text="AT-{}"):
    def line(snapshot):
        return f"ASSET={text.format(Random(snapshot['node']['id']).randrange(10**5, 10**6))}\n"

    write_file(snapshots, "/etc/asset.env", line)
    return snapshots


@pytest.mark.parametrize("zones", [2, 3])
@pytest.mark.parametrize(
    "read", [lambda random: random.randint(55, 65), lambda random: f"{random.uniform(55, 65):.1f} C"]
)
def test_readings_are_set_aside(read, zones):
    assert alarms(with_readings(pools(zones=zones), read)) == []


@pytest.mark.parametrize("zones", [2, 3])
@pytest.mark.parametrize("text", ["AT-{}", "{}"])
def test_own_tags_are_set_aside(text, zones):
    assert alarms(tag(pools(zones=zones), text)) == []


@pytest.mark.parametrize("wrong", ["None", "https://old.example:8443/AT-{}", "https://cfg.example:8080/AT-{}"])
def test_what_stands_around_a_tag_is_compared(wrong):
    snapshots = tag(pools(), "https://cfg.example:8443/AT-{}")
    tag(snapshots[4:5], wrong)
    assert only_alarm(snapshots).nodes == ids(snapshots[4:5])


def test_a_zone_that_shares_one_tag_differs():
    snapshots = tag(pools())
    tag(zone(snapshots, "b"), "AT-123456")
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))


@pytest.mark.parametrize("text", ["{}", "team-{}", "https://cfg.example/{}/agent.tgz"])
@pytest.mark.parametrize("how_many", [1, 8])
def test_a_setting_that_follows_each_pool_and_is_wrong_in_one_zone_differs(text, how_many):
    snapshots = pools()
    wrong = zone(snapshots, "b")[:how_many]
    put(snapshots, *PROBE, lambda each: text.format(113 + 7 * pool_number(each)))
    put(wrong, *PROBE, lambda each: text.format(311 + 7 * pool_number(each)))
    assert only_alarm(snapshots).nodes == ids(wrong)


def test_round_settings_that_differ_between_two_zones_in_every_pool_are_no_readings():
    snapshots = pools(zones=2)
    write_file(snapshots, "/etc/agent.conf", lambda each: f"size = {20 + 10 * pool_number(each)}\n")
    write_file(zone(snapshots, "b"), "/etc/agent.conf", lambda each: f"size = {220 + 10 * pool_number(each)}\n")
    assert alarms(snapshots)


def test_an_error_in_place_of_a_reading_differs():
    snapshots = with_readings(pools())
    put(snapshots[4:5], *PROBE, "read error")
    assert only_alarm(snapshots).nodes == ids(snapshots[4:5])


@pytest.mark.parametrize(("value", "is_found"), [(57.7, False), (0, True)])
def test_three_equal_readings_in_one_of_many_pools_are_chance_unless_they_lie_far_out(value, is_found):
    snapshots = with_readings(pools(6, 3), lambda random: round(random.uniform(55, 65), 1))
    put(equal := zone(snapshots, "b")[:3], *PROBE, value)
    assert [each.nodes for each in alarms(snapshots)] == [ids(equal)] * is_found


@pytest.mark.parametrize(("count", "nodes_per_zone", "value"), [(8, 1, 0), (5, 2, 0), (2, 2, 0), (5, 2, 55)])
def test_a_zone_that_is_stuck_in_all_its_pools_differs(count, nodes_per_zone, value):
    snapshots = with_readings(pools(count, nodes_per_zone))
    put(zone(snapshots, "b"), *PROBE, value)
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))


def test_a_quiet_zone_is_not_stuck_where_counts_are_often_zero():
    snapshots = with_readings(pools(5, 2), lambda random: random.randint(1, 900))
    put(zone(snapshots, "b") + zone(snapshots, "a")[::4], *PROBE, 0)
    assert alarms(snapshots) == []


def test_one_node_at_zero_among_readings_passes():
    snapshots = with_readings(pools())
    put(snapshots[4:5], *PROBE, 0)
    assert alarms(snapshots) == []
