import json
import subprocess
import sys

import pytest

from tests.support.docs import example
from tests.support.service import FLEETDIFF, clean_environment
from tests.support.sshd import sshd


@pytest.fixture(scope="module")
def ssh_config(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("sshd")) as config:
        yield config


@pytest.fixture
def collect(ssh_config, node, tmp_path):
    def run(*arguments, config=ssh_config):
        own = ["-F", config, "--root", node.root, "--file", "/etc/app/*"]
        own += [] if "--python" in arguments else ["--python", sys.executable]
        command = [FLEETDIFF, "collect", "--out", tmp_path / "out", *own, *arguments]
        return subprocess.run(command, env=clean_environment(), capture_output=True, text=True, timeout=300)

    return run


def snapshots(tmp_path):
    return {path.name: json.loads(path.read_text()) for path in (tmp_path / "out").iterdir()}


def test_hosts_are_collected_with_one_key_and_a_dead_one_costs_only_itself(collect, node, tmp_path):
    node.write("/etc/app/app.env", "PASSWORD=hunter22\n")
    (tmp_path / "hosts").write_text("# zone b\r\nnode-b zone=b 'note=it; $(is) text'\r\n", encoding="utf-16")
    result = collect("node-a", "closed", "node-a", "--hosts-file", tmp_path / "hosts", "--label", "environment=train")

    assert result.returncode == 1
    assert "closed: failed: ssh: connect to host" in result.stderr
    assert "[3/3]" in result.stderr and "has the same id" in result.stderr
    assert "Collected 2 of 3 hosts" in result.stdout
    written = snapshots(tmp_path)
    assert sorted(written) == ["node-a.json", "node-b.json"]
    assert written["node-b.json"]["labels"] == {"environment": "train", "zone": "b", "note": "it; $(is) text"}
    (text,) = {snapshot["sections"]["files"]["/etc/app/app.env"]["text"] for snapshot in written.values()}
    assert text.startswith('PASSWORD="<redacted:')


def test_each_run_has_its_own_key_unless_one_is_given(collect, tmp_path):
    (tmp_path / "key").write_text("ab" * 32)
    keys = []
    for arguments in ([], [], ["--key-file", tmp_path / "key"], ["--key-file", tmp_path / "key"]):
        assert collect("node-a", *arguments).returncode == 0
        keys.append(snapshots(tmp_path)["node-a.json"]["redaction"]["key_id"])
    assert keys[0] != keys[1] != keys[2] == keys[3]


def test_a_banner_is_ignored_and_a_hung_host_is_given_up(collect, tmp_path):
    for name, line in (("chatty", "printf 'Welcome {'"), ("hung", "exec sleep 20")):
        (tmp_path / name).write_text(f'#!/bin/sh\n{line}\nexec {sys.executable} "$@"\n')
        (tmp_path / name).chmod(0o755)
    assert collect("node-a", "--python", tmp_path / "chatty").returncode == 0
    hung = collect("node-a", "--python", tmp_path / "hung", "--timeout", "1")
    assert hung.returncode == 2
    assert "no snapshot within 1 s" in hung.stderr
    assert list(snapshots(tmp_path)) == ["node-a.json"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["node-a", "--python", "no-such-python"], "needs Python 3.8"),
        ([], "no hosts"),
        (["--", "-v"], "is not a host"),
        (["node-a", "--label", "zone"], "is not a label"),
    ],
)
def test_errors_name_their_cause(collect, arguments, cause):
    result = collect(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr


RELAY = """
import os, select, socket, sys
with open(sys.argv[0] + ".calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
if "i-0gone" in sys.argv:
    sys.exit("An error occurred (TargetNotConnected) when calling the StartSession operation")
server = socket.create_connection(("127.0.0.1", int(sys.argv[-1].partition("=")[2])))
other_end = {0: server.fileno(), server.fileno(): 1}
while data := os.read(source := select.select(list(other_end), [], [])[0][0], 65536):
    os.write(other_end[source], data)
"""


def test_the_documented_proxy_command_carries_a_collection(collect, ssh_config, tmp_path):
    aws = tmp_path / "aws"  # named by its path, so that the real one cannot be found instead
    aws.write_text(f"#!{sys.executable}{RELAY}")
    aws.chmod(0o755)
    documented = example("how-to/collect.md", "Through Session Manager").replace(
        "ProxyCommand aws ", f"ProxyCommand {aws} "
    )
    own = ssh_config.read_text()
    port = own.rpartition(" Port ")[2].split()[0]
    # With no HostName, only the proxy can reach an instance id.
    (tmp_path / "config").write_text(own.replace("HostName 127.0.0.1", f"HostKeyAlias [127.0.0.1]:{port}") + documented)
    result = collect("i-0here", "i-0gone", config=tmp_path / "config")

    assert "Collected 1 of 2 hosts" in result.stdout and "TargetNotConnected" in result.stderr
    assert list(snapshots(tmp_path)) == ["i-0here.json"]
    asked = f"ssm start-session --target i-0here --document-name AWS-StartSSHSession --parameters portNumber={port}"
    assert asked in (tmp_path / "aws.calls").read_text().splitlines()
