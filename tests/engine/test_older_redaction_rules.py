"""Collectors side by side, of which the newer hides what the older shows."""

import base64

import pytest

from fleetdiff_collector.redact import RULES_VERSION, Redactor
from tests.support.fleets import add_user_data, alarms, fleet, ids, only_alarm, write_file, zone

REDACTOR = Redactor(b"k" * 32)
HOSTS = "/etc/containerd/certs.d/a.example/hosts.toml"
# As the first rules leave them.
MIRROR = '[host."https://a.example"]\ncapabilities = ["pull"]\nheader = { authorization = ["Bearer hunterhunter"] }\n'
SSSD = "[domain/a]\nldap_default_authtok = hunterhunter\ntokens =\n  hunterhunter\n  hunter2\n"
SCRIPT = f"""
curl -H 'X-JFrog-Art-Api: hunterhunter' -o /opt/a https://a.example/a
curl -u 'me:{REDACTOR.mark("other")}' -H 'X-JFrog-Art-Api: hunterhunter' https://a.example/ping
SETTINGS={base64.b64encode(SSSD.encode()).decode()}
"""


def mixed(upgraded, mirror_in_b=MIRROR):
    snapshots = fleet(3)
    for name in "abc":
        nodes, redact = zone(snapshots, name), REDACTOR.text if name in upgraded else str
        write_file(nodes, HOSTS, redact(mirror_in_b if name == "b" else MIRROR))
        write_file(nodes, "/etc/sssd/sssd.conf", redact(SSSD))
        add_user_data(nodes, redact(SCRIPT))
        for snapshot in nodes:
            snapshot["redaction"] = {"key_id": REDACTOR.key_id, "rules": RULES_VERSION if name in upgraded else 1}
    return snapshots


@pytest.mark.parametrize("upgraded", ["b", "ac"])
def test_what_only_one_of_them_hides_is_no_drift(upgraded):
    assert alarms(mixed(upgraded)) == []


@pytest.mark.parametrize("upgraded", ["b", "ac"])
def test_a_setting_beside_it_is_still_compared(upgraded):
    snapshots = mixed(upgraded, MIRROR.replace("pull", "push"))
    assert only_alarm(snapshots).nodes == ids(zone(snapshots, "b"))


def test_another_secret_is_drift_under_the_same_rules():
    finding = only_alarm(mixed("abc", MIRROR.replace("hunterhunter", "anotherone")))
    assert finding.facts[0].key.endswith("header.authorization")
    assert "anotherone" not in finding.model_dump_json()
