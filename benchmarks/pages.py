"""Each page's size and time with a large fleet, against the same page with a small one.

The service evaluates the fleet once and keeps the result for all pages, so three times are shown:
`again` is a page whose evaluation and own summaries are kept, which is what most requests get;
`first` is the first request for that page after a new evaluation, which walks the nodes once;
and the last row is the evaluation itself, which grows with the fleet.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from fastapi.testclient import TestClient

from fleetdiff.context import Context
from fleetdiff.fleet import tokens
from fleetdiff.fleet.evaluation import current
from fleetdiff.reports.archive import list_reports
from fleetdiff.server.app import create_app
from fleetdiff.settings import Settings
from fleetdiff_web.rendering import url
from tests.support.pages import live_through_the_incident
from tests.support.service import Clock

MOST_KILOBYTES = 300
MOST_RATIO = 10


@dataclass
class Figures:
    first: float
    again: float
    size: int


def addresses(context: Context, node: str, other: str) -> dict[str, str]:
    findings = current(context).report.findings
    train, yesterday = {"environment": "train"}, context.now() - timedelta(days=1)
    return {
        "Fleet": "/",
        "Compare": url("/environments/compare", **train),
        "Compare, set aside": url("/environments/compare", **train, show="set_aside"),
        "Compare, all facts": url("/environments/compare", **train, show="all"),
        "Compare, searched": url("/environments/compare", **train, show="all", q="kubelet"),
        "Fact": url("/environments/fact", **train, key="bootstrap.url.kubelet"),
        **{f"Finding, {finding.kind}": f"/findings/{finding.id}" for finding in findings if finding.is_alarm()},
        "Findings": url("/environments/findings", **train),
        "Charts": url("/environments/charts", **train),
        "Nodes": url("/nodes", **train),
        "Node search": url("/nodes", q="ip-10"),
        "Node": url("/node", id=node),
        "Node's facts": url("/node/facts", id=node),
        "Two nodes": url("/side-by-side", left=node, right=other),
        "Image audit": url("/environments/images", **train),
        "Changes": url("/changes", **train),
        "Fleet, in the past": url("/", at=yesterday),
        "Compare, in the past": url("/environments/compare", **train, at=yesterday),
        "Waivers": "/waivers",
        "Baselines": "/baselines",
        "Baseline": url("/baseline", name="known-good"),
        "Preflight form": "/preflight",
        "Report": f"/reports/{list_reports(context)[0].id}",
        "Schedules": "/schedules",
        "Schedule's preview": url("/schedules/preview", name="mornings"),
        "Tokens": "/tokens",
        "Audit log": "/audit",
    }


def timed(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(nodes: int, repeats: int) -> tuple[dict[str, Figures], float]:
    with tempfile.TemporaryDirectory() as folder:
        clock = Clock()
        settings = Settings(database_url=f"sqlite:///{folder}/pages.db", jobs=False, requests_per_second=0)
        context = Context(settings, clock=clock)
        context.db.migrate()
        print(f"storing {nodes:,} nodes, twice", file=sys.stderr)
        fleet = live_through_the_incident(context, clock, -(-nodes // 3), days=(2, 0))
        token = tokens.create(context, "admin", actor="benchmark").token
        client = TestClient(create_app(context), headers={"Authorization": f"Bearer {token}"})
        figures, evaluations = {}, []
        with client:
            for name, address in addresses(context, fleet[0].id, fleet[1].id).items():
                size = len(client.get(address).raise_for_status().content)  # also compiles the template
                evaluations.append(timed(lambda: current(context, fresh=True)))
                first, *again = (timed(lambda address=address: client.get(address)) for _ in range(1 + repeats))
                figures[name] = Figures(first, statistics.median(again), size)
        context.db.close()
        return figures, statistics.median(evaluations)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--baseline", type=int, default=100, help="nodes in the small fleet")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args(argv)
    (small, quick), (large, slow) = (measure(nodes, options.repeats) for nodes in (options.baseline, options.nodes))

    print(f"CPU time with {options.baseline:,} and with {options.nodes:,} nodes, on SQLite.")
    print(f"Targets: at most {MOST_KILOBYTES} KB of HTML, and a ratio of at most {MOST_RATIO}.\n")
    print("| Page | HTML, KB | Again, ms | Ratio | First, ms | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for name, after in large.items():
        before = small[name]
        times = (_pair(before.again, after.again), _pair(before.first, after.first))
        print(f"| {name} | {after.size / 1000:.0f} | {' | '.join(times)} |")
    print(f"| The evaluation that they share | | | | {_pair(quick, slow)} |\n")
    heavy = [name for name in large if large[name].size > MOST_KILOBYTES * 1000]
    again = [name for name in large if large[name].again > MOST_RATIO * small[name].again]
    first = [name for name in large if large[name].first > MOST_RATIO * small[name].first]
    for what, names in (("Too large", heavy), ("Too slow again", again), ("Past the ratio at first", first)):
        print(f"- {what}: {'; '.join(names) or 'none'}")
    return 1 if heavy or again else 0


def _pair(small: float, large: float) -> str:
    return f"{small * 1000:.0f} → {large * 1000:,.0f} | {large / small:.1f}"


if __name__ == "__main__":
    sys.exit(main())
