"""Shipping an image that no node runs yet."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from fleetdiff.demo.fleet import NOW, SimulatedFleet
from fleetdiff.demo.setup import MIRROR_URL, NEXT_IMAGE, NEXT_LEAKY_IMAGE
from fleetdiff.facts.split import split
from fleetdiff.model.rollouts import Rollout
from tests.support.docs import example
from tests.support.fleets import put
from tests.support.gate import A, checked, checked_nodes, fleet_of, snapshots_of, write_snapshots
from tests.support.service import FLEETDIFF

ROLLOUT = Rollout(name="next", environment="train", first=[A.name], deadline=NOW + timedelta(days=1))
# Stands for both of the user's scripts: it relaunches one node of the zone, or all, and reports them.
DEPLOY = """
import json, os, subprocess, sys
from datetime import UTC, datetime, timedelta
from fleetdiff.demo.fleet import SimulatedFleet
from fleetdiff.demo.setup import NEXT_IMAGE
now = datetime.now(UTC) + timedelta(seconds=1)
nodes = [node for node in SimulatedFleet(3, scenario="clean", now=now) if node.zone.name == sys.argv[1]]
with open("deployed.jsonl", "w") as file:
    for node in nodes[: 1 if sys.argv[0].endswith("canary") else None]:
        node.image, node.launched_at = NEXT_IMAGE, now - timedelta(minutes=10)
        print(json.dumps(node.snapshot(now)), file=file)
subprocess.run(["fleetdiff", "push", "deployed.jsonl"], check=True)
"""


def with_canary(image, minutes, **options):
    launched = SimulatedFleet(4, scenario="clean").launch(0, NOW - timedelta(minutes=minutes), image=image, **options)
    return [*fleet_of("clean"), launched]


def awaited(fleet, image=NEXT_IMAGE, canary=1, status=None):
    snapshots = snapshots_of(fleet)
    if status:
        put(snapshots[-1:], "bootstrap", "status", status)
    return checked_nodes(
        list(map(split, snapshots)),
        zone=A.name,
        converged=True,
        canary=canary,
        expect={"image.ami_id": image.ami_id},
        rollouts=[ROLLOUT],
    )


def test_a_canary_counts_once_it_has_booted():
    assert awaited(with_canary(NEXT_IMAGE, 15)).verdict == "pass"
    for waiting in (
        awaited(fleet_of("clean")),
        awaited(with_canary(NEXT_IMAGE, 1), status="running"),
        awaited(with_canary(NEXT_IMAGE, 15), canary=2),
        awaited(with_canary(NEXT_IMAGE, 15), canary=None),
    ):
        assert waiting.verdict == "unknown" and waiting.lacks_only_convergence


def test_a_sick_canary_stops_the_image():
    assert awaited(with_canary(NEXT_IMAGE, 15, kubelet_url=MIRROR_URL)).verdict == "fail"
    soaked = with_canary(NEXT_LEAKY_IMAGE, 45)
    assert checked(soaked, zone=A.name, image=NEXT_LEAKY_IMAGE.ami_id, rollouts=[ROLLOUT]).verdict == "fail"


@pytest.mark.slow
def test_the_documented_pipeline_ships_an_image_that_no_node_runs(live_service, tmp_path):
    for name in ("deploy", "deploy-canary"):
        (tmp_path / name).write_text(f"#!{sys.executable}{DEPLOY}")
        (tmp_path / name).chmod(0o755)
    now = datetime.now(UTC)
    write_snapshots(tmp_path / "fleet.jsonl", snapshots_of(SimulatedFleet(3, scenario="clean", now=now), now))
    settings = {"FLEETDIFF_SERVER": live_service.url, "IMAGE": NEXT_IMAGE.ami_id, "VERSION": "7", "SOAK_SECONDS": "0"}
    settings["PATH"] = f"{Path(FLEETDIFF).parent}{os.pathsep}{os.environ['PATH']}"

    def shell(script):
        options = {"cwd": tmp_path, "env": live_service.env | settings, "capture_output": True, "text": True}
        return subprocess.run(["sh", "-c", script], timeout=300, **options)

    assert shell('fleetdiff push fleet.jsonl && fleetdiff check --environment train --image "$IMAGE"').returncode == 3
    shipped = shell(
        example("how-to/gate.md", "A shell pipeline").replace("--wait 20m", "--wait 9s").replace("45m", "9s")
    )
    assert shipped.returncode == 0, shipped.stdout + shipped.stderr
    assert shipped.stdout.count("PASS") == 7 and "Ended the rollout image-7" in shipped.stdout
