"""`fleetdiff diff` on a large untidy fleet, against a tidy one, and against `json.loads` alone on the same file."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import orjson
import psutil

from tests.support.untidy import UntidyFleet

BASELINE = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
MAIN_SIZE = 10_000


def write_fleet(path, fleet):
    with path.open("wb") as file:
        for snapshot in fleet.snapshots(range(len(fleet)), fleet.now):
            file.write(orjson.dumps(snapshot, option=orjson.OPT_APPEND_NEWLINE))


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


def require_the_incident(report, fleet):
    compared = sum(group["nodes"] for each in report["environments"] for group in each["groups"])
    # The nodes that left in the last minutes still count.
    if compared < len(fleet) or report["findings"][0]["kind"] != "masked":
        raise SystemExit(f"the report on {len(fleet):,} nodes is wrong, so its time means nothing")


def run(fleet, folder, repeats):
    """Prints the fleet's row, and gives its CPU seconds."""
    path, output = folder / "fleet.jsonl", folder / "report.json"
    write_fleet(path, fleet)
    baseline = min(measure([sys.executable, "-c", BASELINE, path], output) for _ in range(repeats))
    command = [sys.executable, "-m", "fleetdiff", "diff", path, "--format", "json"]
    seconds, cpu, memory = min(measure(command, output) for _ in range(repeats))
    require_the_incident(json.loads(output.read_bytes()), fleet)
    print(
        f"| {len(fleet):,} {'untidy' if fleet.traits else 'tidy'} | {path.stat().st_size / 1e6:,.0f} MB "
        f"| {baseline[0]:.1f} s | {seconds:.1f} s | {seconds / baseline[0]:.2f} "
        f"| {cpu:.1f} s | {cpu / baseline[1]:.2f} | {memory:.0f} MB |",
        flush=True,
    )
    return cpu


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=MAIN_SIZE, help="in the untidy fleet and in the tidy one")
    parser.add_argument("--also", type=int, nargs="*", default=[1000, 100_000], help="100,000 take 14 GB of disk")
    parser.add_argument("--repeats", type=int, default=3, help=f"above {MAIN_SIZE:,} nodes there is one run")
    options = parser.parse_args(argv)
    print("| Nodes | File | `json.loads` | `diff` | Ratio | CPU time | Ratio | Memory |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        tidy = run(UntidyFleet(options.nodes, traits=()), Path(folder), options.repeats)
        untidy = {
            size: run(UntidyFleet(size), Path(folder), options.repeats if size <= MAIN_SIZE else 1)
            for size in sorted({options.nodes, *options.also})
        }
    print(f"\nThe untidy fleet takes {untidy[options.nodes] / tidy:.2f} times the tidy one's CPU (target: at most 2).")
    for small, large in pairwise(untidy):
        growth = f"{large / small:.0f} times the nodes take {untidy[large] / untidy[small]:.1f}"
        print(f"From {small:,}: {growth} times the CPU (target: at most 12 for 10).")


if __name__ == "__main__":
    main()
