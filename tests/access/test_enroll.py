from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetdiff.service import redaction_key, tokens
from fleetdiff.service.context import Context
from fleetdiff_collector.redact import Redactor


@pytest.fixture
def enroll(client_for):
    enroller = client_for("enroll")
    return lambda node_id: enroller.post("/api/v1/enroll", json={"node_id": node_id})


@pytest.fixture
def report(client):
    def send(token, node_id):
        snapshot = {"format": 1, "collected_at": "2026-03-02T09:15:00Z", "node": {"id": node_id}}
        return client.post("/api/v1/snapshots", json=snapshot, headers={"Authorization": f"Bearer {token}"}).status_code

    return send


def test_a_node_token_speaks_for_its_own_node_only(enroll, report, client):
    token = enroll("i-1").json()["token"]
    leaving = {"node_id": "i-2", "at": "2026-03-02T09:15:00Z"}

    assert (report(token, "i-1"), report(token, "i-2")) == (200, 403)
    assert (
        client.post("/api/v1/shutdowns", json=leaving, headers={"Authorization": f"Bearer {token}"}).status_code == 403
    )


def test_every_node_replica_and_deployer_gets_the_same_key(enroll, client_for, context):
    first, second = enroll("i-1").json(), enroll("i-2").json()
    key = {name: first[name] for name in ("redaction_key", "key_id")}

    assert second["redaction_key"] == first["redaction_key"] and second["token"] != first["token"]
    assert first["key_id"] == Redactor(bytes.fromhex(first["redaction_key"])).key_id
    assert client_for("deploy").get("/api/v1/redaction-key").json() == key
    assert redaction_key.described(Context(context.settings, context.db)).model_dump() == key


def test_enrolling_a_live_node_again_ends_its_token_and_leaves_a_trace(enroll, report, api):
    earlier = enroll("i-1").json()["token"]
    assert report(earlier, "i-1") == 200

    later = enroll("i-1").json()["token"]

    assert (report(earlier, "i-1"), report(later, "i-1")) == (401, 200)
    trace = next(api.audit_log())
    assert (trace.action, trace.subject, trace.actor) == ("node.reenroll", "i-1", "test-enroll")
    assert trace.detail["earlier_token_last_used_at"] == "2026-03-02T09:15:00Z"
    assert trace.detail["address"] == "testclient"


def test_first_enrolments_are_logged_but_do_not_bury_the_rest(enroll, api):
    enroll("i-1")
    assert {entry.action for entry in api.audit_log()} == {"token.create"}
    assert [entry.subject for entry in api.audit_log(action="node")] == ["i-1"]


def test_with_refuse_a_node_in_use_keeps_its_token_until_an_admin_revokes_it(enroll, report, api, context):
    context.settings.reenroll = "refuse"
    enroll("i-1")  # This reply is lost on its way: the node asks again.
    token = enroll("i-1").json()["token"]
    assert report(token, "i-1") == 200

    assert enroll("i-1").status_code == 409
    assert report(token, "i-1") == 200
    assert next(api.audit_log()).action == "node.reenroll_refused"

    api.revoke_token(next(api.tokens(node_id="i-1")).id)
    assert enroll("i-1").status_code == 200


def test_enrolments_at_the_same_moment_leave_one_token(context, api):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: tokens.enroll(context, "i-1", actor="test"), range(6)))

    assert len(list(api.tokens(node_id="i-1"))) == 1
    assert sorted(entry.action for entry in api.audit_log(subject="i-1")) == ["node.enroll"] + ["node.reenroll"] * 5


def test_revoking_an_enrolment_token_spares_its_nodes_unless_told(enroll, report, api):
    token, other = enroll("i-1").json()["token"], api.enroll("i-2").token
    enrolment = next(api.tokens(scope="enroll"))

    api.revoke_token(enrolment.id)
    assert (enroll("i-3").status_code, report(token, "i-1")) == (401, 200)

    api.revoke_token(enrolment.id, with_nodes=True)
    assert (report(token, "i-1"), report(other, "i-2")) == (401, 200)
