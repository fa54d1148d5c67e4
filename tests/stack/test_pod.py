"""The DaemonSet's pod under a real kubelet, beside the collector on the host.

FLEETDIFF_TEST_GUEST is a command that boots a throwaway guest for on_guest.py. Given
`--share DIR --out DIR -- COMMAND`, it runs COMMAND there as root, with the two folders as /share and /out.
"""

import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from fleetdiff.facts.extract import stable_facts
from fleetdiff.facts.split import split
from tests.stack import on_guest
from tests.stack.engine import CACHE, engine
from tests.support.compose import ROOT

pytestmark = pytest.mark.containers

KEPT = CACHE / "pod"


def static_pod():
    """The manifest's pod, with as few changes as will do."""
    _, daemonset = yaml.safe_load_all((ROOT / "deploy/collector/daemonset.yaml").read_text())
    template = daemonset["spec"]["template"]
    spec = template["spec"]
    (container,) = spec["containers"]

    # A static pod cannot refer to a Secret.
    (token,) = (volume for volume in spec["volumes"] if volume.pop("secret", None))
    token["hostPath"] = {"path": str(on_guest.TOKEN_FOLDER)}
    # Before 1.30, kubelet knows this setting only as an annotation.
    profile = container["securityContext"].pop("appArmorProfile")["type"].lower()
    annotations = {f"container.apparmor.security.beta.kubernetes.io/{container['name']}": profile}
    (server,) = (variable for variable in container["env"] if variable["name"] == "FLEETDIFF_SERVER")
    server["value"] = on_guest.SERVER
    container["env"].append({"name": "AWS_EC2_METADATA_DISABLED", "value": "true"})
    # An emulated guest is slow, and one snapshot is all that is wanted.
    container["args"] += [on_guest.PATIENCE, "--interval=1h"]

    metadata = daemonset["metadata"] | template["metadata"] | {"annotations": annotations}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def fill(share):
    pod = static_pod()
    (share / "pod.json").write_text(json.dumps(pod))
    shutil.copy(on_guest.__file__, share)
    subprocess.run([sys.executable, "-m", "fleetdiff_collector.archive", share / "fleetdiff-collector.pyz"], check=True)
    image = pod["spec"]["containers"][0]["image"]
    with engine() as containers:
        containers("build", "--file", ROOT / "deploy/collector/Dockerfile", "--tag", image, share)
        containers("save", "--output", share / "image.tar", image)
        containers("rmi", image)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    guest = shlex.split(os.environ.get("FLEETDIFF_TEST_GUEST", ""))
    assert guest, f"name a command in `make test-pod GUEST=...`\n{__doc__}"
    share = tmp_path_factory.mktemp("share")
    fill(share)
    shutil.rmtree(KEPT, ignore_errors=True)
    KEPT.mkdir(parents=True)
    subprocess.run([*guest, "--share", share, "--out", KEPT, "--", "python3", "/share/on_guest.py", "/out"], check=True)
    return {path.name.partition(".")[0]: json.loads(gzip.decompress(path.read_bytes())) for path in KEPT.glob("*.gz")}


def test_the_pod_is_the_same_node_and_reads_what_the_host_reads(sent):
    pod, host = sent["pod"], sent["host"]
    assert (pod["node"], pod["labels"]) == (host["node"], host["labels"])
    assert pod["unread"] == host["unread"] == {}
    # The host's collector runs once, so it watches for no stalls.
    assert pod["sections"].keys() == host["sections"].keys() | {"stalls"}


def test_the_pod_and_the_host_agree_on_every_fact(sent):
    pod, host = (stable_facts(split(sent[name])) for name in ("pod", "host"))
    assert host["units.kubelet.service.ActiveState"] == "active"
    assert {key: (pod.get(key), host.get(key)) for key in pod | host if pod.get(key) != host.get(key)} == {}


def test_a_pod_that_is_removed_says_that_its_node_is_leaving(sent):
    assert sent["shutdown"]["node_id"] == sent["host"]["node"]["id"]
