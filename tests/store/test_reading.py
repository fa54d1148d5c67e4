from datetime import timedelta
from itertools import pairwise

import orjson

from fleetdiff.facts.split import join, split
from fleetdiff.service.ingest import ingest_many, shut_down
from fleetdiff.store.database import Database
from fleetdiff.store.nodes import history as node_history
from fleetdiff.store.nodes import reading as nodes
from fleetdiff.store.nodes.measures import highest_series, measure_series
from fleetdiff.store.nodes.rows import readings_of
from fleetdiff.store.nodes.samples import pack, unpack
from tests.support.fleets import simulate
from tests.support.small_snapshots import START, live, minute, send, small_snapshot, value_of
from tests.support.tables import shutdowns


def ids(found):
    return sorted(node.id for node in found)


def test_another_process_reads_back_what_was_split(context, database_url):
    snapshots = sorted(simulate(2), key=lambda snapshot: snapshot["node"]["id"])
    ingest_many(context, snapshots)
    expected = [split(snapshot) for snapshot in snapshots]
    for node in expected:
        node.received_at = START
    other = Database(database_url)
    found = list(nodes.iter_nodes(other))
    assert found == expected
    assert [join(node) for node in found] == [join(node) for node in expected]
    lean = sorted(nodes.current_nodes(other), key=lambda node: node.id)
    assert {node.residue for node in lean} == {None}
    assert nodes.residues(other, lean) == [node.residue for node in expected]
    other.close()


def test_nodes_that_are_alike_share_their_mappings(context, db):
    ingest_many(context, [small_snapshot(node_id="i-1", dying=1), small_snapshot(node_id="i-2", dying=2)])
    one, two = nodes.current_nodes(db)
    assert one.templates is two.templates
    assert one.labels is two.labels


def test_selecting_and_counting(context, clock, db):
    live(context, clock, minute(0), "old")
    live(context, clock, minute(90), "in-a")
    live(context, clock, minute(90), "in-b", zone="b")
    send(context, small_snapshot(minute(90), "in-b", zone="b", source="aws"))
    assert ids(nodes.current_nodes(db, seen_since=minute(30))) == ["in-a", "in-b", "in-b"]
    assert ids(nodes.current_nodes(db, labels=lambda labels: labels["zone"] == "a")) == ["in-a", "old"]
    assert nodes.current_nodes(db, labels=lambda labels: False) == []
    assert sorted(labels["zone"] for labels in nodes.label_sets(db)) == ["a", "b"]
    assert nodes.count_nodes(db, seen_since=minute(30)) == 2
    assert (nodes.get_node(db, "in-b").source, nodes.get_node(db, "in-b", "aws").source) == ("collector", "aws")
    assert nodes.get_node(db, "nobody") is None
    assert not nodes.has_left(db, "nobody")


def test_a_residue_that_no_longer_fits_is_withheld(context, clock, db):
    live(context, clock, minute(0))
    earlier = nodes.current_nodes(db)
    live(context, clock, minute(5), value="changed")
    assert nodes.residues(db, earlier) == [None]


def test_history_has_a_state_for_each_change_boot_and_return(context, clock, db):
    live(context, clock, minute(0))
    live(context, clock, minute(5), dying=200)
    live(context, clock, minute(10), value="2")
    live(context, clock, minute(15), value="2", boot="boot-2")
    live(context, clock, minute(200), value="2", boot="boot-2")
    live(context, clock, minute(205), value="2", boot="boot-2", zone="b")

    spans = [(state.since, state.until) for state in node_history.node_history(db, "i-1")]
    assert spans == [(minute(0), minute(5)), *((minute(at), minute(at)) for at in (10, 15, 200, 205))]
    assert len(node_history.node_history(db, "i-1", start=minute(3), end=minute(12))) == 2
    assert node_history.boot_times(db, "i-1") == [minute(0), minute(15)]
    pairs = list(pairwise(state.node for state in node_history.node_history(db, "i-1")))
    assert [value_of(old) != value_of(new) for old, new in pairs] == [True, False, False, False]
    assert [node_history.rebooted(old, new) for old, new in pairs] == [False, True, False, False]
    assert [old.labels != new.labels for old, new in pairs] == [False, False, False, True]

    assert nodes.nodes_at(db, minute(-1)) == []
    (silent,) = nodes.nodes_at(db, minute(150))
    assert (silent.seen_at, silent.boot_id) == (minute(15), "boot-2")
    assert nodes.nodes_at(db, minute(150), seen_since=minute(90)) == []
    assert ids(nodes.nodes_at(db, minute(205), labels=lambda labels: labels["zone"] == "b")) == ["i-1"]


def test_a_boot_time_that_wavers_is_no_change(context, clock, db):
    for step in range(3):
        snapshot = small_snapshot(clock.advance(minutes=5))
        snapshot["node"]["booted_at"] = f"2026-03-01T00:00:0{step}Z"
        send(context, snapshot)
    assert len(node_history.node_history(db, "i-1")) == 1


def test_who_had_it_first(context, clock, db):
    for at, node_id, value in ((0, "i-2", "1"), (1, "i-1", "1"), (5, "i-1", "2"), (6, "i-2", "2")):
        live(context, clock, minute(at), node_id, value=value)
    firsts = [(state.node.id, value_of(state.node), state.since) for state in node_history.first_states(db)]
    assert firsts == [("i-2", "1", minute(0)), ("i-1", "2", minute(5))]


def test_a_node_that_left_is_out_until_it_reports_again(context, clock, db):
    live(context, clock, minute(0))
    send(context, small_snapshot(minute(0), source="aws"))
    before = nodes.generation(db)
    clock.now = minute(3)
    assert shut_down(context, "i-1", minute(3))
    assert nodes.generation(db) != before
    assert nodes.has_left(db, "i-1")
    assert send(context, small_snapshot(minute(2), dying=7)) == "stored"  # its spool's last snapshot
    assert nodes.current_nodes(db) == list(nodes.iter_nodes(db)) == []

    live(context, clock, minute(9), boot="boot-2")
    assert not shut_down(context, "i-1", minute(3))  # the notice, sent again
    assert not shut_down(context, "nobody", minute(3))
    assert [len(nodes.nodes_at(db, minute(at))) for at in (2, 5, 9)] == [2, 0, 2]
    assert len(nodes.current_nodes(db)) == 2
    assert shutdowns(db, "i-1") == [minute(3)]


def test_measures_over_time(context, clock, db):
    clock.now = minute(20)
    taken = [small_snapshot(minute(at), f"i-{n}", dying=n * 100 + at) for at in (0, 5, 10) for n in (1, 2, 6)]
    ingest_many(context, taken)
    series = measure_series(db, "i-2", start=minute(5), end=minute(10))
    assert [sample.measures["cgroups.memory_dying"] for sample in series] == [205, 210]

    def highest(name, max_nodes=3):
        span = {"start": minute(0), "end": minute(20), "step": timedelta(minutes=10)}
        return highest_series(db, ["i-1", "i-2", "i-6"], name, **span, max_nodes=max_nodes)

    assert highest("cgroups.memory_dying") == [(minute(0), 605), (minute(10), 610)]
    assert highest("cgroups.memory_dying", max_nodes=2)[0] == (minute(0), 205)
    assert highest("counters.none") == []


def test_a_sample_is_much_smaller_than_its_text():
    node = split(next(simulate(1)))
    assert orjson.loads(unpack(pack(readings_of(node)))) == [node.measures, node.notes]
    assert len(pack(readings_of(node))) < len(readings_of(node)) / 2
