import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fleetdiff_collector import imds, instance
from fleetdiff_collector.host import Host

DOCUMENT = {
    "instanceId": "i-0fedcba9876543210",
    "imageId": "ami-0aaaabbbbccccdddd",
    "instanceType": "m7g.large",
    "architecture": "arm64",
    "accountId": "444455556666",
    "region": "eu-west-1",
    "availabilityZone": "eu-west-1c",
}


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.requests.append(self.path)
        if self.server.silent:
            self.server.closing.wait()
        elif "X-aws-ec2-metadata-token-ttl-seconds" not in self.headers:
            self.reply(400)
        else:
            self.server.token = f"token-{len(self.server.requests)}"
            self.reply(self.server.token_status, self.server.token.encode())

    def do_GET(self):
        self.server.requests.append(self.path)
        item = self.path.removeprefix("/latest/")
        if self.server.next_statuses:
            self.reply(self.server.next_statuses.pop(0))
        elif self.headers["X-aws-ec2-metadata-token"] != self.server.token:
            self.reply(401)
        else:
            self.reply(200 if item in self.server.items else 404, self.server.items.get(item, b"not found"))

    def reply(self, status, body=b""):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(node, monkeypatch, no_metadata_service):
    node.remove("/run/cloud-init/instance-data.json")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.next_statuses, server.silent, server.token_status = [], [], False, 200
        server.closing = threading.Event()
        server.items = {
            "dynamic/instance-identity/document": json.dumps(DOCUMENT).encode(),
            "meta-data/placement/availability-zone-id": b"euw1-az2",
        }
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_image_and_place_without_tags_and_past_a_proxy(node, service, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{service.server_port}")  # A proxied path would be a whole URL.
    taken = node.snapshot()
    assert taken["unread"] == {}
    assert taken["sections"]["image"].items() >= {"ami_id": DOCUMENT["imageId"], "architecture": "arm64"}.items()
    assert taken["labels"].items() >= {"zone": "eu-west-1c", "zone_id": "euw1-az2", "account": "444455556666"}.items()
    assert all(path.startswith("/latest/") and "cred" not in path and "iam" not in path for path in service.requests)


def test_only_the_tags_that_give_labels_are_fetched(node, service):
    tags = {"eks:cluster-name": "serve-1c", "fleetdiff:team": "ml", "Stage": "serve", "Environment": "prod"}
    service.items["meta-data/tags/instance"] = "\n".join(tags).encode()
    service.items.update({f"meta-data/tags/instance/{key}": value.encode() for key, value in tags.items()})
    labels = node.snapshot(tags={"environment": "Stage"})["labels"]
    assert labels.items() >= {"cluster": "serve-1c", "team": "ml", "environment": "serve"}.items()
    assert "/latest/meta-data/tags/instance/Environment" not in service.requests


def test_an_expired_token_is_renewed(node, service):
    client = imds.connect(Host(str(node.root)))
    assert client.get("meta-data/no-such-item") is None
    service.token = "the old one has expired"
    assert client.text("meta-data/placement/availability-zone-id") == "euw1-az2"
    assert service.requests.count("/latest/api/token") == 2


def test_a_token_that_is_always_refused_is_renewed_only_once(node, service):
    service.next_statuses = [401] * 9
    assert "answered 401" in node.snapshot()["unread"]["labels"]
    assert service.requests.count("/latest/api/token") == 2


def test_a_throttled_call_is_tried_again(node, service):
    service.next_statuses = [429]
    assert node.snapshot()["labels"]["zone"] == "eu-west-1c"


def test_a_service_that_is_switched_off(node, service):
    service.token_status = 403
    assert "answered 403" in node.snapshot()["unread"]["labels"]


def test_silence_costs_only_the_image_and_the_place(node, service, monkeypatch):
    monkeypatch.setattr(imds, "REQUEST_SECONDS", 0.2)
    service.silent = True
    taken = node.snapshot()
    assert taken["unread"].keys() == {"labels", "image"}
    assert "did not answer" in taken["unread"]["labels"]
    assert taken["node"]["id"] == "i-0a1b2c3d4e5f60718"


def test_the_last_answer_of_this_boot_outlasts_a_failure(node, service, monkeypatch):
    before = node.snapshot()
    monkeypatch.setattr(instance, "REFRESH_SECONDS", -1)
    service.token_status = 403
    after = node.snapshot()
    assert (after["labels"], after["unread"]) == (before["labels"], {})
    node.reboot()  # A stopped instance may come back as another type.
    assert "image" in node.snapshot()["unread"]


def test_user_data_comes_from_the_service_where_there_is_no_cloud_init(node, service):
    node.remove("/var/lib/cloud", "/run/cloud-init")
    assert node.section("bootstrap")["user_data"] == []
    service.items["user-data"] = gzip.compress(b'[settings.kubernetes]\n"cluster-name" = "rocket"\n')
    taken = node.snapshot()
    assert (taken["labels"]["cluster"], taken["sections"]["bootstrap"]["status"]) == ("rocket", "unknown")


@pytest.mark.parametrize(
    ("firmware", "asked"),
    [
        ({}, False),
        ({"/sys/class/dmi/id/product_uuid": "ec2e1916-9099-7caf-fd21-012345abcdef"}, False),
        ({"/sys/hypervisor/type": "xen", "/sys/hypervisor/uuid": "ec2e1916-9099-7caf-fd21-012345abcdef"}, True),
        ({"/sys/hypervisor/type": "xen", "/sys/class/dmi/id/product_uuid": "16192EEC-9990-AF7C-FD21-0123"}, True),
    ],
)
def test_only_a_machine_that_says_it_is_ec2_asks(node, service, firmware, asked):
    node.remove("/sys/class/dmi/id/board_asset_tag")
    for path, text in firmware.items():
        node.write(path, text)
    assert (node.snapshot()["node"]["id"] == DOCUMENT["instanceId"]) == asked
    assert bool(service.requests) == asked


def test_the_sdks_switch_is_honoured(node, service, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "TRUE")
    node.snapshot()
    assert service.requests == []


def test_a_recorded_tree_has_no_default_endpoint(node, monkeypatch):
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    assert imds.connect(Host(str(node.root))) is None  # Making a client sends nothing.
