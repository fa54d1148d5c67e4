"""What the store writes for an untidy fleet, and that the service still reports as `diff` does on its files."""

from datetime import timedelta

import orjson
from sqlalchemy import func, select

from fleetdiff.facts.split import split
from fleetdiff.model.node import Template
from fleetdiff.service import evaluation, ingest
from fleetdiff.store.nodes import tables
from fleetdiff.store.nodes.reading import current_nodes
from fleetdiff.store.nodes.recording import record
from fleetdiff_collector.delivery.delta import check_in
from tests.support.fleets import evaluated
from tests.support.untidy import TRAITS, UntidyFleet

FLEET = UntidyFleet(12, traits=TRAITS.keys() - {"churn", "long-script"})
LEARNT, ROUNDS = 6, 9


def test_steady_check_ins_write_no_template_and_the_report_is_that_on_files(db, context, clock):
    last, written = {}, []
    for step in range(ROUNDS):
        at = clock.now = FLEET.now + timedelta(seconds=step)
        snapshots = [node.snapshot(at) for node in FLEET]
        submissions = [
            ingest.of_checkin(orjson.loads(orjson.dumps(check_in(*last[index], snapshot))), at)
            if last
            else ingest.of_snapshot(snapshot, at)
            for index, snapshot in enumerate(snapshots)
        ]
        last = {index: (each.receipt, snapshots[index]) for index, each in enumerate(record(db, submissions))}
        written.append(db.scalar(select(func.count()).select_from(tables.template_set_members)))
    assert written[LEARNT] == written[-1]

    def bodies(nodes):
        return {node.id: {template: template.body for template in node.templates.values()} for node in nodes}

    assert bodies(current_nodes(db)) == bodies(map(split, snapshots))
    assert evaluation.without_policy(context, now=at).report == evaluated(snapshots).report


def test_large_sections_that_another_node_had_are_not_hashed_again(monkeypatch):
    snapshots = [node.snapshot(FLEET.now) for node in FLEET]
    for snapshot in snapshots * 2:  # twice, in case earlier tests have filled the memory
        split(snapshot)
    hashed, of_body = set(), Template.of_body
    monkeypatch.setattr(Template, "of_body", lambda section, body: hashed.add(section) or of_body(section, body))
    for node in FLEET:
        split(node.snapshot(FLEET.now + timedelta(seconds=1)))
    assert "thermal" in hashed
    assert not hashed & {"units", "sysctl", "packages"}


def test_a_familiar_section_is_still_searched_for_each_nodes_names():
    first, second = (FLEET[index].snapshot(FLEET.now) for index in (0, 1))
    for snapshot in (first, second):
        snapshot["sections"]["packages"]["agent"] = f"for {second['node']['id']}"
    found = [split(each).templates["packages"].load()["agent"] for each in (first, second, first)]
    assert found == [f"for {second['node']['id']}", "for ⟦node.id⟧", f"for {second['node']['id']}"]
