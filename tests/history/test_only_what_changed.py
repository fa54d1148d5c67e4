"""Keeping an environment's result must never give another answer than evaluating it anew."""

from datetime import timedelta

import pytest

from fleetdiff.engine import evaluation as engine
from fleetdiff.engine.expected import judge
from fleetdiff.model.times import format_time
from fleetdiff.service import ingest
from fleetdiff.service.context import Context
from fleetdiff.service.evaluation import without_policy
from fleetdiff.service.history import evaluator, saved
from fleetdiff.store.history import records
from tests.support.fleets import put, simulate, zone


def environment(name, clock, seed):
    snapshots = list(simulate(3, scenario="clean", seed=seed, now=clock.now))
    for snapshot in snapshots:
        snapshot["labels"]["environment"] = name
    return snapshots


@pytest.fixture
def examined(monkeypatch):
    names, examine = [], engine.evaluate_environment

    def noted(name, *arguments, **options):
        names.append(name)
        return examine(name, *arguments, **options)

    monkeypatch.setattr(engine, "evaluate_environment", noted)
    return names


def replica(context):
    other = Context(context.settings, context.db, context.now)
    other.config = context.config
    return other


def as_if_fresh(context):
    report = without_policy(context).report
    assert report == without_policy(replica(context)).report
    return report


def test_only_the_environment_that_changed_is_examined_again(context, clock, examined):
    one, other = environment("one", clock, 1), environment("other", clock, 2)
    ingest.ingest_many(context, [*one, *other])
    without_policy(context)
    for change in (
        lambda: ingest.ingest_many(context, environment("one", clock, 1)[:1]),
        lambda: ingest.shut_down(context, one[1]["node"]["id"], clock.now),
        lambda: ingest.ingest_many(context, environment("one", clock, 3)[:1]),
    ):
        clock.advance(seconds=5)
        change()
        examined.clear()
        without_policy(context)
        assert examined == ["one"]
        as_if_fresh(context)

    clock.advance(seconds=5)
    moved = environment("other", clock, 1)[:1]
    ingest.ingest_many(context, moved)
    without_policy(context, "one")
    assert [sum(group.nodes for group in each.groups) for each in as_if_fresh(context).environments] == [8, 10]


def test_only_the_sections_that_changed_are_judged_again(context, clock, monkeypatch):
    ingest.ingest_many(context, snapshots := environment("one", clock, 1))
    without_policy(context)
    judged, ruling = set(), judge._ruling

    def noted(case, *arguments, **options):
        judged.add(case.key.section)
        return ruling(case, *arguments, **options)

    monkeypatch.setattr(judge, "_ruling", noted)
    clock.advance(seconds=5)
    changed = [snapshots[0] | {"collected_at": format_time(clock.now)}]
    put(changed, "sysctl", "vm.swappiness", "7")
    ingest.ingest_many(context, changed)
    without_policy(context)
    assert judged == {"sysctl"}
    assert [finding.facts[0].key for finding in as_if_fresh(context).findings] == ["sysctl.vm.swappiness"]


def test_time_alone_changes_the_answer_when_it_should(context, clock):
    context.config = context.config.model_copy(
        update={"thresholds": context.config.thresholds.model_copy(update={"rollout_stalls_after": timedelta(hours=1)})}
    )
    snapshots = environment("one", clock, 1)
    newest = [zone(snapshots, letter)[0] for letter in "abc"]
    for snapshot in newest:
        snapshot["node"] |= dict.fromkeys(("launched_at", "booted_at"), format_time(clock.now - timedelta(minutes=35)))
    put(newest, "image", "ami_id", "ami-0123456789abcdef0")
    put(newest, "image", "ami_name", "gpu-next")
    put(snapshots, "image", "ami_deprecated_at", format_time(clock.now + timedelta(minutes=15)))
    ingest.ingest_many(context, snapshots)
    told = []
    for minutes in (0, 10, 10, 10, 40, 25, 60, 24 * 60, -24 * 60):
        clock.advance(minutes=minutes)
        told.append(sorted(each.hazard or each.kind for each in as_if_fresh(context).findings))
    assert told[:3] == [["rollout"], ["rollout"], ["image_deprecated", "rollout"]]
    assert "rollout" not in told[3]
    assert told[4:] == [["stale"], ["stale"], ["stale"], [], ["stale"]]


def test_a_step_for_one_environment_leaves_the_others_findings_as_they_are(context, clock):
    one, other = environment("one", clock, 1), environment("other", clock, 2)
    put(zone(other, "a"), "sysctl", "vm.swappiness", "7")
    ingest.ingest_many(context, [*one, *other])
    evaluator.catch_up(context)
    [before], began = records.open_lives(context.db).values(), clock.now

    clock.advance(seconds=50)
    drifted = zone(environment("one", clock, 1), "b")
    put(drifted, "sysctl", "vm.swappiness", "9")
    ingest.ingest_many(context, drifted)
    evaluator.catch_up(context)
    lives = records.open_lives(context.db)
    assert lives[before.id] == before
    report = saved.load(context).report
    assert {each.environment: each.since for each in report.findings} == {"one": clock.now, "other": began}
    evaluator.evaluate_now(replica(context))
    assert saved.load(context).report == report


def test_every_life_moves_on_once_a_minute_however_often_one_environment_changes(context, clock):
    other = environment("other", clock, 2)
    put(zone(other, "a"), "sysctl", "vm.swappiness", "7")
    ingest.ingest_many(context, other)
    for seconds in (0, 50):
        clock.advance(seconds=seconds)
        ingest.ingest_many(context, environment("one", clock, 1))
        evaluator.catch_up(context)
    clock.advance(seconds=11)
    evaluator.catch_up(context)
    assert [life.last_seen_at for life in records.open_lives(context.db).values()] == [clock.now]
