import json
import subprocess
import time
from datetime import timedelta

import pytest

from fleetdiff.budget.evaluating import Warden
from fleetdiff.budget.splitting import split_within
from fleetdiff.config.tables import Budget
from fleetdiff.demo.fleet import NOW
from fleetdiff.engine.evaluation import evaluate
from fleetdiff.facts.split import split
from tests.support import slow_parser
from tests.support.fleets import digest, fleet, ids, put, zone
from tests.support.service import FLEETDIFF, clean_environment
from tests.support.slow_parser import with_text


@pytest.fixture
def warden(monkeypatch):
    slow_parser.install(monkeypatch.setattr)
    return Warden.of(Budget(cpu_seconds=0.3, memory_mb=100))


def report_of(snapshots, warden, around=None, now=NOW):
    nodes = warden.screen.nodes(split_within(warden.screen.allowance, split, each) for each in snapshots)
    return evaluate(nodes, now=now, around=around or warden.examine).report


def alarms_of(report):
    return [each for each in report.findings if each.is_alarm()]


@pytest.mark.parametrize(
    ("mark", "why"),
    [
        ("slow-to-parse", "parsing it took more than 0.3 s of CPU time"),
        ("greedy", "parsing it took more than 100 MB of memory"),
        ("slow-to-split", "taking it in took more than 0.3 s of CPU time"),
        ("slow-to-compare", "comparing it took more than 0.6 s of CPU time"),
    ],
)
@pytest.mark.parametrize("place", [0, 7])
def test_a_costly_section_is_set_aside_and_the_rest_is_compared(warden, mark, why, place):
    snapshots = with_text(fleet())
    [culprit] = with_text([snapshots[place]], mark)
    report = report_of(snapshots, warden)
    [finding] = alarms_of(report)
    assert (finding.kind, finding.hazard, finding.nodes) == ("coverage", "over_budget", ids([culprit]))
    assert finding.title == f"files on {culprit['node']['id']} is set aside and not compared: {why}"
    assert report.verdict == "fail"

    put([culprit], "sysctl", "vm.swappiness", "7")
    if mark != "slow-to-split":
        assert {each.kind for each in alarms_of(report_of(snapshots, warden))} == {"coverage", "outlier"}
    assert report_of(with_text(fleet()), warden).verdict == "pass"


def test_waiting_for_a_busy_machine_costs_nothing(warden):
    assert report_of(with_text(fleet(), "only-waits"), warden).verdict == "pass"


def test_a_whole_pool_with_slow_text_costs_little_more_than_a_few_nodes(warden):
    snapshots = with_text(fleet(), "slow-to-parse")
    put(snapshots, "files", "/etc/own", lambda each: {"sha256": digest(each["node"]["id"]), "mode": "0644"})
    [finding] = alarms_of(report_of(snapshots, warden))
    assert finding.node_count == len(snapshots)

    def cut_short():
        return sum("other nodes'" in reason for reason in warden.screen.reasons.values())

    assert cut_short() == len(snapshots) - 3
    warden.screen.try_one_again()
    assert cut_short() == len(snapshots) - 4


def costing(seconds_for, warden):
    """Stands for an engine whose work depends on who is compared."""

    def around(examine, *arguments):
        def costly(name, roster, now):
            ends_at = time.thread_time() + seconds_for([node for node in roster.ready if node.templates])
            while time.thread_time() < ends_at:
                pass
            return examine(name, roster, now)

        return warden.examine(costly, *arguments)

    return around


def test_an_environment_that_is_only_large_is_compared_in_full(warden):
    snapshots = fleet()
    put(zone(snapshots, "a"), "sysctl", "vm.swappiness", "7")
    report = report_of(snapshots, warden, costing(lambda nodes: 0.7 * (len(nodes) == len(snapshots)), warden))
    assert [each.kind for each in alarms_of(report)] == ["drift"]


def test_a_culprit_is_found_in_an_environment_that_is_known_to_be_large(warden, monkeypatch):
    monkeypatch.setattr("fleetdiff.budget.evaluating._IF_NOBODY_IS_TO_BLAME", 3)
    snapshots = with_text(fleet())
    around = costing(lambda nodes: 0.7 * (len(nodes) == len(snapshots)), warden)
    assert report_of(snapshots, warden, around).verdict == "pass"
    culprits = with_text(snapshots[-1:], "slow-to-compare")
    assert [each.nodes for each in alarms_of(report_of(snapshots, warden, around))] == [ids(culprits)]


def test_a_node_that_is_slow_through_no_one_section_is_set_aside_whole(warden):
    snapshots = fleet()
    [culprit] = ids([snapshots[5]])
    around = costing(lambda nodes: 60 * any(node.id == culprit and len(node.templates) > 1 for node in nodes), warden)
    [finding] = alarms_of(report_of(snapshots, warden, around))
    assert finding.nodes == [culprit]
    assert {"unread.files", "unread.units"} <= {fact.key for fact in finding.facts}


def test_an_environment_that_never_ends_does_not_pass_and_is_tried_again_later(monkeypatch):
    monkeypatch.setattr("fleetdiff.budget.evaluating._IF_NOBODY_IS_TO_BLAME", 1)
    snapshots, warden = fleet(), Warden.of(Budget(cpu_seconds=0.3))
    report = report_of(snapshots, warden, costing(lambda nodes: 60 * (len(nodes) == len(snapshots)), warden))
    [finding] = alarms_of(report)
    assert "evaluating the environment took more than" in finding.title
    assert report_of(snapshots, warden, now=NOW + timedelta(minutes=14)).verdict == "fail"
    assert report_of(snapshots, warden, now=NOW + timedelta(minutes=16)).verdict == "pass"


def test_diff_does_not_hang(tmp_path):
    snapshots = with_text(fleet())
    for snapshot, mark in zip(snapshots[3:], ("slow-to-parse", "slow-to-split", "slow-to-compare"), strict=False):
        with_text([snapshot], mark)
    (tmp_path / "nodes.jsonl").write_text("\n".join(map(json.dumps, snapshots)))
    (tmp_path / "fleetdiff.toml").write_text("[budget]\ncpu_seconds = 0.3\n")
    done = subprocess.run(
        [FLEETDIFF, "diff", "nodes.jsonl", "--format", "json"],
        cwd=tmp_path,
        env=clean_environment(**slow_parser.environment(tmp_path)),
        capture_output=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 1, done.stderr
    [finding] = json.loads(done.stdout)["findings"]
    assert (finding["hazard"], finding["nodes"]) == ("over_budget", sorted(ids(snapshots[3:6])))
