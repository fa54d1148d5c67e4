"""`fleetdiff serve` as a real process."""

import hashlib
import json
import socket
import subprocess
import sys
from functools import partial

import httpx
import psutil
import pytest

from fleetdiff_collector import __version__
from tests.support.node import wait_for
from tests.support.postgres import OwnPostgres
from tests.support.service import FLEETDIFF, clean_environment

pytestmark = pytest.mark.server


eventually = partial(wait_for, seconds=120)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_request_in_flight_is_finished_on_sigterm_and_the_log_is_json(live_service):
    port = httpx.URL(live_service.url).port
    body = b'{"scope": "read"}'
    head = f"POST /api/v1/tokens HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {live_service.token}\r\n"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        assert b"100 Continue" in connection.recv(1000)
        live_service.process.terminate()
        eventually(lambda: not is_listening(port))
        connection.sendall(body)
        assert connection.recv(1000).startswith(b"HTTP/1.1 201")

    assert live_service.process.wait(120) == 0
    lines = [json.loads(line) for line in live_service.log().splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    assert [line["status"] for line in lines if line.get("path") == "/api/v1/tokens"] == [201]
    assert "fd_" not in live_service.log()


def test_workers_serve_and_do_not_outlive_a_killed_parent(start_service):
    service = start_service(None, "--workers", "2")
    children = psutil.Process(service.process.pid).children()
    try:
        assert len([child for child in children if "spawn_main" in " ".join(child.cmdline())]) == 2
        assert [token.scope for token in service.client().tokens()] == ["admin"]
        service.process.kill()
        eventually(lambda: not is_listening(httpx.URL(service.url).port))
    finally:
        for child in children:
            if child.is_running():
                child.kill()


def test_without_its_database_it_is_alive_but_not_ready_and_recovers(start_service):
    with OwnPostgres() as postgres:
        service = start_service(postgres.empty_database())
        http = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}, timeout=60)
        assert http.get("/api/v1/tokens").status_code == 200

        postgres.stop()
        for path in ("/readyz", "/api/v1/tokens", "/api/v1/report", "/metrics", "/"):
            reply = http.get(path)
            assert (path, reply.status_code, reply.headers.get("Retry-After")) == (path, 503, "5")
        assert http.get("/healthz").status_code == 200

        postgres.start()
        assert http.get("/readyz").status_code == http.get("/api/v1/tokens").status_code == 200
        service.kill()


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({}, "Address already in use; choose another with --host or --port"),
        ({"FLEETDIFF_DATABASE_URL": "mysql://db/fleetdiff"}, "mysql databases are not supported"),
        ({"FLEETDIFF_CONFIG": "missing.toml"}, "missing.toml: no such file"),
    ],
)
def test_what_stops_the_start_is_one_line(tmp_path, environment, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [FLEETDIFF, "serve", "--port", "0" if environment else str(taken.getsockname()[1])]
        ended = subprocess.run(
            command, env=clean_environment(**environment), cwd=tmp_path, capture_output=True, text=True
        )
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert cause in ended.stderr


def test_the_collector_that_it_serves_runs_and_matches_its_checksum(client_for, tmp_path):
    anyone = client_for(None)
    archive = anyone.get("/collector.pyz").content
    (tmp_path / "collector.pyz").write_bytes(archive)

    assert anyone.get("/collector.pyz.sha256").text == f"{hashlib.sha256(archive).hexdigest()}  collector.pyz\n"
    assert __version__ in subprocess.check_output(
        [sys.executable, "-S", tmp_path / "collector.pyz", "--version"], text=True
    )
