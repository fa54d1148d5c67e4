"""`fleetdiff diff` on a large fleet, against `json.loads` alone on the same file."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

from fleetdiff.demo.fleet import SimulatedFleet

BASELINE = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
ZONES = 3


def write_fleet(path, nodes):
    fleet = SimulatedFleet(-(-nodes // ZONES), ZONES, scenario="incident")
    with path.open("wb") as file:
        for index in range(nodes):
            file.write(orjson.dumps(fleet[index].snapshot(fleet.now), option=orjson.OPT_APPEND_NEWLINE))


def memory_in_use(pid):
    """Of the process and its workers together, counting shared pages once."""
    total = 0
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in (process, *process.children(recursive=True)):
            total += each.memory_full_info().pss
    return total


def measure(command, output):
    """Seconds on the clock, seconds of CPU, and the most memory in use, in megabytes."""
    before, start, peak = psutil.Process().cpu_times(), time.perf_counter(), 0
    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file)
        while True:
            try:
                process.wait(timeout=0.25)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, memory_in_use(process.pid))
    seconds, after = time.perf_counter() - start, psutil.Process().cpu_times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, cpu, peak / 1e6


def run(nodes, folder, repeats):
    fleet, output = folder / "fleet.jsonl", folder / "report.json"
    write_fleet(fleet, nodes)
    baseline = min(measure([sys.executable, "-c", BASELINE, fleet], output) for _ in range(repeats))
    command = [sys.executable, "-m", "fleetdiff", "diff", fleet, "--format", "json"]
    diff = min(measure(command, output) for _ in range(repeats))
    report = json.loads(output.read_bytes())
    compared = sum(group["nodes"] for each in report["environments"] for group in each["groups"])
    if compared != nodes or report["findings"][0]["kind"] != "masked":
        raise SystemExit(f"the report on {nodes:,} nodes is wrong, so its time means nothing")
    size = fleet.stat().st_size / 1e6
    print(
        f"| {nodes:,} | {size:,.0f} MB | {baseline[0]:.1f} s | {diff[0]:.1f} s | {diff[0] / baseline[0]:.2f} "
        f"| {diff[1] / baseline[1]:.2f} | {diff[2]:.0f} MB |",
        flush=True,
    )
    return diff[0]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--nodes", type=int, nargs="+", default=[1000, 10_000, 100_000], help="100,000 take 12 GB of disk"
    )
    sizes = sorted(parser.parse_args(argv).nodes)
    print(
        "| Nodes | File | `json.loads` | `diff` | Ratio | Ratio of CPU time | Memory |\n|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        seconds = [run(nodes, Path(folder), repeats=3 if nodes <= 10_000 else 1) for nodes in sizes]
    print("\nTargets at 10,000 nodes: a ratio of at most 3, and at most 500 MB.")
    for index in range(1, len(sizes)):
        growth = f"{sizes[index] / sizes[index - 1]:.0f} times the nodes take {seconds[index] / seconds[index - 1]:.1f}"
        print(f"From {sizes[index - 1]:,}: {growth} times as long (target: at most 12 for 10).")


if __name__ == "__main__":
    main()
