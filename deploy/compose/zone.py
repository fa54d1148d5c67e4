"""One zone of the trial stack: a real collector for each node, reading a recorded tree in place of a machine.

A node's tree is trees/base with trees/leaking or trees/held-back laid over it, and each @name@ filled in.
"""

import argparse
import hashlib
import re
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

TREES = Path(__file__).with_name("trees")
USUAL_URL = "https://artifacts.example/release/v1.29.6/bin/linux/amd64/kubelet"
OTHER_URL = "https://k8s-cache.example/kubernetes/stable/linux-amd64/kubelet"
# Zone b's URL fails its bootstrap, which holds back the agent that crash-loops and leaks in the other two.
ZONES = {"a": ("leaking", USUAL_URL), "b": ("held-back", OTHER_URL), "c": ("leaking", USUAL_URL)}
NODES = 4
INTERVAL_SECONDS = 15
SECONDS_PER_RESTART = 18
DAY = 86400


def blanks(zone: str, number: int, first_start: float, now: float) -> dict[str, object]:
    """What is a node's own, and what moves."""
    layer, url = ZONES[zone]
    seed = hashlib.sha256(f"{zone}{number}".encode()).hexdigest()
    address = f"10.{16 * (list(ZONES).index(zone) + 1)}.0.{10 + number}"
    booted = int(first_start) - (8 + number) * DAY
    restarts = int(now - booted) // SECONDS_PER_RESTART if layer == "leaking" else 0
    return {
        "zone": zone,
        "kubelet_url": url,
        "instance_id": f"i-0{seed[:16]}",
        "boot_id": uuid.UUID(seed[32:]),
        "address": address,
        "hostname": "ip-" + address.replace(".", "-"),
        "boot_epoch": booted,
        "launched_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(booted)),
        "booted": time.strftime("%a %Y-%m-%d %H:%M:%S UTC", time.gmtime(booted + 30)),
        "now": time.strftime("%a %Y-%m-%d %H:%M:%S UTC", time.gmtime(now)),
        "restarts": restarts,
        "memory_cgroups": 200 + 10 * number + restarts,
    }


def lay_out(root: Path, zone: str, values: Mapping[str, object]) -> None:
    for layer in (TREES / "base", TREES / ZONES[zone][0]):
        for source in filter(Path.is_file, layer.rglob("*")):
            text = re.sub(r"@(\w+)@", lambda blank: str(values[blank[1]]), source.read_text())
            target = root / source.relative_to(layer)
            if not target.exists() or target.read_text() != text:
                # Renamed into place, since the collector may be reading.
                target.parent.mkdir(parents=True, exist_ok=True)
                draft = root.with_name("draft")
                draft.write_text(text)
                draft.replace(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `fleetdiff-collector run`.")
    parser.add_argument("zone", choices=ZONES)
    parser.add_argument("folder", type=Path, help="keeps the trees and the collectors' state")
    options, flags = parser.parse_known_args()
    # The nodes' ages count from the first start, so a restart of the stack is no reboot.
    mark = options.folder / "first-start"
    if not mark.exists():
        mark.touch()
    nodes = [options.folder / f"node-{number}" for number in range(NODES)]

    def advance() -> None:
        for number, node in enumerate(nodes):
            lay_out(node / "root", options.zone, blanks(options.zone, number, mark.stat().st_mtime, time.time()))

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    advance()
    run = ["fleetdiff-collector", "run", f"--interval={INTERVAL_SECONDS}", "--shutdown-notice=never", *flags]
    collectors = [subprocess.Popen([*run, f"--root={node}/root", f"--state-dir={node}/state"]) for node in nodes]
    try:
        while all(collector.poll() is None for collector in collectors):
            time.sleep(5)
            advance()
        sys.exit(f"a collector of zone {options.zone} has stopped")
    finally:
        for collector in collectors:
            collector.terminate()
        for collector in collectors:
            collector.wait()


if __name__ == "__main__":
    main()
