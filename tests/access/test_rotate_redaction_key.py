"""The service's key is replaced, and collectors follow."""

from datetime import timedelta

import pytest

from fleetdiff.client import ClientError
from fleetdiff.model.waivers import WaiverSpec
from fleetdiff.server import doctor
from fleetdiff.service import key_rotation
from fleetdiff.service.context import Context
from fleetdiff_collector.delivery.courier import Courier
from fleetdiff_collector.errors import Undelivered
from fleetdiff_collector.redact import Redactor
from tests.support.fleets import edit_user_data
from tests.support.node import RecordedNode
from tests.support.small_snapshots import small_snapshot
from tests.support.world import World


def test_a_real_collector_takes_up_the_new_key_without_enrolling_again(live_service, tmp_path):
    api, node = live_service.client(), RecordedNode(tmp_path)
    node.write("/etc/app/secret.env", "PASSWORD=hunter22\n")
    assert node.once(live_service.url, live_service.new_token("enroll")).returncode == 0
    api.rotate_redaction_key()
    assert "took up the fleet's new redaction key" in node.once(live_service.url, "").stderr
    assert node.once(live_service.url, "").returncode == 0
    (held,) = api.export_snapshots()
    assert Redactor(bytes.fromhex(api.redaction_key().redaction_key)).mark("hunter22") in str(held)
    node.close()


def test_a_collector_that_cannot_fetch_the_key_goes_on_with_its_own(tmp_path, capsys):
    class Service:
        server = "http://127.0.0.1"

        def post(self, path, token, document):
            return {"token": "t", "redaction_key": "ab" * 32, "receipt": "r", "key_id": "another"}

        def get(self, path, token):
            raise Undelivered("it answered 503", 503)

    courier = Courier("i-1", Service(), lambda: "t", str(tmp_path), 2**20)
    courier.enrol()
    courier.accept(small_snapshot(node_id="i-1"))
    courier.deliver()
    assert (courier.waiting, courier.key.hex()) == (0, "ab" * 32)
    assert "cannot fetch the fleet's new redaction key" in capsys.readouterr().err


def test_every_replica_names_the_new_key_and_takes_snapshots_under_the_old(context, clock, api, client_for):
    node, old = client_for("node", node_id="i-1"), api.redaction_key()

    def check_in(key):
        snapshot = Redactor(bytes.fromhex(key.redaction_key)).snapshot(small_snapshot(clock.advance(minutes=1), "i-1"))
        receipt = node.post("/api/v1/snapshots", json=snapshot).json()
        said = next(each for each in doctor.examine(context) if each.check == "redaction")
        return receipt["status"], receipt["key_id"], said.status

    assert api.rotate_redaction_key(dry_run=True).key_id is None
    assert check_in(old) == ("stored", old.key_id, "ok")
    rotation = key_rotation.rotate(Context(context.settings, context.db), actor="another replica")
    assert api.enroll("i-2").key_id == rotation.key_id != old.key_id
    assert check_in(old) == ("stored", rotation.key_id, "warning")
    assert check_in(api.redaction_key()) == ("stored", rotation.key_id, "ok")
    (entry,) = api.audit_log(action="key")
    assert entry.detail == {"key_id": rotation.key_id, "previous_key_id": old.key_id}


def test_a_waiver_that_names_hashes_holds_a_rotation_back(context, clock, api):
    def edit(snapshot):
        if snapshot["labels"]["zone"].endswith("b"):
            edit_user_data([snapshot], "b52519d45c1e4fc7", "0123456789abcdef")

    world = World(context, clock)
    world.edit = edit
    world.step(minutes=1)
    spec = {"finding": world.alarms()[0].id, "reason": "known", "expires_at": clock.now + timedelta(days=1)}
    waiver = api.create_waiver(WaiverSpec(**spec))
    with pytest.raises(ClientError, match=f"these waivers name: {waiver.id}"):
        api.rotate_redaction_key()
    assert api.rotate_redaction_key(force=True).key_id
    api.revoke_waiver(waiver.id)
    api.create_waiver(WaiverSpec(**spec, any_value=True))
    assert api.rotate_redaction_key().key_id
