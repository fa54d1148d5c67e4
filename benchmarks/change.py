"""From one node's change to its saved finding, against a fresh report, on an untidy fleet and a real Postgres.

    python -m benchmarks.change
    python -m benchmarks.change --nodes 2000

The figures are CPU seconds of the service and its worker. They leave out the wait for the job's next turn.
"""

import argparse
import statistics
import tempfile
import time
from datetime import UTC, datetime
from itertools import islice

import psutil

from benchmarks import service_fleet as fleet
from benchmarks.diff import require_the_incident
from benchmarks.service import POSTGRES, peak_memory, say, target, timed_report
from fleetdiff.engine.explain.leads import MOST_HAZARDS, has_no_known_cause
from fleetdiff.store.history import records
from tests.support.postgres import OwnPostgres
from tests.support.service import LiveService
from tests.support.untidy import LARGEST, ZONES, UntidyFleet

_PATIENCE_SECONDS = 3600
_SETTING = "vm.swappiness"
_UNITS = ("chrony.service", "containerd.service", "kubelet.service")
_SICK = 5  # nodes, for each hazard


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--changes", type=int, default=3, help="of each kind; the median is shown")
    options = parser.parse_args(argv)
    nodes = UntidyFleet(options.nodes, datetime.now(UTC).replace(microsecond=0))
    with OwnPostgres(POSTGRES) as postgres, tempfile.TemporaryDirectory() as folder:
        url = postgres.migrated_database()
        say(f"loading {len(nodes):,} nodes")
        fleet.fill(fleet.load_fleetdiff, url, nodes, nodes.now)
        service = LiveService(url, folder).start()
        try:
            with fleet.opened(url) as context:
                rows = list(_rows(service, context.db, nodes, options.changes))
        finally:
            service.kill()
    print(f"| On {len(nodes):,} untidy nodes | | Of a fresh report | Target |\n|---|---|---|---|")
    for row in rows:
        print("| " + " | ".join([*row, *[""] * (4 - len(row))]) + " |")


def _rows(service, db, nodes, changes):
    def cpu():
        process = psutil.Process(service.process.pid)
        return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))

    def cost_of(work):
        before = cpu()
        work()
        return cpu() - before

    def saved_after(at):
        while not (stamps := records.list_evaluations(db, since=at, limit=1)):
            time.sleep(0.05)
        return stamps[0].at

    def fresh_report():
        require_the_incident(timed_report(service.url, service.token, now=datetime.now(UTC).isoformat())[1], nodes)

    def change(node):
        snapshot = node.snapshot(datetime.now(UTC))
        snapshot["sections"]["sysctl"][_SETTING] = "7"
        before, deadline = cpu(), time.monotonic() + _PATIENCE_SECONDS
        service.client().send_snapshot(snapshot)
        while not _is_saved(db, node):
            assert time.monotonic() < deadline, f"no finding on {node.id}"
            time.sleep(0.1)
        return cpu() - before

    with peak_memory(service.process.pid) as peak:
        first = cost_of(lambda: saved_after(None))
        fresh = statistics.median(cost_of(fresh_report) for _ in range(changes))
    yield "A new process's first saved evaluation", f"{first:.2f} s"
    yield "A fresh report", f"{fresh:.2f} s"
    yield "Peak memory of the process tree", f"{peak[0]:.0f} MB", "", target("500 MB", peak[0] <= 500)
    for name, is_large in (("a small", False), ("the large", True)):
        say(f"changing nodes of {name} environment")
        chosen = islice(_steady(nodes, is_large), 1, 1 + changes)
        seconds = statistics.median(map(change, chosen))
        share = seconds / fresh
        yield f"A change in {name} environment", f"{seconds:.2f} s", f"{share:.0%}", target("10%", share <= 0.1)

    say(f"failing {MOST_HAZARDS} units, so that the report searches for leads")
    for index, node in enumerate(
        islice(_steady(nodes, is_large=True), 1 + changes, 1 + changes + _SICK * MOST_HAZARDS)
    ):
        service.client().send_snapshot(with_a_failed_unit(node.snapshot(datetime.now(UTC)), index % MOST_HAZARDS))
    assert sum(map(has_no_known_cause, service.client(timeout=_PATIENCE_SECONDS).report().findings)) >= MOST_HAZARDS
    with peak_memory(service.process.pid) as peak:
        seconds = cost_of(fresh_report)
    yield f"A fresh report with {MOST_HAZARDS} searches for leads", f"{seconds:.2f} s", f"{seconds / fresh:.0%}"
    yield "Peak memory of the process tree", f"{peak[0]:.0f} MB", "", target("500 MB", peak[0] <= 500)


def _steady(nodes, is_large):
    """Nodes of one zone that are not replaced each hour."""
    steady = (nodes[index] for index in range(0, len(nodes), ZONES) if not nodes.is_replaced_hourly(index))
    return (node for node in steady if (node.zone.environment == LARGEST) == is_large)


def with_a_failed_unit(snapshot, number):
    snapshot["sections"]["units"][_UNITS[number]] |= {
        "ActiveState": "failed",
        "SubState": "failed",
        "Result": "exit-code",
    }
    return snapshot


def _is_saved(db, node):
    key = f"sysctl.{_SETTING}"
    lives = records.list_lives(db, environment=node.zone.environment, state="open", limit=None)
    return any(node.id in life.finding.nodes and key in (fact.key for fact in life.finding.facts) for life in lives)


if __name__ == "__main__":
    main()
