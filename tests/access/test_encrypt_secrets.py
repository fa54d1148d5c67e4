"""Secrets in the database: encrypted with a key, kept through its rotation, and waiting while it is missing."""

import base64

import pytest
from pydantic import SecretStr
from sqlalchemy import select

from fleetdiff.cli.main import main
from fleetdiff.client import ClientError
from fleetdiff.model.errors import InputError
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify import outbox
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.server import doctor, stored_secrets
from fleetdiff.service.keyring import Keyring
from fleetdiff.service.settings import load_settings
from fleetdiff.store.base import metadata
from fleetdiff.store.database import Database
from tests.support.digests import finding
from tests.support.pagerduty import ROUTING_KEY, PagerDuty
from tests.support.receivers import SIGNING_SECRET, HttpReceiver
from tests.support.small_snapshots import small_snapshot
from tests.support.stage import Stage

OLD, NEW, WRONG = (base64.b64encode(bytes([number]) * 32).decode() for number in (1, 251, 255))


def restart_with(context, *keys):
    context.keyring = Keyring([SecretStr(key) for key in keys])
    return stored_secrets.encrypt(context, actor="service")


def dump(db):
    return repr([db.rows(select(table)) for table in metadata.sorted_tables])


def hook(url):
    return DestinationSpec(name="hook", kind="webhook", url=f"{url}/p4th-t0ken", secret=SIGNING_SECRET)


def says(context):
    return next(f"{each.status}: {each.detail}" for each in doctor.examine(context) if each.check == "encryption")


def send(api, context, clock):
    clock.advance(minutes=1)
    api.save_schedule(ScheduleSpec(name="s", cron="@daily", destinations=["hook"]))
    api.send_now("s")
    outbox.run(context)


def test_no_table_holds_a_secret_once_there_is_a_key(context, clock, api):
    with HttpReceiver() as receiver:
        api.save_destination(hook(receiver.url))
        mail = {"to": ["a@example.com"], "sender": "b@example.com", "host": "127.0.0.1", "username": "u"}
        api.save_destination(DestinationSpec(name="mail", kind="email", password="hunter22", **mail))
        key = api.redaction_key().redaction_key
        secrets = ["p4th-t0ken", SIGNING_SECRET, "hunter22", repr(bytes.fromhex(key))]
        assert all(secret in dump(context.db) for secret in secrets)
        assert says(context).startswith("warning: the redaction key and destinations are stored in the clear; set FL")

        assert restart_with(context, OLD) == 3
        receiver.replies.append((500, {}, b""))
        send(api, context, clock)
        send(api, context, clock)
        api.save_destination(hook(receiver.url))
    assert [secret for secret in (*secrets, key, OLD) if secret in dump(context.db)] == []
    assert [each.state for each in api.deliveries()] == ["delivered"] * 2
    assert api.enroll("i-1").redaction_key == key
    assert says(context).startswith("ok")


def test_the_key_is_rotated_in_steps_and_the_old_one_is_then_not_needed(context, clock, api):
    with HttpReceiver() as receiver:
        restart_with(context, OLD)
        api.save_destination(hook(receiver.url))
        key = api.redaction_key()
        assert restart_with(context, OLD, NEW) == 0
        context.keyring = Keyring([SecretStr(NEW), SecretStr(OLD)])
        assert says(context) == "warning: 2 secrets not under the first key; run `fleetdiff key encrypt`"
        assert restart_with(context, NEW, OLD) == 2
        assert restart_with(context, NEW) == 0
        send(api, context, clock)
    assert (len(receiver.requests), api.redaction_key()) == (1, key)


@pytest.mark.parametrize(("keys", "cause"), [((WRONG,), "no key in FLEETDIFF_ENCRYPTION_KEYS"), ((), "is not set")])
def test_without_the_right_key_the_rest_works_and_nothing_is_lost(context, clock, api, client_for, keys, cause):
    with HttpReceiver() as receiver:
        restart_with(context, OLD)
        api.save_destination(hook(receiver.url))
        node, key = client_for("node", node_id="i-1"), api.redaction_key()

        assert restart_with(context, *keys) == 0
        send(api, context, clock)
        (shown,), (delivery,) = api.destinations(), api.deliveries()
        assert (shown.kind, shown.schedules, delivery.state) == ("webhook", ["s"], "pending")
        with pytest.raises(ClientError) as refusal:
            api.enroll("i-2")
        tried = api.test_destination("hook").detail
        assert all(cause in each for each in (shown.disabled, delivery.error, tried, says(context), str(refusal.value)))
        assert says(context).startswith("failed") and refusal.value.status == 503
        assert node.post("/api/v1/snapshots", json=small_snapshot(clock.now, "i-1")).json()["status"] == "stored"

        restart_with(context, OLD)
        clock.advance(minutes=1)
        outbox.run(context)
    assert (len(receiver.requests), api.redaction_key()) == (1, key)


def test_after_a_lost_key_the_doctor_s_advice_mends_everything(context, clock, api):
    with HttpReceiver() as receiver:
        restart_with(context, OLD)
        api.save_destination(hook(receiver.url))
        api.redaction_key()
        restart_with(context, NEW)
        send(api, context, clock)
        assert says(context).endswith("run `fleetdiff key rotate-redaction` and save each destination again")
        rotation = api.rotate_redaction_key()
        api.save_destination(hook(receiver.url))
        outbox.run(context)
    assert (len(receiver.requests), api.enroll("i-1").key_id) == (1, rotation.key_id)
    assert says(context).startswith("ok")


def test_a_pager_s_alerts_outlast_a_missing_key(context, clock, api, monkeypatch):
    first, second = (finding(id, kind="hazard", severity="critical") for id in ("f1", "f2"))
    with PagerDuty() as pager:
        api.save_destination(destination := pager.destination())
        stage = Stage(context, clock, monkeypatch)
        stage.watch(destinations=[destination.name])
        for keys, findings in [((), [first]), ((OLD,), [first]), ((), [first, second]), ((OLD,), [first, second])]:
            restart_with(context, *keys)
            stage.show(*findings)
            outbox.run(context)
    assert [each.json["event_action"] for each in pager.requests] == ["trigger", "trigger"]
    assert ROUTING_KEY not in dump(context.db)


def test_serve_encrypts_what_it_finds_and_starts_with_a_wrong_key(start_service, sqlite_url, monkeypatch, capsys):
    def command(keys):
        monkeypatch.setenv("FLEETDIFF_DATABASE_URL", sqlite_url)
        monkeypatch.setenv("FLEETDIFF_ENCRYPTION_KEYS", keys)
        with pytest.raises(SystemExit) as end:
            main(["key", "rotate-redaction"] if keys == WRONG else ["key", "encrypt"])
        return end.value.code, "".join(capsys.readouterr())

    assert command("")[0] == 2
    assert command(WRONG)[0] == 0
    db = Database(sqlite_url)
    db.write(metadata.tables["destinations"].insert().values(name="hook", spec=hook("http://127.0.0.1:9").revealed()))
    service = start_service(sqlite_url, FLEETDIFF_ENCRYPTION_KEYS=f"{NEW}, {OLD}\n", FLEETDIFF_JOBS="false")
    assert SIGNING_SECRET not in dump(db)
    assert "no key in FLEETDIFF_ENCRYPTION_KEYS decrypts the redaction key" in service.log()
    assert command(OLD)[0] == 2
    assert command(f"{NEW},{WRONG}") == (0, "Encrypted 1 secret with the first key.\n")
    db.close()


@pytest.mark.parametrize("bad", ["hunter22", "ab" * 32, OLD[:-4], "schlüssel"])
def test_a_key_of_the_wrong_form_stops_the_start_and_is_not_quoted(monkeypatch, bad):
    monkeypatch.setenv("FLEETDIFF_ENCRYPTION_KEYS", f"{NEW},{bad}")
    with pytest.raises(InputError) as refusal:
        load_settings()
    advice = "make one with `openssl rand -base64 32`"
    assert str(refusal.value) == f"FLEETDIFF_ENCRYPTION_KEYS: key 2 is not 32 bytes in base64; {advice}"
