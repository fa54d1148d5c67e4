import pytest

from fleetdiff.config.reading import load_config, load_rules
from fleetdiff.model.errors import InputError
from tests.support.fleets import alarms, fleet, ids, only_alarm, put, reason_set_aside, zone

SAMPLE = (
    'ignore = ["packages.*"]\n\n[thresholds]\nstale_after = "90m"\n\n[[environment]]\nname = "café"\nmatch.a = "b"\n'
)


def rule(**fields):
    return {"hazard": [{"name": "mine", "message": "look here", **fields}]}


def test_ignore_sets_a_fact_aside_and_watch_wins_over_it():
    snapshots = fleet(2)
    put(zone(snapshots, "a"), "packages", "curl", ["9.9"])
    assert reason_set_aside(snapshots, "packages.curl", ignore=["packages.*"]) == "ignored"
    assert only_alarm(snapshots, ignore=["packages.*"], watch=["packages.curl"]).facts[0].key == "packages.curl"


@pytest.mark.parametrize(
    ("path", "key"),
    [(("kernel", "modules", "nfsv4"), "kernel.modules.nfsv4"), (("sysctl", "fs.aio-nr"), "sysctl.fs.aio-nr")],
)
def test_watch_makes_a_finding_of_what_would_be_set_aside(path, key):
    snapshots = fleet(3)
    put(snapshots, *path, "1")
    put(zone(snapshots, "a"), *path, None if "modules" in path else "2")
    assert alarms(snapshots) == []
    assert only_alarm(snapshots, watch=[key]).nodes == ids(zone(snapshots, "a"))


def test_thresholds_move_a_hazard_either_way():
    snapshots = fleet(2)
    put(snapshots[:1], "counters", "ena.resets", 5)
    assert only_alarm(snapshots).hazard == "nic_resets"
    assert alarms(snapshots, thresholds={"nic_resets": 6}) == []


def test_foreign_units_adds_to_the_units_that_do_not_belong():
    assert only_alarm(fleet(2), foreign_units=["rpcbind.service"]).unit == "rpcbind.service"


@pytest.mark.parametrize(
    "condition",
    [
        {"key": "counters.oom_kills", "above": 100},
        {"key": "counters.oom_*", "above": 10, "per_day": True},
        {"key": "kernel.settings.clocksource", "equals": "xen"},
        {"key": "kernel.settings.clocksource", "not_equals": "tsc"},
        {"key": "packages.cu?l", "matches": "^9"},
        {"key": "sysctl.net.core.somaxconn", "below": 1024},
        {"key": "units.chrony.service", "absent": True},
    ],
)
def test_a_users_rule_is_a_hazard_even_where_every_node_has_it(condition):
    snapshots = fleet(2)
    assert alarms(snapshots, **rule(**condition)) == []
    put(snapshots, "counters", "oom_kills", 500)
    put(snapshots, "kernel", "settings", "clocksource", "xen")
    put(snapshots, "packages", "curl", ["9.9"])
    put(snapshots, "sysctl", "net.core.somaxconn", "128")
    put(snapshots, "units", "chrony.service", None)
    finding = only_alarm(snapshots, **rule(**condition, where={"zone": "*b"}))
    assert (finding.hazard, finding.nodes) == ("rule:mine", ids(zone(snapshots, "b")))
    assert finding.title.startswith("look here")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "fleetdiff.toml"
    path.write_bytes(SAMPLE.replace("\n", "\r\n").encode(encoding))
    config = load_config(path)
    assert (config.ignore, config.thresholds.stale_after.total_seconds()) == (("packages.*",), 5400)
    assert config.environments[0].name == "café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ignore = [", "not valid TOML"),
        ('ignor = ["x"]', "ignor: no such setting here; did you mean ignore?"),
        ("[thresholds]\nstale_after = 60", "thresholds.stale_after: 60 is not a duration"),
        ('[thresholds]\nstale_after = "2d"', "retire_after must not be shorter"),
        ('[[hazard]]\nname = "x"\nkey = "k"\nmessage = "m"', "hazard #1: needs a condition"),
        ('[[hazard]]\nname = "x"\nkey = "k"\nmessage = "m"\nmatches = "("', "not a regular expression"),
        ('[grouping]\nmeasures = ["x"]', "grouping.measures: no such setting here; it belongs above the first table"),
        ('[history]\nresolve_afer = "1h"', "history.resolve_afer: no such setting here; did you mean resolve_after?"),
        ('[[waivers]]\nreason = "x"', "waivers: no such setting here; did you mean waiver?"),
        ('[hazard]\nname = "x"', "double brackets"),
    ],
)
def test_a_mistake_names_the_file_the_setting_and_the_cause(tmp_path, text, message):
    path = tmp_path / "fleetdiff.toml"
    path.write_text(text)
    with pytest.raises(InputError) as error:
        load_config(path)
    assert str(error.value).startswith(str(path)) and message in str(error.value)


@pytest.mark.parametrize(
    "table",
    ['[aws]\nroles = ["${ROLE}"]', '[[schedule]]\nname = "x"\ncron = "soon"', '[retention]\nhistory = "forever"'],
)
def test_a_table_that_only_the_service_uses_stops_only_the_service(tmp_path, table):
    path = tmp_path / "fleetdiff.toml"
    path.write_text(f'ignore = ["packages.*"]\n{table}')
    assert load_rules(path).ignore == ("packages.*",)
    with pytest.raises(InputError, match=r"fleetdiff\.toml"):
        load_config(path)


def test_a_mistake_in_the_history_table_stops_no_gate_but_is_said(tmp_path, caplog):
    path = tmp_path / "fleetdiff.toml"
    path.write_text('ignore = ["packages.*"]\n[history]\npatience = "long"')
    assert load_rules(path).ignore == ("packages.*",)
    assert "history.patience" in caplog.text


def test_watch_overrides_a_pool():
    gpu, web = fleet(2), fleet(1, pool="web")
    put(web, "sysctl", "net.core.somaxconn", "65535")
    assert alarms(gpu + web) == []
    assert only_alarm(gpu + web, watch=["sysctl.net.core.somaxconn"]).nodes == ids(web)


@pytest.mark.parametrize(
    ("path", "value", "key"),
    [
        (
            ("sysctl", "net.bridge.call"),
            lambda each: None if each["labels"]["zone"][-1] == "a" else "1",
            "sysctl.net.bridge.call",
        ),
        (("agent", "name"), lambda each: each["node"]["id"], "agent.name"),
        (("agent", "zone"), lambda each: each["labels"]["zone"], "agent.zone"),
        (("image", "instance_type"), lambda each: f"p5.{each['labels']['zone'][-1]}", "image.instance_type"),
        (("files", "/etc/a"), lambda each: {"text": "", "sha256": each["labels"]["zone"][-1]}, "files./etc/a#sha256"),
    ],
)
def test_watch_overrides_every_other_excuse(path, value, key):
    snapshots = fleet(2)
    put(snapshots, *path, value)
    assert alarms(snapshots) == []
    assert only_alarm(snapshots, watch=[key]).facts[0].key == key


def test_watch_does_not_make_a_difference_of_what_could_not_be_read():
    snapshots = fleet(2)
    snapshots[0]["unread"] = {"sysctl": "timed out"}
    del snapshots[0]["sections"]["sysctl"]
    assert alarms(snapshots, watch=["sysctl.net.core.somaxconn", "sysctl.fs.quota.*"]) == []
