import re
import signal
import socket
import subprocess

import httpx
import pytest

from tests.support.service import FLEETDIFF, clean_environment

pytestmark = pytest.mark.server


def test_it_prints_the_findings_serves_the_page_stops_the_fix_and_leaves_nothing(tmp_path):
    environment = clean_environment(TMPDIR=tmp_path, FLEETDIFF_DATABASE_URL=f"sqlite:///{tmp_path}/real.db")
    command = [FLEETDIFF, "demo", "--port", "0", "--nodes", "2"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed and (line := demo.stdout.readline()):
                printed += line
            assert "ecs.service" in printed and "mirror.example.com" in printed, demo.stderr.read()
            page = httpx.get(re.search(r"Open (\S+)", printed)[1], trust_env=False, timeout=60)
            assert page.status_code == 200 and "simulated" in page.text.lower()

            suggested = printed[printed.index("  export ") :].split("\n\n")[0]
            check = subprocess.run(["sh", "-c", suggested], env=environment, capture_output=True, text=True)
            assert check.returncode == 1 and "ecs.service will start" in check.stdout, check.stderr
        finally:
            demo.send_signal(signal.SIGINT)
            _, errors = demo.communicate(timeout=60)
    assert demo.returncode == 0 and "Traceback" not in errors
    assert list(tmp_path.iterdir()) == []


def test_a_port_that_was_asked_for_and_is_busy_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        command = [FLEETDIFF, "demo", "--once", "--nodes", "2", "--port", str(busy.getsockname()[1])]
        done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == 2 and "cannot listen" in done.stderr.splitlines()[-1]


def test_the_usual_port_gives_way_when_it_is_busy(monkeypatch, capsys):
    from fleetdiff.cli import demo

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        monkeypatch.setattr(demo, "_USUAL_PORT", busy.getsockname()[1])
        demo.demo(port=None, nodes=2, once=True)
    assert "FAIL" in capsys.readouterr().out.splitlines()[-1]
