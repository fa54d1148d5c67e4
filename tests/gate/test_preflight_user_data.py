import base64
import gzip
import re
from datetime import timedelta

import pytest

from fleetdiff.config.model import DEFAULT_CONFIG
from fleetdiff.demo.fleet import NOW
from fleetdiff.demo.setup import KUBELET_FLAGS, KUBELET_URL, MIRROR_URL
from fleetdiff.facts.split import split
from fleetdiff.gate.offline import check_nodes
from fleetdiff.gate.user_data import redacted_parts
from fleetdiff.model.checks import CheckRequest
from fleetdiff.model.errors import InputError
from fleetdiff.model.rollouts import Rollout
from fleetdiff.model.waivers import Waiver
from fleetdiff_collector.redact import Redactor, key_id
from tests.support.gate import (
    A,
    B,
    C,
    alarms,
    changed,
    checked,
    checked_nodes,
    evaluation_of,
    fleet_of,
    snapshots_of,
    without,
)

FEWER_PODS = KUBELET_FLAGS.replace("110", "58")
UNIT_FILE = "/lib/systemd/system/ecs.service"
TOMORROW = NOW + timedelta(days=1)


def with_line(script, line):
    return script.replace("set -euo pipefail\n", f"set -euo pipefail\n{line}\n")


def with_secret(script, secret):
    return re.sub(r"<redacted:\w+>", secret, script)


def propose(fleet, zone, script, **request):
    return checked(fleet, zone=zone.name, user_data=script, **request)


def releases(result):
    return [finding for finding in result.findings if finding.kind == "masked"]


def test_the_obvious_fix_is_stopped():
    result = propose("incident", B, B.user_data(KUBELET_URL))
    [finding] = alarms(result)
    assert (result.verdict, finding.severity, finding.groups) == ("fail", "critical", [B.group])
    assert "ecs.service will start" in finding.title and "leak" in finding.title
    assert [value.value for value in finding.facts[0].values] == [KUBELET_URL, MIRROR_URL]
    assert "bootstrap.url.kubelet" in {change.key for change in result.preflight.changes}
    assert [each.kind for each in result.preflight.closes] == ["drift"]


def test_another_zones_file_as_it_is_releases_the_unit_and_joins_the_wrong_cluster():
    result = propose("incident", B, A.user_data())
    assert [finding.kind for finding in alarms(result)] == ["masked", "drift"]
    assert f"bootstrap.var.CLUSTER of {A.name}: {A.cluster}" in result.findings[1].title


@pytest.mark.parametrize(
    "line",
    [
        "systemctl mask ecs.service",
        "systemctl mask --now ecs || true\nsystemctl daemon-reload",
        "sudo systemctl disable --now ecs.service",
        "systemctl stop ecs && systemctl disable ecs",
        "ln -sf /dev/null /etc/systemd/system/ecs.service\nsystemctl daemon-reload",
        "for unit in ecs; do systemctl mask $unit; done\nsystemctl reset-failed",
        "systemctl daemon-reload || true\nsystemctl mask ecs",
        "if systemctl list-unit-files | grep -q ecs; then systemctl mask --now ecs; fi",
        "systemctl cat ecs >/dev/null && systemctl mask ecs",
        "yum remove -y amazon-ecs-init || true",
        "rm -f /usr/lib/systemd/system/ecs.service\nsystemctl daemon-reload",
        'UNIT=ecs.service\nquiet() { systemctl mask "$1"; }\nquiet "$UNIT"',
    ],
)
def test_the_fix_with_the_unit_stopped_in_time_releases_nothing(line):
    result = propose("incident", B, with_line(B.user_data(KUBELET_URL), line))
    assert releases(result) == []
    assert "masked" in {each.kind for each in result.preflight.cures}
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("# systemctl mask ecs.service", "Nothing in the user data"),
        ("echo systemctl mask ecs.service", "Nothing in the user data"),
        ("systemctl mask ecs-other.service", "Nothing in the user data"),
        ("systemctl mask ecs\nsystemctl unmask ecs", "Nothing in the user data"),
        ("systemctl disable ecs.service", "already queued"),
        ("systemctl stop ecs.service", "next boot"),
        ("systemctl mask --runtime --now ecs.service", "next boot"),
        ("if [ -e /etc/flag ]; then systemctl mask ecs; fi", "under a condition"),
        ("[ -e /etc/flag ] && systemctl mask ecs", "under a condition"),
        ("systemctl is-active ecs && systemctl mask ecs", "under a condition"),
        ("if ! systemctl cat ecs; then systemctl mask ecs; fi", "under a condition"),
        ("if systemctl cat ecs; then sync; else systemctl mask ecs; fi", "under a condition"),
        ("systemctl stop ecs\nif [ -e /etc/flag ]; then systemctl mask ecs; fi", "under a condition"),
        ("[ -e /etc/flag ] && { sync; systemctl mask ecs; }", "under a condition"),
        ("[ -e /etc/flag ] && cloud-init-per once quiet systemctl mask ecs", "under a condition"),
        ("ln -sf /dev/null /etc/systemd/system/ecs.service", "daemon-reload"),
        ("systemctl --root=/mnt mask ecs", "Nothing in the user data"),
        ("systemctl --user mask ecs", "Nothing in the user data"),
        ("yum remove -y curl", "Nothing in the user data"),
        ("yum remove -y amazon-ecs-init\nyum install -y amazon-ecs-init-1.82", "Nothing in the user data"),
        ("rm /lib/systemd/system/ecs.service", "daemon-reload"),
        (f"rm {UNIT_FILE}\necho '[Unit]' >{UNIT_FILE}\nsystemctl daemon-reload", "Nothing in the user data"),
        ("later() { systemctl mask ecs; }", "never called"),
        ("exit 0\nsystemctl mask ecs", "has exited"),
    ],
)
def test_what_does_not_stop_the_unit_in_time_says_why(line, why):
    [finding] = releases(propose("incident", B, with_line(B.user_data(KUBELET_URL), line)))
    assert why in finding.summary


@pytest.mark.parametrize("line", ["mount /data || { logger lost; exit 1; }", "[ -d /data ] || echo missing"])
def test_a_mask_after_a_failure_handler_counts(line):
    script = with_line(B.user_data(KUBELET_URL), f"{line}\nsystemctl mask ecs")
    assert releases(propose("incident", B, script)) == []


@pytest.mark.parametrize(("url", "cures"), [(KUBELET_URL, ["masked"]), (MIRROR_URL, [])])
def test_a_mask_at_the_bottom_cures_only_if_the_script_gets_there(url, cures):
    result = propose("incident", B, B.user_data(url) + "systemctl mask --now ecs\n")
    assert (result.verdict, [each.kind for each in result.preflight.cures]) == ("pass", cures)
    assert "at the top" in result.preflight.notes[0]


def test_removing_another_package_with_the_units_is_drift():
    [finding] = alarms(propose("incident", A, with_line(A.user_data(), "yum remove -y amazon-ecs-init chrony")))
    assert finding.kind == "drift" and "chrony" in finding.title


@pytest.mark.parametrize(
    "part",
    [
        ("text/cloud-config", "#cloud-config\nbootcmd:\n  - [systemctl, mask, ecs.service]\n"),
        ("text/cloud-config", "#cloud-config\nbootcmd:\n  - cloud-init-per once quiet systemctl mask ecs\n"),
        ("text/cloud-boothook", "#cloud-boothook\n#!/bin/sh\nsystemctl mask ecs\n"),
    ],
)
def test_a_mask_in_another_mime_part_counts(part):
    parts = [part, ("text/x-shellscript", B.user_data(KUBELET_URL))]
    body = "".join(f"--cut\nContent-Type: {kind}\n\n{text}\n" for kind, text in parts)
    mime = f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="cut"\n\n{body}--cut--\n'
    assert propose("incident", B, mime).verdict == "pass"


def test_tolerating_the_failing_step_may_release_the_unit_too():
    script = B.user_data(MIRROR_URL).rstrip() + " || true\n"
    [finding] = releases(propose("incident", B, script))
    assert finding.severity == "warning" and "may start" in finding.title


def test_a_waiver_of_the_masked_finding_does_not_cover_its_release():
    masked = next(each for each in evaluation_of("incident").report.findings if each.kind == "masked")
    waivers = [
        Waiver(id="one", finding=masked.id, any_value=True, reason="known", expires_at=TOMORROW),
        Waiver(id="two", facts=["*"], any_value=True, reason="known", expires_at=TOMORROW),
    ]
    assert propose("incident", B, B.user_data(KUBELET_URL), waivers=waivers).verdict == "fail"


def test_spreading_the_url_that_fails_the_bootstrap_fails():
    [finding] = alarms(propose("incident", A, A.user_data(MIRROR_URL)))
    assert (finding.hazard, finding.groups) == ("bootstrap_failed", [A.group])


def test_the_cure_passes_in_a_sick_zone_and_the_open_findings_are_still_told():
    result = propose("incident", A, with_line(A.user_data(), "systemctl mask --now ecs.service"))
    assert result.verdict == "pass"
    assert [each.kind for each in result.preflight.cures] == ["hazard"]
    assert "hazard" in {each.kind for each in result.existing}


def test_a_cure_does_not_carry_another_change_through():
    script = with_line(A.user_data(kubelet_flags=FEWER_PODS), "systemctl mask ecs.service")
    [finding] = alarms(propose("incident", A, script))
    assert [fact.key for fact in finding.facts] == ["bootstrap.flag.kubelet.max-pods"]


@pytest.mark.parametrize(("scenario", "zone", "url"), [("clean", A, KUBELET_URL), ("incident", B, MIRROR_URL)])
def test_unchanged_user_data_passes_however_it_is_wrapped_and_whatever_its_secrets(scenario, zone, url):
    script = with_secret(zone.user_data(url), "correct-horse-battery").replace("# Join", "#    A comment: join")
    for text in (script, base64.b64encode(gzip.compress(script.encode())).decode()):
        result = propose(scenario, zone, text)
        assert (result.verdict, result.preflight.changes) == ("pass", [])
        assert "correct-horse" not in result.model_dump_json()


def test_one_flag_for_one_zone_fails_and_is_named():
    [finding] = alarms(propose("clean", C, C.user_data(kubelet_flags=FEWER_PODS)))
    assert "max-pods" in finding.title and finding.kind == "drift"
    assert [(value.value, value.groups) for value in finding.facts[0].values] == [
        ("58", [C.group]),
        ("110", [A.group, B.group]),
    ]


def test_a_declared_rollout_lets_its_first_zone_through_and_no_other():
    rollouts = [Rollout(name="pods", environment="train", first=[C.name], deadline=TOMORROW)]
    staged = propose("clean", C, C.user_data(kubelet_flags=FEWER_PODS), rollouts=rollouts)
    assert (staged.verdict, [finding.kind for finding in staged.findings]) == ("pass", ["rollout"])
    assert propose("clean", A, A.user_data(kubelet_flags=FEWER_PODS), rollouts=rollouts).verdict == "fail"


def test_a_rollout_with_no_first_zone_lets_any_through_but_no_broken_script():
    rollouts = [Rollout(name="pods", environment="train", starts_at=NOW, deadline=TOMORROW)]
    for zone in (A, C):
        assert propose("clean", zone, zone.user_data(kubelet_flags=FEWER_PODS), rollouts=rollouts).verdict == "pass"
    assert propose("clean", A, A.user_data().replace("\n", "\r\n"), rollouts=rollouts).verdict == "fail"


def test_bringing_the_odd_zone_into_line_passes_and_a_third_value_does_not():
    cure = propose("kubelet-flag", C, C.user_data())
    assert cure.verdict == "pass" and len(cure.preflight.closes) == 1
    assert propose("kubelet-flag", C, C.user_data(kubelet_flags=KUBELET_FLAGS.replace("110", "64"))).verdict == "fail"


def test_a_step_towards_agreement_passes_while_others_still_disagree():
    fleet = changed(fleet_of("kubelet-flag"), [B], kubelet_flags=KUBELET_FLAGS.replace("110", "64"))
    result = propose(fleet, C, C.user_data())
    assert result.verdict == "pass" and "max-pods" in result.preflight.notes[0]


def test_one_clusters_file_for_another_or_for_all_fails():
    [finding] = alarms(propose(fleet_of("clean", zones=2), B, A.user_data()))
    assert f"of {A.name}" in finding.title
    assert checked("clean", user_data=A.user_data()).verdict == "fail"


def test_a_file_is_judged_for_the_pool_that_it_fits():
    batch = fleet_of("clean", pool="batch")
    result = propose([*fleet_of("clean"), *batch], A, batch[0].zone.user_data())
    assert result.verdict == "pass" and "pool batch" in result.preflight.notes[0]


def test_a_changed_secret_shows_only_under_the_fleets_key():
    key, snapshots = b"k" * 32, snapshots_of(fleet_of("clean"))
    for snapshot in snapshots:
        part = snapshot["sections"]["bootstrap"]["user_data"][0]
        part["text"] = Redactor(key).text(with_secret(part["text"], "old-secret-value"))
        snapshot["redaction"] = {"key_id": key_id(key), "rules": 1}

    def changed_keys(secret, used):
        parts = redacted_parts(with_secret(A.user_data(), secret).encode(), used)
        request = CheckRequest(environment="train", zone=A.name, user_data_parts=parts, redaction_key_id=key_id(used))
        result = check_nodes(request, list(map(split, snapshots)), DEFAULT_CONFIG, NOW)
        return [change.key for change in result.preflight.changes]

    assert changed_keys("old-secret-value", key) == []
    assert "bootstrap.var.REGISTRY_PASSWORD" in changed_keys("new-secret-value", key)
    assert changed_keys("new-secret-value", b"another key" * 3) == []


def test_a_secret_that_an_older_collector_shows_is_no_change():
    key, snapshots = b"k" * 32, snapshots_of(fleet_of("clean"))
    download = "\ncurl -H 'X-JFrog-Art-Api: hunterhunter' https://a.example/ping\n"
    for snapshot in snapshots:
        snapshot["sections"]["bootstrap"]["user_data"][0]["text"] += download
        snapshot["redaction"] = {"key_id": key_id(key), "rules": 1}

    def changes(line):
        parts = redacted_parts((A.user_data() + line).encode(), key)
        request = CheckRequest(environment="train", zone=A.name, user_data_parts=parts, redaction_key_id=key_id(key))
        return check_nodes(request, list(map(split, snapshots)), DEFAULT_CONFIG, NOW).preflight.changes

    assert changes(download) == []
    assert changes(download.replace("a.example", "b.example"))


def test_unread_or_stale_user_data_is_too_little_data():
    snapshots = snapshots_of(fleet_of("clean"))
    for snapshot in snapshots:
        del snapshot["sections"]["bootstrap"]["user_data"]
    assert checked_nodes(list(map(split, snapshots)), zone=A.name, user_data=A.user_data()).verdict == "unknown"
    assert propose("clean", A, A.user_data(), now=NOW + timedelta(hours=2)).verdict == "unknown"


def test_the_fix_does_not_pass_where_the_units_that_it_may_release_are_unread():
    nodes = without("units", fleet_of("incident"), [A, B, C])
    result = checked_nodes(nodes, zone=B.name, user_data=B.user_data(KUBELET_URL))
    assert result.verdict == "unknown" and "may hold back" in result.too_little_data


def test_a_change_does_not_pass_for_want_of_zones_to_differ_from():
    fleet = fleet_of("clean")
    stale = [split(node.snapshot(NOW - timedelta(hours=0 if node.zone == C else 3))) for node in fleet]
    for nodes in (stale, without("bootstrap", fleet, [A, B])):
        result = checked_nodes(nodes, zone=C.name, user_data=C.user_data(kubelet_flags=FEWER_PODS))
        assert result.verdict == "unknown" and "nothing to compare with" in result.too_little_data


def test_empty_user_data_is_an_error():
    with pytest.raises(InputError, match="empty"):
        propose("clean", A, "\n")


def test_launch_templates_alone_are_enough():
    templates = snapshots_of(fleet_of("clean", 1))
    for template in templates:
        sections = template["sections"]
        template |= {"source": "aws", "subject": "template"}
        template["sections"] = {
            "image": sections["image"],
            "bootstrap": {"user_data": sections["bootstrap"]["user_data"]},
        }

    same, other = (
        checked_nodes(list(map(split, templates)), zone=C.name, user_data=C.user_data(kubelet_flags=flags))
        for flags in (KUBELET_FLAGS, FEWER_PODS)
    )
    assert (same.verdict, other.verdict) == ("pass", "fail")
    assert "only drift is judged" in same.preflight.notes[0]


@pytest.mark.parametrize("line", ["systemctl mask ecs", "yum remove -y amazon-ecs-init"])
def test_dropping_what_stops_a_unit_releases_it_if_it_is_a_hazard_elsewhere(line):
    fleet = changed(fleet_of("incident-everywhere"), [A], agent_disabled_at=NOW - timedelta(days=30))
    snapshots = snapshots_of(fleet)
    for node, snapshot in zip(fleet, snapshots, strict=True):
        if node.zone == A:
            snapshot["sections"]["bootstrap"]["user_data"][0]["text"] += f"{line}\n"
    result = checked_nodes(list(map(split, snapshots)), zone=A.name, user_data=A.user_data())
    assert result.verdict == "fail" and "ecs.service will start" in result.findings[0].title
