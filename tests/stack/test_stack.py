"""docker-compose.yml in containers, used as its header says."""

import json
import subprocess
import time

import httpx
import pytest
from playwright.sync_api import expect

from fleetdiff.client import Client
from fleetdiff_collector import __version__
from tests.stack.engine import engine
from tests.support.browser import chromium, open_page
from tests.support.compose import NODES, ROOT, compose_command
from tests.support.postgres import free_port

pytestmark = pytest.mark.containers

MASKED = "us-east-1b escapes the cgroup leak only because its bootstrap fails"
LASTING = ["postgres", "service", "zone-a", "zone-b", "zone-c"]


class Stack:
    """Has its own name and ports, so a trial stack on the same machine keeps running and keeps its data."""

    def __init__(self, containers):
        web_port, mail_port = free_port(), free_port()
        self.url, self.mail_url = f"http://localhost:{web_port}", f"http://127.0.0.1:{mail_port}"
        self.containers = containers
        self._command = [*compose_command(), "--project-name", "fleetdiff-test"]
        self._environment = containers.environment | {"WEB_PORT": str(web_port), "MAIL_PORT": str(mail_port)}

    def attempt(self, *arguments):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run([*self._command, *arguments], cwd=ROOT, env=self._environment, **options)

    def compose(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, f"{arguments}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}{self.logs()}"
        return done.stdout

    def logs(self):
        return self.attempt("logs", "--tail=30").stdout

    def wait_for(self, condition):
        deadline = time.monotonic() + 400
        while not (result := condition()):
            assert time.monotonic() < deadline, self.logs()
            time.sleep(2)
        return result

    def token(self):
        return self.compose("exec", "-T", "service", "cat", "/tokens/admin").strip()

    def inspect(self, service):
        (found,) = json.loads(self.containers("inspect", self.compose("ps", "--all", "--quiet", service).strip()))
        return found


@pytest.fixture(scope="module")
def stack():
    with engine() as containers:
        stack = Stack(containers)
        stack.compose("down", "--volumes")  # what an interrupted run left
        try:
            stack.compose("up", "--build", "--detach")
            yield stack
        finally:
            stack.compose("--profile=tests", "down", "--volumes")


@pytest.fixture(scope="module")
def api(stack):
    api = Client(stack.url, stack.token())
    stack.wait_for(lambda: [group.nodes for each in api.report().environments for group in each.groups] == [NODES] * 3)
    return api


def test_the_first_page_shows_the_incident_and_leads_to_its_cause(stack, api):
    with chromium() as browser, open_page(browser, stack.url) as page:
        page.goto("/")
        page.get_by_label("Token").fill(stack.token())
        page.get_by_role("button", name="Sign in").click()
        heading = page.get_by_role("heading", level=1)
        expect(heading).to_contain_text(MASKED, timeout=90_000)
        heading.get_by_role("link").click()
        cause = page.get_by_role("row").filter(has=page.get_by_role("link", name="bootstrap.url.kubelet", exact=True))
        expect(cause).to_contain_text("k8s-cache.example", timeout=90_000)
        assert page.complaints == []


def test_the_report_is_mailed_with_a_link_to_the_page(stack, api):
    def mails():
        listed = httpx.get(f"{stack.mail_url}/api/v1/messages").json()["messages"]
        return [httpx.get(f"{stack.mail_url}/api/v1/message/{each['ID']}").json() for each in listed]

    mail, *_ = stack.wait_for(lambda: [mail for mail in mails() if MASKED in " ".join(mail["Text"].split())])
    assert [recipient["Address"] for recipient in mail["To"]] == ["oncall@example.com"]
    assert f"{stack.url}/" in mail["Text"]


def test_the_nodes_are_collectors_that_read_everything_and_keep_checking_in(stack, api):
    assert sorted(finding.kind for finding in api.report().findings) == ["drift", "hazard", "masked"]
    nodes = [api.node(node.id) for node in api.nodes()]
    assert [(node.collector, node.unread) for node in nodes] == [(__version__, {})] * 3 * NODES

    leaking, dying = next(node for node in nodes if node.labels["zone"] == "us-east-1a"), "cgroups.memory_dying"
    stack.wait_for(lambda: api.node(leaking.id).measures[dying] > leaking.measures[dying])


@pytest.mark.parametrize("service", ["postgres", "mail", "service", "zone-a"])
def test_no_container_is_root_or_can_gain_a_capability(stack, service):
    lines = stack.compose("exec", "-T", service, "cat", "/proc/1/status").splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert "0" not in status["Uid"]
    assert (int(status["CapBnd"][0], 16), status["NoNewPrivs"]) == (0, ["1"])


def test_a_zone_reaches_the_service_and_not_the_database(stack):
    (network,) = stack.inspect("postgres")["NetworkSettings"]["Networks"].values()
    database = (network["IPAddress"], 5432)

    def reaches(service, address):
        connect = f"import socket; socket.create_connection({address!r}, 5)"
        return stack.attempt("exec", "-T", service, "python", "-c", connect).returncode == 0

    assert reaches("zone-a", ("service", 8000))
    assert reaches("service", database)
    assert not reaches("zone-a", database)


def test_the_stack_stops_cleanly_and_comes_back_with_its_token_nodes_and_findings(stack, api):
    token, seen = stack.token(), {node.id: node.seen_at for node in api.nodes()}
    findings = {finding.id for finding in api.report().findings}
    assert [stack.inspect(service)["RestartCount"] for service in LASTING] == [0] * len(LASTING), stack.logs()
    stack.compose("stop")
    assert [stack.inspect(service)["State"]["ExitCode"] for service in LASTING] == [0] * len(LASTING), stack.logs()

    stack.compose("down")
    stack.compose("up", "--detach")
    assert stack.token() == token
    assert {node.id for node in api.nodes()} == set(seen)
    seen = {node.id: node.seen_at for node in api.nodes()}
    stack.wait_for(lambda: all(node.seen_at > seen[node.id] for node in api.nodes()))
    assert {finding.id for finding in api.report().findings} == findings


def test_the_tests_image_runs_tests_on_the_stacks_database(stack):
    output = stack.compose("run", "--rm", "--build", "-T", "tests", "tests/access/test_tokens.py")
    assert " passed" in output.splitlines()[-1]
