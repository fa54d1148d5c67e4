import asyncio
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import event, select

from fleetdiff.api import auth
from fleetdiff.client import ClientError
from fleetdiff.server.app import create_app
from fleetdiff.service import tokens
from fleetdiff.service.context import Context
from tests.support.tables import all_tables

ADMIN_ROUTE = "/api/v1/audit"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_token_is_shown_once_and_no_table_holds_it(client, db):
    reply = client.post("/api/v1/tokens", json={"scope": "admin", "name": "ci"})
    token = reply.json()["token"]
    secret = token.rpartition("_")[2]

    assert (reply.status_code, reply.headers["Cache-Control"]) == (201, "no-store")
    assert client.get(ADMIN_ROUTE, headers=bearer(token)).status_code == 200
    assert secret not in client.get("/api/v1/tokens").text
    with db.connect() as connection:
        stored = repr([connection.execute(select(table)).all() for table in all_tables().sorted_tables])
    assert "ci" in stored and secret not in stored


def test_knowing_the_id_is_not_enough_even_once_the_token_is_remembered(api, client):
    token = api.create_token("admin").token
    forged = token[:-1] + ("0" if token[-1] != "0" else "1")

    statuses = [client.get(ADMIN_ROUTE, headers=bearer(each)).status_code for each in (forged, token, forged)]
    assert statuses == [401, 200, 401]


@pytest.mark.parametrize(
    "value", [b"", b"Bearer", b"Bearer  ", b"Basic YTpi", b"Bearer \xff\xfe", b"Bearer " + b"a" * 9000]
)
def test_what_is_no_token_gets_401(client_for, value):
    reply = client_for(None).get(ADMIN_ROUTE, headers={"Authorization": value})
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_remembered_token_expires_on_time(api, client, clock):
    token = api.create_token("admin", lifetime=timedelta(minutes=10)).token
    clock.advance(minutes=9)
    assert client.get(ADMIN_ROUTE, headers=bearer(token)).status_code == 200
    clock.advance(minutes=1)
    assert client.get(ADMIN_ROUTE, headers=bearer(token)).json() == {
        "detail": "this token expired at 2026-03-02 09:25 UTC"
    }


def test_revocation_is_at_once_here_and_at_the_next_poll_on_another_replica(api, client, context, clock, monkeypatch):
    monkeypatch.setattr(auth, "REVOCATION_POLL_SECONDS", 3600)
    new = api.create_token("admin")
    replica = TestClient(create_app(Context(context.settings, context.db, clock)), headers=bearer(new.token))
    assert replica.get(ADMIN_ROUTE).status_code == client.get(ADMIN_ROUTE, headers=bearer(new.token)).status_code == 200

    assert api.revoke_token(new.id).state == "revoked"

    assert client.get(ADMIN_ROUTE, headers=bearer(new.token)).json() == {"detail": "this token was revoked"}
    monkeypatch.setattr(auth, "REVOCATION_POLL_SECONDS", 0)
    assert replica.get(ADMIN_ROUTE).status_code == 401


def test_a_remembered_node_token_costs_no_query(client_for, db, clock, monkeypatch):
    monkeypatch.setattr(auth, "REVOCATION_POLL_SECONDS", 3600)
    node = client_for("node")
    node.get(ADMIN_ROUTE)
    statements = []
    event.listen(db.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))

    for _ in range(12):
        clock.advance(minutes=5)
        assert node.get(ADMIN_ROUTE).status_code == 403

    assert statements == []


def test_tokens_that_are_new_together_share_their_queries(context, db):
    secrets = [tokens.enroll(context, f"i-{number}", actor="test").token for number in range(30)]
    tokens.revoke(context, auth.id_of(revoked := secrets.pop()), actor="test")
    forged = secrets[0][:-48] + "0" * 48
    authenticator, statements = auth.Authenticator(context), []
    event.listen(db.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))

    async def everyone():
        scopes = [{"headers": [(b"authorization", f"Bearer {each}".encode())]} for each in (revoked, forged, *secrets)]
        return await asyncio.gather(*map(authenticator.bearer, scopes), return_exceptions=True)

    refused, unknown, *admitted = asyncio.run(everyone())
    assert (str(refused), str(unknown)) == ("this token was revoked", "this service does not know the token")
    assert [principal.node_id for principal in admitted] == [f"i-{number}" for number in range(29)]
    assert sum("tokens" in statement for statement in statements) <= 6
    assert {tokens.get(context, auth.id_of(each)).last_used_at for each in secrets} == {context.now()}


def test_the_list_leaves_out_nodes_and_ended_tokens_unless_asked(api, clock):
    api.create_token("read", name="short", lifetime=timedelta(hours=1))
    api.revoke_token(api.create_token("read", name="gone").id)
    api.enroll("i-1")
    clock.advance(hours=2)

    assert [(token.name, token.last_used_at) for token in api.tokens()] == [("test-admin", clock.now)]
    ended = api.tokens(scope="read", include_ended=True)
    assert {token.name: token.state for token in ended} == {"short": "expired", "gone": "revoked"}
    assert [token.node_id for token in api.tokens(scope="node")] == ["i-1"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"scope": "node"}, "scope: Input should be"),
        ({"scope": "read", "name": "a\x1b[2J"}, "printable"),
        ({"scope": "read", "expires_in_seconds": 10**30}, "expires_in_seconds"),
        ({"scope": "read", "expires": "90d"}, "expires: Extra inputs"),
    ],
)
def test_a_bad_request_makes_no_token(api, client, body, cause):
    reply = client.post("/api/v1/tokens", json=body)
    assert reply.status_code == 422 and cause in reply.json()["detail"]
    assert len(list(api.tokens())) == 1


def test_revoking_an_unknown_token_says_so(api):
    with pytest.raises(ClientError, match="no token has the id 'nope'") as refusal:
        api.revoke_token("nope")
    assert refusal.value.status == 404


def test_the_audit_log_names_who_did_what_once_and_pages(api, client):
    new = api.create_token("deploy", name="ci")
    api.revoke_token(new.id)
    api.revoke_token(new.id)

    entries = list(api.audit_log(subject=new.id))
    assert [(entry.actor, entry.action) for entry in entries] == [
        ("test-admin", "token.revoke"),
        ("test-admin", "token.create"),
    ]
    assert [item["id"] for item in api.pages(ADMIN_ROUTE, {"limit": 1})] == [3, 2, 1]
    assert list(api.audit_log(action="tok%")) == []
    assert client.get(ADMIN_ROUTE, params={"cursor": "PmFiYw"}).status_code == 422


def test_housekeeping_forgets_only_the_tokens_of_nodes_long_gone(api, client, context, clock):
    gone, alive = api.enroll("i-gone").token, api.enroll("i-alive").token
    client.get(ADMIN_ROUTE, headers=bearer(gone))
    clock.advance(days=89)
    client.get(ADMIN_ROUTE, headers=bearer(alive))
    clock.advance(days=2)

    tokens.housekeep(context)

    assert [client.get(ADMIN_ROUTE, headers=bearer(token)).status_code for token in (gone, alive)] == [401, 403]
    assert [entry.action for entry in api.audit_log()] == ["token.create"]
