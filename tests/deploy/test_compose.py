import re
import shlex
import subprocess
import time
from email import message_from_bytes, policy

import psycopg
import pytest
from aiosmtpd.controller import Controller

from fleetdiff.client import Client
from tests.support.compose import NODES, ROOT, LocalStack, compose_command, services
from tests.support.postgres import OwnPostgres, binaries, free_port

pytestmark = pytest.mark.server


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def inbox():
    """Stands in for the mail catcher, which is an image and not a command."""
    inbox = Inbox()
    inbox.server = Controller(inbox, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    inbox.server.start()
    yield inbox
    inbox.server.stop()


@pytest.fixture
def stack(tmp_path, inbox):
    wanted = services()["postgres"]["environment"]
    with OwnPostgres() as server:
        with psycopg.connect(server.url_of("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {wanted['POSTGRES_DB']} OWNER {wanted['POSTGRES_USER']}")
        stack = LocalStack(tmp_path, server.url.port, inbox.server.port)
        yield stack
        stack.close()


def wait_for(stack, condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, stack.logs()
        time.sleep(0.5)


def test_compose_accepts_the_file_and_would_refuse_a_broken_one(tmp_path):
    def validate(text):
        command = [
            *compose_command(),
            "--project-directory",
            ROOT,
            "-f",
            "-",
            "--profile",
            "tests",
            "config",
            "--quiet",
        ]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    text = (ROOT / "docker-compose.yml").read_text()
    accepted = validate(text)
    assert (accepted.returncode, accepted.stderr) == (0, "")
    assert validate(text.replace("healthcheck:", "health_check:")).returncode != 0


def test_nothing_runs_as_root_or_listens_beyond_loopback():
    database = services()["postgres"]["environment"]
    login = f"//{database['POSTGRES_USER']}:{database['POSTGRES_PASSWORD']}@"
    for service in services().values():
        assert service["user"] not in ("0", "root")
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert all(login in value for value in service.get("environment", {}).values() if "@postgres" in value)


def test_the_dockerfile_has_the_stages_and_the_files_that_are_named():
    dockerfile = (ROOT / "Dockerfile").read_text()
    stages = set(re.findall(r"^FROM .* AS (\w+)", dockerfile, re.MULTILINE))
    copied = [
        name
        for line in re.findall(r"^COPY (?!--from)(.*)", dockerfile, re.MULTILINE)
        for name in shlex.split(line)[:-1]
    ]

    assert {service["build"]["target"] for service in services().values() if "build" in service} <= stages
    assert {"collector", "migrations", "service", "web"} <= set(copied)
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_the_stacks_own_commands_find_the_incident_and_mail_it(stack, inbox):
    assert stack.is_healthy("postgres", path=[binaries()]), stack.logs()
    assert stack.start("tokens").wait() == 0, stack.logs()
    admin = (stack.folder / "tokens" / "admin").read_text()
    assert stack.start("tokens").wait() == 0
    assert (stack.folder / "tokens" / "admin").read_text() == admin

    assert not stack.is_healthy("service")
    running = [stack.start("service")]
    wait_for(stack, lambda: stack.is_healthy("service"))
    running += [stack.start(zone) for zone in ("zone-a", "zone-b", "zone-c")]

    api = Client(f"http://127.0.0.1:{stack.port}", admin)
    wait_for(stack, lambda: [group.nodes for each in api.report().environments for group in each.groups] == [NODES] * 3)
    findings = api.report().findings
    assert {"masked", "drift", "hazard"} <= {finding.kind for finding in findings}
    assert "bootstrap.url.kubelet" in {fact.key for finding in findings for fact in finding.facts}
    wait_for(stack, lambda: any("ecs.service" in mail.get_body(("plain",)).get_content() for mail in inbox))
    assert inbox[0]["To"] == "oncall@example.com"

    for process in reversed(running):
        process.terminate()
    assert [process.wait(120) for process in running] == [0] * 4, stack.logs()


def test_the_tests_profile_runs_tests_on_the_stacks_database(stack):
    one_test = "tests/access/test_tokens.py::test_revoking_an_unknown_token_says_so"
    command = [
        *stack.services["tests"]["entrypoint"],
        "-p",
        "no:cacheprovider",
        f"--basetemp={stack.folder}/t",
        one_test,
    ]
    assert stack.start("tests", command, cwd=ROOT).wait() == 0, stack.logs()
    assert "1 passed, 1 deselected" in stack.logs()
