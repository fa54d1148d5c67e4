"""The client against a loopback server that answers from a script, as a proxy or a struggling service would."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fleetdiff.client import Client, ClientError, base

OK = (200, {}, b"{}")
BUSY = (503, {"Retry-After": "7"}, b'{"detail": "the database cannot be reached"}')
HANG_UP = None


@pytest.fixture
def script():
    return []


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(base, "sleep", waited.append)
    return waited


@pytest.fixture
def scripted(script, waits):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if step := script.pop(0):
                status, headers, body = step
                self.send_response_only(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}/", "token") as client:
            yield client
        server.shutdown()


def test_it_waits_as_long_as_it_is_told_then_gives_up_with_the_reason(scripted, script, waits):
    script += [BUSY, OK]
    assert scripted.request("POST", "/").json() == {}
    assert waits == [7]

    script += [BUSY] * 4
    with pytest.raises(ClientError, match="the database cannot be reached") as failure:
        scripted.request("GET", "/")
    assert (failure.value.status, script) == (503, [])


@pytest.mark.parametrize("trouble", [HANG_UP, (504, {}, b"<html>")])
def test_a_post_that_may_have_been_handled_is_sent_again_only_if_that_is_harmless(scripted, script, trouble):
    script += [trouble, OK]
    with pytest.raises(ClientError):
        scripted.request("POST", "/")
    assert script == [OK]

    script[:] = [trouble, OK, trouble, OK]
    assert scripted.request("POST", "/", retry=True).is_success and scripted.request("GET", "/").is_success


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ((302, {"Location": "/sso?state=x"}, b""), "redirects to /sso;"),
        ((200, {"Content-Type": "text/html"}, b"<html>Sign in"), "answered 200 OK, and not as fleetdiff would"),
        ((404, {}, b"[]"), "answered 404"),
    ],
)
def test_something_else_at_that_address_is_named(scripted, script, step, cause):
    script.append(step)
    with pytest.raises(ClientError, match=cause):
        scripted.request("GET", "/")


def test_a_download_that_breaks_off_is_an_error(scripted, script):
    script.append((200, {"Content-Length": 100}, b"half"))
    with pytest.raises(ClientError, match="broke off"), scripted.stream("/") as reply:
        list(reply.iter_bytes())


@pytest.mark.parametrize(
    ("server", "token", "cause"),
    [
        ("localhost:8000", "", "not a server's address"),
        ("http://", "", "not a server's address"),
        ("http://user:hunter2@localhost", "", "must hold no password"),
        ("http://localhost", "two\nlines", "check FLEETDIFF_TOKEN"),
    ],
)
def test_a_bad_address_or_token_is_refused_before_any_request(server, token, cause):
    with pytest.raises(ClientError, match=cause):
        Client(server, token)
