"""The limit on headers, over a real socket, however the bytes arrive."""

import socket
from contextlib import suppress
from http.client import HTTPResponse

import httpx
import pytest

from fleetdiff.server.protocol import MAX_HEADER_BYTES
from fleetdiff.server.run import background

SMALL = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"


def one_header(size):
    return b"GET /healthz HTTP/1.1\r\nHost: a\r\nX-Long: ".ljust(size - 4, b"a") + b"\r\n\r\n"


def many_headers(size):
    start = b"GET /healthz HTTP/1.1\r\nHost: a\r\n" + b"X-A: b\r\n" * (size // 8 - 10)
    return (start + b"X-Last: ").ljust(size - 4, b"a") + b"\r\n\r\n"


def long_target(size):
    return b"GET /healthz?".ljust(size - 22, b"a") + b" HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture
def connect(context):
    with background(context) as url:
        yield lambda: socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=20)


def status(connection, request, chunk):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(ConnectionError):  # the refusal may come before the last chunk has gone
        for start in range(0, len(request), chunk):
            connection.sendall(request[start : start + chunk])
    response = HTTPResponse(connection)
    response.begin()
    response.read()
    return response.status


@pytest.mark.parametrize("chunk", [1_000_000, 40_000, 1000])
def test_the_limit_is_exact_on_a_new_connection_and_on_a_kept_one(connect, chunk):
    for request in (one_header, many_headers, long_target):
        for size in (MAX_HEADER_BYTES + 1, 70_000):
            with connect() as new:
                assert status(new, request(size), chunk) == 431
            with connect() as kept:
                assert [status(kept, one_header(MAX_HEADER_BYTES), chunk) for _ in range(2)] == [200, 200]
                assert status(kept, request(size), chunk) == 431


def test_large_headers_cannot_hide_behind_another_request(connect):
    with connect() as connection:
        connection.sendall(SMALL + one_header(70_000))
        assert b"HTTP/1.1 431" in connection.makefile("rb").read()


def test_small_requests_sent_together_are_not_added_up(connect):
    last = SMALL.replace(b"Host: a", b"Connection: close")
    with connect() as connection:
        connection.sendall(one_header(30_000) * 5 + last)
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == 6
