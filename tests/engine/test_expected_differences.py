import base64
import random

import pytest

from tests.support.fleets import (
    add_user_data,
    alarms,
    digest,
    edit_file,
    edit_user_data,
    fleet,
    ids,
    only_alarm,
    put,
    reason_set_aside,
    write_file,
    zone,
)

AGENT = "/etc/agent.env"
KEY = f"files.{AGENT}:"


def letter(snapshot):
    return snapshot["labels"]["zone"][-1]


def address(snapshot):
    return snapshot["node"]["addresses"][0].partition("/")[0]


def own(snapshot):
    return digest(snapshot["labels"]["cluster"])


def with_setting(snapshots, name, value):
    write_file(snapshots, AGENT, lambda each: f"{name}={value(each)}\n")
    return snapshots


@pytest.mark.parametrize("zones", [2, 3])
@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("NAME", lambda s: s["node"]["hostname"] + ".ec2.internal", "node_identity"),
        ("NAME", lambda s: s["node"]["hostname"].upper(), "node_identity"),
        ("BIND", lambda s: f"https://{address(s)}:10250", "node_identity"),
        ("SINK", lambda s: f"logs-use1{letter(s)}.corp", "zone_name"),
        ("SINK", lambda s: s["labels"]["zone"].upper().replace("-", "_"), "zone_name"),
        ("SINK", lambda s: f"nfs-1{letter(s)}.corp", "zone_name"),
        ("SINK", lambda s: f"rack-{letter(s)}", "zone_name"),
        ("SINK", lambda s: f"bucket--{s['labels']['zone_id']}--x-s3", "zone_name"),
        ("PEERS", lambda s: f"us-east-1a,us-east-1b;{s['labels']['cluster']}", "cluster_name"),
        ("GATEWAY", lambda s: address(s).rsplit(".", 2)[0] + ".0.1", "subnet"),
        ("SUBNET", lambda s: f"subnet-0{own(s)[:16]}", "own_value"),
        ("MOUNT", lambda s: address(s).rsplit(".", 2)[0] + f".3.{ord(letter(s))}", "own_value"),
        ("ISSUER", lambda s: f"https://oidc.example/id/{own(s)[:32].upper()}", "own_value"),
        ("BUNDLE", lambda s: base64.b64encode(bytes.fromhex(own(s) * 3)).decode(), "own_value"),
        (
            "OWNER",
            lambda s: f"{own(s)[:8]}-8139-1a53-a7fc-{'0c6f5ef3c54b' if letter(s) == 'a' else 'e' * 12}",
            "own_value",
        ),
        ("NodeupConfigHash", lambda s: base64.b64encode(bytes.fromhex(own(s))).decode(), "own_value"),
        ("TENANT_ID", lambda s: "xq" + letter(s) * 3, "own_value"),
        ("MACHINE", lambda s: digest(s["node"]["id"])[:32], "own_value"),
        ("POD_RANGE", lambda s: f"100.64.{int(s['node']['id'][-4:], 16) % 250}.0/24", "own_value"),
        ("WRITTEN", lambda s: s["node"]["booted_at"], "time"),
        ("TIMEOUT", lambda s: "2m0s" if letter(s) == "b" else "120s", "same_meaning"),
    ],
)
def test_what_each_node_or_group_rightly_has_its_own_of_is_set_aside(zones, name, value, reason):
    assert reason_set_aside(with_setting(fleet(3, zones), name, value), KEY + name) == reason


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("VERSION", lambda s: f"1.{ord(letter(s))}.0"),
        ("SHA256", own),
        ("IMAGE", lambda s: f"registry.example/agent@sha256:{own(s)}"),
        ("SOURCE", lambda s: f"https://builds.example/agent/a1{own(s)[:5]}/agent"),
        ("ENDPOINT", lambda s: f"https://{own(s)[:32]}.{'old' if letter(s) == 'c' else 'new'}.example"),
        ("WORKERS", lambda s: ord(letter(s))),
        ("MODE", lambda s: {"a": "iptables", "b": "ipvs", "c": "nftables"}[letter(s)]),
    ],
)
def test_versions_checksums_and_settings_that_differ_in_every_group_are_a_finding(name, value):
    assert only_alarm(with_setting(fleet(3), name, value)).facts[0].key == KEY + name


def test_a_zone_name_that_is_written_the_same_everywhere_is_no_difference():
    assert alarms(with_setting(fleet(3), "PRIMARY", lambda s: "db.us-east-1a.corp")) == []


def test_a_server_that_is_itself_a_node_is_no_difference():
    snapshots = fleet(3)
    assert alarms(with_setting(snapshots, "SERVER", lambda s: address(snapshots[0]))) == []


def test_a_group_that_uses_another_groups_name_is_the_finding():
    snapshots = with_setting(fleet(3), "SINK", lambda s: f"logs.us-east-1{letter(s).replace('c', 'a')}.corp")
    finding = only_alarm(snapshots)
    assert finding.nodes == ids(zone(snapshots, "c"))
    assert "belongs to us-east-1a" in finding.title


def test_a_node_that_uses_another_nodes_address_is_the_finding():
    snapshots = fleet(3)
    edit_file(snapshots[:1], "/etc/default/kubelet", f"ip={address(snapshots[0])}", f"ip={address(snapshots[3])}")
    assert only_alarm(snapshots).nodes == ids(snapshots[:1])


def test_a_node_with_another_clusters_opaque_value_is_the_finding():
    snapshots = fleet(4)
    stray = zone(snapshots, "c")[0]
    with_setting(snapshots, "VPC", lambda s: f"vpc-0{own(snapshots[0] if s is stray else s)[:16]}")
    assert only_alarm(snapshots).nodes == ids([stray])


def test_two_groups_that_share_what_the_others_have_their_own_of_are_the_finding():
    snapshots = with_setting(fleet(2, 4), "VPC", lambda s: f"vpc-0{digest(letter(s).replace('d', 'a'))[:16]}")
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "ad"))


def test_one_group_with_another_password_than_the_fleets_is_the_finding():
    snapshots = fleet(3)
    edit_user_data(zone(snapshots, "b"), "b52519d45c1e4fc7", "0123456789abcdef")
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))


def test_a_machine_id_cloned_across_a_group_is_the_finding():
    snapshots = fleet(4)
    write_file(snapshots, "/etc/machine-id", lambda s: digest("clone" if letter(s) == "c" else s["node"]["id"])[:32])
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "c"))


def test_secrets_redacted_with_different_keys_are_unknown():
    snapshots = fleet(3)
    edit_user_data(zone(snapshots, "b"), "b52519d45c1e4fc7", "0123456789abcdef")
    for snapshot in zone(snapshots, "b"):
        snapshot["redaction"] = {"key_id": "another", "rules": 1}
    assert reason_set_aside(snapshots, "bootstrap.var.REGISTRY_PASSWORD") == "redaction_key"


def test_a_file_named_after_its_zone_is_one_file():
    snapshots = fleet(3)
    for name in "abc":
        write_file(zone(snapshots, name), f"/etc/agent/use1{name}.env", "LEVEL=info\n")
    assert alarms(snapshots) == []
    write_file(zone(snapshots, "c"), "/etc/agent/use1c.env", "LEVEL=debug\n")
    assert only_alarm(snapshots).facts[0].key == "files./etc/agent/⟦zone⟧.env:LEVEL"


def test_a_hash_is_compared_where_there_is_no_text():
    snapshots = fleet(3)
    put(snapshots, "files", "/opt/model.bin", lambda s: {"sha256": digest(letter(s) == "b")})
    assert only_alarm(snapshots).facts[0].key == "files./opt/model.bin#sha256"


def test_a_file_whose_text_one_zone_left_out_is_compared_by_its_hash():
    snapshots = fleet(3)
    put(zone(snapshots, "b"), "files", "/etc/resolv.conf", "text", None)
    assert alarms(snapshots) == []


def test_a_renamed_variable_and_other_log_text_do_nothing():
    snapshots = fleet(3)
    edit_user_data(zone(snapshots, "b"), "SYSLOG_RELAY", "RELAY")
    add_user_data(zone(snapshots, "b"), "echo finished")
    assert reason_set_aside(snapshots, "bootstrap.var.RELAY") == "no_effect"


def test_limits_derived_from_memory_may_differ_by_a_percent_and_no_more():
    snapshots = fleet(3)
    put(snapshots, "sysctl", "vm.min_free_kbytes", lambda s: str(90000 + 100 * ord(letter(s))))
    assert reason_set_aside(snapshots, "sysctl.vm.min_free_kbytes") == "memory_size"
    put(zone(snapshots, "b"), "sysctl", "vm.min_free_kbytes", "45000")
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))


def test_a_number_that_scatters_in_every_group_is_a_measure_until_one_group_pins_it():
    chance, snapshots = random.Random(1), fleet(6)
    put(snapshots, "sysctl", "vendor.queue_depth", lambda s: str(chance.randrange(100, 200)))
    assert reason_set_aside(snapshots, "sysctl.vendor.queue_depth") == "measure"
    put(zone(snapshots, "a"), "sysctl", "vendor.queue_depth", "9000")
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "a"))


def test_modules_loaded_on_demand_are_no_drift_but_a_needed_one_is():
    snapshots = fleet(3)
    put(zone(snapshots, "a"), "kernel", "modules", "nfsv4", "")
    assert reason_set_aside(snapshots, "kernel.modules.nfsv4") == "comes_and_goes"
    put(snapshots[:1], "kernel", "modules", "br_netfilter", None)
    assert only_alarm(snapshots).facts[0].key == "kernel.modules.br_netfilter"


def test_a_timers_job_that_runs_in_a_whole_zone_at_once_is_no_drift():
    snapshots = fleet(3)
    put(zone(snapshots, "a"), "units", "fstrim.service", "ActiveState", "activating")
    put(zone(snapshots, "a"), "units", "fstrim.service", "SubState", "start")
    assert alarms(snapshots) == []


def test_an_enabled_unit_that_is_stopped_on_one_node_is_an_outlier():
    snapshots = fleet(3)
    put(snapshots[:1], "units", "chrony.service", "ActiveState", "inactive")
    put(snapshots[:1], "units", "chrony.service", "SubState", "dead")
    finding = only_alarm(snapshots)
    assert (finding.kind, finding.facts[0].key) == ("outlier", "units.chrony.service.ActiveState")


def test_containers_with_random_names_come_and_go_but_a_missing_agent_does_not():
    snapshots = fleet(4)
    for number, snapshot in enumerate(snapshots):
        put(
            [snapshot],
            "containers",
            f"{'jolly quirky sad'.split()[number % 3]}_{'xyzw'[number // 3]}",
            {"image": "job"},
        )
    assert alarms(snapshots) == []
    put(zone(snapshots, "b"), "containers", "log-forwarder", None)
    assert only_alarm(snapshots).facts[0].key == "containers.log-forwarder"


def test_an_unknown_section_is_compared_as_nested_values():
    snapshots = fleet(3)
    put(snapshots, "firewall", "policy", lambda s: {"forward": "drop" if letter(s) == "c" else "accept"})
    assert only_alarm(snapshots).title == "us-east-1c has firewall.policy.forward = drop, not accept"


def test_an_account_that_uses_anothers_role_is_the_finding():
    snapshots = fleet(2)
    for snapshot in snapshots:
        snapshot["labels"]["account"] = str(ord(letter(snapshot)) - 96) * 12
    with_setting(snapshots, "ROLE_ARN", lambda s: f"arn:aws:iam::{s['labels']['account'].replace('3', '1')}:role/node")
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "c"))


@pytest.mark.parametrize(
    ("usual", "odd"), [("32768 60999", "32500 60999"), ("262144", "262000"), ("4194304", "4194000")]
)
def test_a_small_change_to_a_limit_that_someone_chose_is_a_finding(usual, odd):
    snapshots = fleet(2)
    put(snapshots, "sysctl", "vendor.limit", lambda s: odd if letter(s) == "b" else usual)
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))


@pytest.mark.parametrize("unlucky", ["4184d61d", "20571934", "deadbeef"])
def test_an_id_that_happens_to_look_like_something_else_is_still_an_id(unlucky):
    snapshots = fleet(4)
    with_setting(snapshots, "AGENT", lambda s: unlucky if s is snapshots[0] else f"a1{digest(s['node']['id'])[:6]}")
    assert reason_set_aside(snapshots, KEY + "AGENT") == "own_value"
