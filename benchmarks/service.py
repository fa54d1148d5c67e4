"""The service on a real Postgres and an untidy fleet, against the obvious design: reports, check-ins and storage.

    python -m benchmarks.service
    python -m benchmarks.service --nodes 1000 --large 0 --senders 300 --day-nodes 10

Both sides get the same durable Postgres and as many server processes, and are measured through HTTP. The
service runs its background jobs.
"""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx

from benchmarks import service_baseline as baseline
from benchmarks import service_fleet as fleet
from benchmarks.diff import memory_in_use, require_the_incident
from benchmarks.service_load import Load, packed, prepared
from fleetdiff.service import tokens
from tests.support.postgres import OwnPostgres
from tests.support.service import LiveService
from tests.support.untidy import UntidyFleet

POSTGRES = {"shared_buffers": "1GB", "max_wal_size": "8GB"}
PARTS = ("report", "checkins", "storage")
REPORTS = 5
# Of check-ins. In the first few the service learns what moves. One of whole snapshots comes before, and one after.
UNTIMED_ROUNDS, TIMED_ROUNDS = 4, 3
ROUNDS = UNTIMED_ROUNDS + TIMED_ROUNDS + 2
BETWEEN_ROUNDS = timedelta(minutes=2)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=10_000, help="in the report that the baseline also makes")
    parser.add_argument("--large", type=int, default=100_000, help="in the larger report; 0 leaves it out")
    parser.add_argument("--senders", type=int, default=2000, help="nodes that check in, each with its own token")
    parser.add_argument("--connections", type=int, default=128, help="check-ins in flight")
    parser.add_argument("--workers", type=int, default=min(os.cpu_count(), 4), help="processes that take check-ins")
    parser.add_argument("--day-nodes", type=int, default=50, help="nodes whose whole day is stored")
    parser.add_argument("--only", choices=PARTS, action="append", help="may repeat")
    options = parser.parse_args(argv)
    parts = options.only or PARTS
    rows, failed = [], []
    with OwnPostgres(POSTGRES) as postgres:
        bench = Bench(postgres, options.nodes)
        measuring = {
            "report": bench.reports(options.large),
            "checkins": bench.checkins(options.senders, options.connections, options.workers),
            "storage": bench.storage(options.day_nodes),
        }
        for part in sorted(set(parts), key=PARTS.index):
            try:
                for row in measuring[part]:
                    say(" | ".join(row))
                    rows.append(row)
            except Exception:  # The other parts' figures are still worth having.
                traceback.print_exc()
                failed.append(part)
    print("| Measure | fleetdiff | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    for row in rows:
        print("| " + " | ".join([*row, *[""] * (5 - len(row))]) + " |")
    if failed:
        sys.exit(f"these parts failed: {', '.join(failed)}")


def say(doing):
    print(f"{time.strftime('%H:%M:%S')} {doing}", file=sys.stderr, flush=True)


def target(text, is_met):
    return f"{text}: {'met' if is_met else 'MISSED'}"


def timed_report(url, token="", **parameters):
    """With `now`, the service judges every environment anew."""
    started, headers = time.perf_counter(), {"Authorization": f"Bearer {token}".strip()}
    reply = httpx.get(f"{url}/api/v1/report", params=parameters, headers=headers, timeout=3600)
    return time.perf_counter() - started, reply.raise_for_status().json()


@contextmanager
def peak_memory(process_id):
    """Yields a list whose one item ends as the most memory that the process and its workers used together, in MB."""
    peak, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.1):
            peak[0] = max(peak[0], memory_in_use(process_id) / 1e6)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield peak
        finally:
            done.set()


class Bench:
    def __init__(self, postgres, nodes):
        self.postgres = postgres
        self.untidy = UntidyFleet(nodes, datetime.now(UTC).replace(microsecond=0))
        # Early enough for the rounds of check-ins to follow, and late enough that no node turns stale meanwhile.
        self.loaded_at = self.untidy.now - ROUNDS * BETWEEN_ROUNDS
        self.url, self.baseline_url = self._databases()

    def _databases(self):
        baseline_url = self.postgres.empty_database()
        baseline.create_schema(baseline_url)
        return self.postgres.migrated_database(), baseline_url

    @contextmanager
    def _service(self, url, workers=1):
        with tempfile.TemporaryDirectory() as folder:
            service = LiveService(url, folder, "--workers", str(workers)).start()
            try:
                yield service
            finally:
                service.kill()

    def _report(self, url, nodes, at):
        """Seconds for a new process's first report, the median of the next few, and its peak memory."""
        say(f"fleetdiff: loading {len(nodes):,} {'untidy' if nodes.traits else 'tidy'} nodes")
        fleet.fill(fleet.load_fleetdiff, url, nodes, at)
        with self._service(url) as service, peak_memory(service.process.pid) as peak:
            runs = [timed_report(service.url, service.token, now=at.isoformat()) for _ in range(1 + REPORTS)]
        require_the_incident(runs[-1][1], nodes)
        return runs[0][0], statistics.median(seconds for seconds, _ in runs[1:]), peak[0]

    def _report_on_another(self, nodes):
        url = self.postgres.migrated_database()
        return *self._report(url, nodes, nodes.now), sum(fleet.table_sizes(url).values())

    def reports(self, large):
        nodes, now = len(self.untidy), self.untidy.now
        first, usual, memory = self._report(self.url, self.untidy, self.loaded_at)
        size = sum(fleet.table_sizes(self.url).values())
        tidy = self._report_on_another(UntidyFleet(nodes, now, traits=()))[1]
        say(f"baseline: loading and reporting on {nodes:,} nodes")
        fleet.fill(baseline.load, self.baseline_url, self.untidy, self.loaded_at)
        with baseline.serving(self.baseline_url) as (url, _):
            theirs, differences = timed_report(url)
        assert any(row[:2] == ["bootstrap", "user_data"] for row in differences)

        def against(seconds):
            return f"{seconds:.2f} s", f"{theirs:.1f} s", f"{theirs / seconds:.0f} times faster"

        yield f"Fresh report, {nodes:,} untidy nodes", *against(usual)
        yield "The same, as a new process's first request", *against(first)
        goal = target("3", usual <= 3 * tidy)
        yield "Against as many tidy nodes", f"{usual:.2f} s", f"{tidy:.2f} s", f"{usual / tidy:.1f} times as long", goal
        yield "Peak memory of the service", f"{memory:.0f} MB", "", "", target("500 MB", memory <= 500)
        yield "Database with one snapshot of each", f"{size / 1e6:,.0f} MB"
        if large > nodes:
            _, seconds, memory, size = self._report_on_another(UntidyFleet(large, datetime.now(UTC)))
            growth, allowed = seconds / usual, 1.2 * large / nodes
            goal = target(f"{allowed:g}", growth <= allowed)
            yield f"Fresh report, {large:,} untidy nodes", f"{seconds:.2f} s", "", f"{growth:.1f} times as long", goal
            yield "Peak memory of the service", f"{memory:.0f} MB"
            yield "Database with one snapshot of each", f"{size / 1e6:,.0f} MB"

    def checkins(self, senders, connections, workers):
        say(f"check-ins from {senders:,} nodes")
        times = [self.loaded_at + (step + 1) * BETWEEN_ROUNDS for step in range(ROUNDS)]
        ids, wholes, deltas = fleet.messages(self.untidy, range(senders), times)
        with fleet.opened(self.url) as context:
            own = [tokens.enroll(context, node_id, actor="benchmark").token for node_id in ids]

        def requests_to(route, bodies):
            return [prepared(f"/api/v1/{route}", *each) for each in zip(bodies, own, strict=True)]

        fleet.execute(self.url, "CHECKPOINT")
        with self._service(self.url, workers) as service:
            first, warm_up, ours, later = (
                Load(service.url, connections, [service.process.pid, self.postgres.process.pid]) for _ in range(4)
            )
            replies = first.send(requests_to("snapshots", wholes[0]))
            for step, changes in enumerate(deltas[:-1]):
                based = (change | {"base": reply["receipt"]} for change, reply in zip(changes, replies, strict=True))
                requests = requests_to("checkins", map(packed, based))
                if step < UNTIMED_ROUNDS:  # In a steady state, each process has met each token.
                    replies, *_ = [warm_up.send(requests) for _ in range(workers)]
                else:
                    replies = ours.send(requests)
                assert {reply["status"] for reply in replies} == {"stored"}
            assert {reply["status"] for reply in later.send(requests_to("snapshots", wholes[-1]))} == {"stored"}
        fleet.execute(self.url, "CHECKPOINT")
        with baseline.serving(self.baseline_url, workers) as (url, process):
            warm_up, theirs = (Load(url, connections, [process.pid, self.postgres.process.pid]) for _ in range(2))
            warm_up.send(requests_to("snapshots", wholes[1]))
            for bodies in wholes[-TIMED_ROUNDS:]:
                theirs.send(requests_to("snapshots", bodies))

        ratio, cpu = ours.per_second / theirs.per_second, [each.cpu_milliseconds_each for each in (ours, theirs)]
        rates = [f"{each.per_second:,.0f}" for each in (ours, theirs)]
        yield "Steady check-ins each second", *rates, f"{ratio:.1f} times as many", target("3", ratio >= 3)
        yield "CPU for each, service and Postgres", *(f"{each:.2f} ms" for each in cpu), f"{cpu[0] / cpu[1]:.0%}"
        waits = [f"{each.slow_milliseconds:.0f} ms" for each in (ours, theirs)]
        yield f"99th percentile wait, {connections} in flight", *waits
        yield "Body on the wire", *(f"{each.sent_bytes / len(each.waits) / 1000:.1f} kB" for each in (ours, theirs))
        for load, which in ((first, "a node's first, to a new process"), (later, "a later one")):
            ratio = load.per_second / theirs.per_second
            whole = f"{load.per_second:,.0f}", rates[1], f"{ratio:.2f} times as many", target("1", ratio >= 1)
            yield f"Whole snapshots each second ({which})", *whole
            yield "CPU for each, service and Postgres", f"{load.cpu_milliseconds_each:.2f} ms", f"{cpu[1]:.2f} ms"

    def storage(self, nodes):
        say(f"a day of check-ins from {nodes:,} nodes")
        urls = self._databases()
        empty = [fleet.table_sizes(url) for url in urls]
        fleet.store_a_day(*urls, self.untidy, range(nodes), rounds=288)
        ours, theirs = (
            {table: size - before[table] for table, size in fleet.table_sizes(url).items()}
            for url, before in zip(urls, empty, strict=True)
        )
        share = sum(ours.values()) / sum(theirs.values())
        each = [f"{sum(sizes.values()) / nodes / 1000:,.0f} kB" for sizes in (ours, theirs)]
        yield f"A node's day of check-ins (mean of {nodes:,})", *each, f"{share:.1%}", target("2%", share <= 0.02)
        yield "Of which measures, before thinning", f"{ours['measure_samples'] / nodes / 1000:,.0f} kB"


if __name__ == "__main__":
    main()
