"""Walks every route with every kind of caller. What is not listed here must be `read` to GET, and `admin` to change."""

import pytest

from tests.support.routes import all_routes, filled

CALLERS = (None, "enroll", "node", "ingest", "read", "deploy", "admin")
ANYONE = set(CALLERS)
READERS = {"read", "deploy", "admin"}
DEPLOYERS = {"deploy", "admin"}
WRITERS = {"node", "ingest", "admin"}
ADMINS = {"admin"}

EXCEPTIONS = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /collector.pyz": ANYONE,
    "GET /collector.pyz.sha256": ANYONE,
    "GET /static": ANYONE,
    "GET /sign-in": ANYONE,
    "POST /api/v1/enroll": {"enroll", "ingest", "admin"},
    "GET /api/v1/redaction-key": {"node", "ingest", "deploy", "admin"},
    "POST /api/v1/snapshots": WRITERS,
    "POST /api/v1/checkins": WRITERS,
    "POST /api/v1/shutdowns": WRITERS,
    "GET /api/v1/tokens": ADMINS,
    "GET /api/v1/tokens/{token_id}": ADMINS,
    "GET /api/v1/audit": ADMINS,
    "GET /tokens": ADMINS,
    "GET /audit": ADMINS,
    "POST /api/v1/checks": READERS,
    "POST /api/v1/explain": READERS,
    "POST /explain": READERS,
    "POST /preflight": READERS,
    "POST /side-by-side": READERS,
    "POST /api/v1/schedule-previews": READERS,
    "POST /api/v1/deploys": DEPLOYERS,
    "POST /api/v1/rollouts": DEPLOYERS,
    "DELETE /api/v1/rollouts/{name}": DEPLOYERS,
    "POST /changes": DEPLOYERS,
    "POST /rollouts": DEPLOYERS,
    "POST /rollouts/end": DEPLOYERS,
}
# Whoever calls, these may end at the sign-in page; test_sign_in.py has their cases.
SESSION_FORMS = ("POST /sign-in", "POST /sign-out")


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def is_refused(reply):
    return reply.status_code in (401, 403) or reply.headers.get("Location", "").startswith("/sign-in")


def misjudged(app, client_for):
    callers = {scope: client_for(scope) for scope in CALLERS}
    wrong = {}
    for method, path in all_routes(app):
        name = f"{method} {path}"
        if name not in SESSION_FORMS:
            replies = {
                scope: each.request(method, filled(path), follow_redirects=False) for scope, each in callers.items()
            }
            admitted = {scope for scope, reply in replies.items() if not is_refused(reply)}
            if admitted != EXCEPTIONS.get(name, READERS if method == "GET" else ADMINS):
                wrong[name] = admitted
    return wrong


def test_each_route_admits_exactly_the_scopes_it_should(app, client_for):
    assert misjudged(app, client_for) == {}
    assert set(EXCEPTIONS) <= {f"{method} {path}" for method, path in all_routes(app)}


def test_the_walk_notices_a_route_that_forgot_to_ask(client_for, app):
    app.router.routes.clear()
    app.get("/new-page")(lambda: "open")
    app.post("/api/v1/new")(lambda: "any token")
    assert misjudged(app, client_for) == {"GET /new-page": ANYONE, "POST /api/v1/new": ANYONE - {None}}
