"""`explain`: its time against a fresh report's, and its answers and speed against mlxtend's FP-growth.

python -m benchmarks explain
python -m benchmarks explain --only speed --nodes 1000
"""

import argparse
import statistics
import tempfile
import time
from datetime import UTC, datetime
from functools import partial
from random import Random

import httpx

from benchmarks import service_fleet as fleet
from benchmarks.service import POSTGRES, say, target, timed_report
from fleetdiff.config.model import DEFAULT_CONFIG
from fleetdiff.engine.explain.on_files import explain_snapshots
from fleetdiff.facts.split import split
from fleetdiff.model.explanation import Explained, ExplainRequest
from tests.support.cohorts import KINDS, Cohort, add_pod, keys_in
from tests.support.fleets import put
from tests.support.postgres import OwnPostgres
from tests.support.service import LiveService
from tests.support.untidy import UntidyFleet

REPEATS = 5
MOST_RATIO = 2
LARGE_KINDS = ("two_together",)  # FP-growth takes long on each
# The share of nodes that have each trait; and for each list, the traits of its nodes and the keys that it must get.
SHARES = {"setting": 0.02, "driver": 0.3, "pages": 0.1, "kills": 0.01, "pod": 0.01, "files": 0.01, "lot": 0.005}
LISTS = {
    "One setting": (["setting"], [["sysctl.net.core.somaxconn"]]),
    "Two together": (["driver", "pages"], [["kernel.modules.ena", "kernel.settings.transparent_hugepage"]]),
    "A measure": (["kills"], [["counters.oom_kills"]]),
    "A Deployment's pod": (["pod"], [["containers.pods/apps/scanner"]]),
    "A gauge": (["files"], [["sysctl.fs.file-nr"]]),
    "Drawn by lot": (["lot"], []),
}


def has(trait, node_id):
    return Random(f"{trait} {node_id}").random() < SHARES[trait]


def load_with_traits(url, snapshots):
    snapshots, luck = list(snapshots), Random(0)

    def having(trait):
        return [each for each in snapshots if has(trait, each["node"]["id"])]

    put(having("setting"), "sysctl", "net.core.somaxconn", "128")
    put(having("driver"), "kernel", "modules", "ena", "2.14.1g")
    put(having("pages"), "kernel", "settings", "transparent_hugepage", "always")
    put(having("kills"), "counters", "oom_kills", lambda _: luck.randrange(100, 900))
    put(having("files"), "sysctl", "fs.file-nr", lambda _: f"{luck.randrange(600_000, 800_000)}\t0\t800000")
    add_pod(having("pod"), "scanner", luck, replicated=True)
    fleet.load_fleetdiff(url, snapshots)


def sick_names(nodes, traits):
    """Fifteen in sixteen of those that have them all."""
    return [node.hostname for node in nodes if all(has(trait, node.id) for trait in traits) and node.id[-1] != "0"]


def timed_explanation(service, names):
    started = time.perf_counter()
    headers = {"Authorization": f"Bearer {service.token}"}
    reply = httpx.post(f"{service.url}/api/v1/explain", json={"nodes": names}, headers=headers, timeout=3600)
    return time.perf_counter() - started, Explained.model_validate_json(reply.raise_for_status().content)


def speed(size):
    now = datetime.now(UTC).replace(microsecond=0)
    nodes = UntidyFleet(size, now, traits=())
    print("| List | Listed | Explanation | Fresh report | Ratio | Target |\n|---|---|---|---|---|---|")
    with OwnPostgres(POSTGRES) as postgres, tempfile.TemporaryDirectory() as folder:
        url = postgres.migrated_database()
        say(f"loading {size:,} nodes")
        fleet.fill(load_with_traits, url, nodes, now)
        service = LiveService(url, folder, FLEETDIFF_JOBS="false").start()
        try:
            for name, (traits, keys) in LISTS.items():
                names, reports, explanations = sick_names(nodes, traits), [], []
                for _ in range(REPEATS):  # in turns, so that both meet the same load on the machine
                    reports.append(timed_report(service.url, service.token, now=now.isoformat())[0])
                    seconds, answer = timed_explanation(service, names)
                    explanations.append(seconds)
                if keys_in(answer) != keys:
                    raise SystemExit(f"{name}: the answer is {keys_in(answer)}, so its time means nothing")
                ours, report = statistics.median(explanations), statistics.median(reports)
                met = target(str(MOST_RATIO), ours <= MOST_RATIO * report)
                print(f"| {name} | {len(names):,} | {ours:.2f} s | {report:.2f} s | {ours / report:.1f} | {met} |")
        finally:
            service.kill()


def timed(work):
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def ours(nodes, names):
    return keys_in(explain_snapshots(ExplainRequest(nodes=names), nodes, DEFAULT_CONFIG))


def answers(size, seeds, kinds):
    from benchmarks.explain_baseline import items_of, mined

    print(f"\n{size:,} nodes, {seeds} of each kind:\n")
    print("| Kind | `explain` | FP-growth | FP-growth, corrected |\n|---|---|---|---|")
    totals, seconds = [0, 0, 0], [[], [], []]
    for kind in kinds:
        right = [0, 0, 0]
        for seed in range(seeds):
            # Seeds that no test uses.
            cohort = Cohort.of(kind, f"benchmark {seed}", size)
            nodes = [split(each) for each in cohort.snapshots]
            table = items_of(nodes)
            ways = (
                partial(ours, nodes, cohort.names),
                partial(mined, table, cohort.names, corrected=False),
                partial(mined, table, cohort.names, corrected=True),
            )
            for place, way in enumerate(ways):
                found, took = timed(way)
                right[place] += cohort.is_answered_by(found)
                seconds[place].append(took)
        totals = [total + count for total, count in zip(totals, right, strict=True)]
        print(f"| {kind.replace('_', ' ').capitalize()} | {' | '.join(map(str, right))} |", flush=True)
    print(f"| Right, of {seeds * len(kinds)} | {' | '.join(map(str, totals))} |")
    print(f"| Median CPU time | {' | '.join(f'{statistics.median(each):.2f} s' for each in seconds)} |")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=10_000, help="in the large fleets")
    parser.add_argument("--seeds", type=int, default=5, help="small cohorts of each kind")
    parser.add_argument("--only", choices=("speed", "small", "large"), action="append", help="may repeat")
    options = parser.parse_args(argv)
    parts = {
        "speed": partial(speed, options.nodes),
        "small": partial(answers, 120, options.seeds, KINDS),
        "large": partial(answers, options.nodes, 1, LARGE_KINDS),
    }
    for name in options.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
