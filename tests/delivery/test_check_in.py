import gzip
import json
import shutil
import ssl
import stat

import pytest
import trustme

from tests.support.node import RecordedNode
from tests.support.planted import PLANTED, leaked
from tests.support.relays import Relay


def stored(service, node_id):
    snapshots = map(json.loads, service.client().export_snapshots())
    return next(snapshot for snapshot in snapshots if snapshot["node"]["id"] == node_id)


def test_a_node_enrols_once_and_then_sends_only_what_changed(node, relay, service, token):
    for number in range(300):
        node.write(f"/etc/app/{number}.conf", f"setting_{number} = {number}\n")
    node.write("/etc/app/secret.env", "PASSWORD=hunter22\n")
    assert node.once(relay.url, token).returncode == 0
    assert node.once(relay.url, "").returncode == 0
    node.write("/etc/app/app.conf", "workers = 8\n")
    (node.root / "etc/app/7.conf").unlink()
    assert node.once(relay.url, "").returncode == 0

    assert relay.calls() == [("enroll", 200), ("snapshots", 200), ("checkins", 200), ("checkins", 200)]
    _, whole, unchanged, changed = relay.seen
    assert len(json.dumps(unchanged.document)) < 5000 < whole.size
    assert list(changed.document["changed"]["files"]) == ["/etc/app/app.conf"]
    assert changed.document["removed"] == {"files": ["/etc/app/7.conf"]}
    assert token not in changed.headers["Authorization"]
    # `snapshot` finds the enrolment's key, so it shows exactly what the service now holds.
    shown = node.snapshot()
    held = stored(service, shown["node"]["id"])
    assert (held["sections"], held["redaction"]) == (shown["sections"], shown["redaction"])
    assert shown["redaction"]["key_id"] == service.client().redaction_key().key_id
    assert node.spooled() == []


def test_an_ingest_token_in_a_file_saved_on_windows_works_too(node, relay, service, tmp_path):
    (tmp_path / "token").write_text(service.new_token("ingest") + "\r\n", encoding="utf-16")
    assert node.once(relay.url, "", "--token-file", tmp_path / "token").returncode == 0
    assert relay.calls()[-1] == ("snapshots", 200)


def test_the_whole_is_sent_when_the_service_lacks_the_base(node, relay, service, token):
    node.once(relay.url, token)
    service.client().send_snapshot(node.snapshot() | {"sections": {}})
    assert node.once(relay.url, token).returncode == 0
    assert relay.calls()[2:] == [("checkins", 409), ("snapshots", 200)]


def test_a_node_whose_token_died_enrols_again(node, relay, service, token):
    node.once(relay.url, token)
    service.client().request("POST", "/api/v1/enroll", json={"node_id": node.snapshot()["node"]["id"]})
    assert "no longer valid" in node.once(relay.url, "").stderr
    assert node.once(relay.url, token).returncode == 0
    assert [call for call in relay.calls() if call[0] == "enroll"] == [("enroll", 200)] * 2
    assert node.spooled() == []


def test_state_that_was_baked_into_an_image_is_not_reused(node, relay, token, tmp_path):
    node.once(relay.url, token)
    relay.answer = lambda seen: (503, {}, b"")
    node.once(relay.url, token)
    relay.answer = lambda seen: None
    clone = RecordedNode(tmp_path / "clone", machine_id="another machine")
    shutil.copytree(node.state, clone.state)
    relay.seen.clear()

    assert clone.once(relay.url, token).returncode == 0
    assert relay.calls() == [("enroll", 200), ("snapshots", 200)]
    assert relay.seen[1].document["node"]["id"] != node.snapshot()["node"]["id"]
    assert node.once(relay.url, "").returncode == 0


def test_no_planted_secret_reaches_the_wire_a_log_or_a_file(node, relay, token, tmp_path):
    for number, planted in enumerate(PLANTED):
        node.write(f"/etc/app/{number}", planted.text)
    scripts = "".join(planted.text for planted in PLANTED if planted.syntax == "shell")
    node.write("/var/lib/cloud/instance/user-data.txt", scripts)
    probes = tmp_path / "probes"
    probes.mkdir(mode=0o700)
    (probes / "own").write_text('#!/bin/sh\necho "{\\"seen\\": \\"x${FLEETDIFF_TOKEN:-}\\"}"\n')
    (probes / "own").chmod(0o700)
    output = node.once(relay.url, token, "--probes-dir", probes).stderr
    relay.answer = lambda seen: (500, {}, json.dumps({"detail": PLANTED[0].text}).encode())
    output += node.once(relay.url, token).stderr + node.call("snapshot").stdout

    sections = relay.seen[1].document["sections"]
    assert len(sections["files"]) > len(PLANTED) > 40
    assert sections["bootstrap"]["user_data"] and sections["own"] == {"seen": "x"}
    assert len(node.spooled()) == 1
    files = [path for path in node.state.rglob("*") if path.is_file()]
    for data in [output, json.dumps([seen.document for seen in relay.seen]), *(path.read_bytes() for path in files)]:
        assert leaked(data) == []
    assert token not in output
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [node.state, *files]} == {0}


def test_tls_with_the_users_own_ca_through_a_proxy(node, service, token, tmp_path):
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (tmp_path / "ca.pem").write_text(authority.cert_pem.bytes().decode(), encoding="utf-8-sig", newline="\r\n")
    with Relay(service.url, tls=context) as front, Relay() as proxy:
        untrusted = node.once(front.url, token)
        assert (untrusted.returncode, front.seen) == (1, [])
        assert "not trusted" in untrusted.stderr and "--ca-file" in untrusted.stderr

        trusting = ("--ca-file", tmp_path / "ca.pem")
        assert node.once(front.url, token, *trusting, "--proxy", proxy.url.replace("//", "//me:pw@")).returncode == 0
        assert proxy.seen[0].headers["Proxy-Authorization"] == "Basic bWU6cHc="
        assert node.once(front.url, token, *trusting, HTTPS_PROXY=proxy.url).returncode == 0
        assert len(proxy.seen) == len(front.seen) == 4
        assert node.once(front.url, token, *trusting, HTTPS_PROXY=proxy.url, NO_PROXY="127.0.0.1").returncode == 0
        assert (len(proxy.seen), len(front.seen)) == (4, 5)


def test_a_redirect_does_not_carry_the_token_elsewhere(node, relay, token):
    with Relay() as elsewhere:
        relay.answer = lambda seen: (302, {"Location": elsewhere.url}, b"")
        result = node.once(relay.url, token)
    assert (result.returncode, elsewhere.seen, len(node.spooled())) == (1, [], 1)
    assert elsewhere.url in result.stderr


@pytest.mark.parametrize("body", [b"<html>Sign in to the guest network</html>", b"{}"])
def test_a_200_from_something_else_is_no_acknowledgement(node, relay, token, body):
    node.once(relay.url, token)
    relay.answer = lambda seen: (200, {}, body)
    assert node.once(relay.url, token).returncode == 1
    assert len(node.spooled()) == 1


def test_a_refused_snapshot_is_kept_aside_and_blocks_no_other(node, relay, token):
    relay.answer = lambda seen: (422, {}, b'{"detail": "too deep"}') if "sections" in seen.document else None
    result = node.once(relay.url, token)
    assert (result.returncode, node.spooled()) == (1, [])
    assert "too deep" in result.stderr
    assert json.loads(gzip.decompress((node.state / "refused.json.gz").read_bytes())) == relay.seen[-1].document


def test_a_node_that_cannot_write_its_spool_still_reports(node, relay, token):
    node.state.mkdir()
    (node.state / "spool").write_text("in the way")
    assert node.once(relay.url, token).returncode == 0
    assert relay.calls()[-1] == ("snapshots", 200)


@pytest.mark.parametrize(
    ("arguments", "own_token", "cause"),
    [
        ((), "", "set FLEETDIFF_TOKEN"),
        ((), "two words", "must hold the token alone"),
        (("--server", "fleetdiff"), "t", "--server must be a URL"),
        (("--interval", "soon"), "t", "interval 'soon'"),
        (("--spool-megabytes", "lots"), "t", "spool size 'lots'"),
        (("--ca-file", __file__), "t", "holds no certificate"),
        (("--key-file", "absent.key"), "t", "absent.key: cannot read the redaction key"),
    ],
)
def test_a_bad_setting_is_one_line_and_exit_code_2(node, relay, arguments, own_token, cause):
    result = node.once(relay.url, own_token, *arguments)
    assert (result.returncode, result.stderr.count("\n"), relay.seen) == (2, 1, [])
    assert cause in result.stderr
