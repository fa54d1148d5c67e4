import copy
import hashlib
import json

from fleetdiff_collector.redact import RULES_VERSION, Redactor, key_id
from tests.support.planted import PLANTED, leaked

KEY = b"one fleet's key"


def snapshot(**sections):
    return {"format": 1, "collected_at": "2026-03-02T09:15:00Z", "node": {"id": "a"}, "sections": sections}


def redacted(key=KEY, **sections):
    return Redactor(key).snapshot(snapshot(**sections))["sections"]


def file(text):
    return {"sha256": hashlib.sha256(text.encode()).hexdigest(), "mode": "0600", "text": text}


def test_every_part_of_a_snapshot_is_redacted_and_the_original_is_untouched():
    texts = [planted.text for planted in PLANTED]
    original = snapshot(
        bootstrap={"errors": texts, "user_data": [{"content_type": "text/plain", "text": text} for text in texts]},
        files={f"/etc/{number}": file(text) for number, text in enumerate(texts)},
        units={f"{number}.service": {"Environment": text} for number, text in enumerate(texts)},
        own_probe={"deep": [{text: text} for text in texts]},
    ) | {"unread": dict(enumerate(texts)), "labels": {str(number): text for number, text in enumerate(texts)}}
    before = copy.deepcopy(original)
    result = Redactor(KEY).snapshot(original)
    assert leaked(json.dumps(result)) == []
    assert original == before
    assert result["redaction"] == {"key_id": key_id(KEY), "rules": RULES_VERSION}
    assert Redactor(KEY).snapshot(result) == result


def test_fields_are_judged_by_their_names():
    probe = {
        "password": "plain words",
        "api_key": 123456789,
        "credentials": {"username": "robot", "db": "plain words", "enabled": True},
        "command": ["agent", "--token", "plain words", "--zone", "b"],
        "env": [{"name": "DB_PASSWORD", "value": "plain words"}, {"name": "ZONE", "value": "b"}],
    }
    assert redacted(None, probe=probe, sysctl={"net.ipv4.tcp_fastopen_key": "00ab-11cd"}) == {
        "probe": {
            "password": "<redacted>",
            "api_key": "<redacted>",
            "credentials": {"username": "robot", "db": "<redacted>", "enabled": True},
            "command": ["agent", "--token", "<redacted>", "--zone", "b"],
            "env": [{"name": "DB_PASSWORD", "value": "<redacted>"}, {"name": "ZONE", "value": "b"}],
        },
        "sysctl": {"net.ipv4.tcp_fastopen_key": "<redacted>"},
    }


def test_the_names_of_packages_units_and_modules_are_not_fields():
    sections = {
        "packages": {"passwd": ["1:4.13+dfsg1-1"]},
        "units": {"refresh-token.service": {"ActiveState": "active"}},
        "containers": {"vault-token": {"state": "running"}},
        "kernel": {"release": "6.1", "modules": {"efi_secret": "2.12g"}},
    }
    assert redacted(**sections) == sections


def test_a_checksum_does_not_let_a_reader_guess_the_secret():
    files = {
        "/etc/app.env": file("PASSWORD=hunter22\n"),
        "/etc/app/token": file("hunter22\n"),
        "/etc/app/password": {"sha256": hashlib.sha256(b"hunter22").hexdigest()},
        "/etc/plain": file("maxPods=110\n"),
    }
    result = redacted(files=files)["files"]
    assert result.pop("/etc/plain") == files["/etc/plain"]
    assert "hunter22" not in json.dumps(result)
    other_fleet = redacted(b"another key", files=files)["files"]
    for path, entry in result.items():
        assert len({entry["sha256"], files[path]["sha256"], other_fleet[path]["sha256"]}) == 3


def test_without_a_key_there_is_no_key_id():
    assert Redactor(None).snapshot(snapshot())["redaction"] == {"rules": RULES_VERSION}
