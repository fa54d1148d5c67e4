"""What changed, where it first appeared, deploys and timelines, through the API."""

from datetime import timedelta

import pytest

from fleetdiff.client import ClientError
from fleetdiff.demo import setup
from fleetdiff.model.history import NewDeploy
from fleetdiff.service.ingest import shut_down
from tests.support.world import A, B, World

KEY = "sysctl.net.core.somaxconn"


def values(counts):
    return {each.value: each.count for each in counts}


def test_a_change_is_traced_to_its_node_its_time_and_its_deploy(context, clock, api):
    world = World(context, clock)
    world.step(2, minutes=10)
    before, (first, *others) = clock.now, reversed(world.zone(1))
    deploy = api.record_deploy(
        NewDeploy(environment="train", zone="us-east-1b", title="tune", at=before + timedelta(minutes=1))
    )
    api.record_deploy(
        NewDeploy(environment="train", zone="us-east-1a", title="elsewhere", at=deploy.at + timedelta(minutes=1))
    )
    first.sysctls["net.core.somaxconn"] = "128"
    world.step(minutes=10)
    appeared_at = clock.now
    for node in others:
        node.sysctls["net.core.somaxconn"] = "128"
    world.step(minutes=10)

    (fact,) = api.changes(before, environment="train").facts
    (usual,) = values(fact.before)
    assert (fact.key, values(fact.after), fact.groups, fact.changed_in_place) == (KEY, {"128": 3}, [B], 3)
    assert api.changes(before, group=A).facts == []
    in_b = api.changes(before, appeared_at, group=B)
    assert (values(in_b.facts[0].after), in_b.deploys, in_b.events[0].kind) == (
        {usual: 2, "128": 1},
        [deploy],
        "opened",
    )
    assert [values(fact.after) for fact in api.changes(before, node=first.id).facts] == [{"128": 1}]
    assert api.changes(appeared_at, node=first.id).facts == []

    (life,) = api.finding_lives(state="open")
    origin = api.origin(life.id)
    assert (origin.node_id, origin.at, origin.previous, origin.deploy) == (first.id, appeared_at, usual, deploy)
    assert api.origin(environment="train", key=KEY, value="128") == origin
    with pytest.raises(ClientError, match="no node with that key"):
        api.origin(environment="train", key="sysctl.misspelt")
    assert life.first_seen_at == appeared_at
    assert "Deployed to us-east-1b: tune" in [moment.text for moment in api.timeline(node=first.id).moments]
    assert [moment.kind for moment in api.timeline(environment="train").moments][:3] == ["deploy", "deploy", "finding"]


def test_replacements_and_reboots_change_no_fact_unless_they_bring_one(context, clock, api):
    world = World(context, clock)
    world.step(minutes=10)
    before = clock.now
    world.zone(0)[1].reboot(clock.now)
    old = world.zone(0)[0]
    new = world.replace(old)
    world.step(2, hours=1)
    changes = api.changes(before, environment="train")
    assert (changes.facts, changes.joined.nodes, changes.left.nodes, changes.rebooted.count) == (
        [],
        [new.id],
        [old.id],
        1,
    )

    assert {fact.reason for fact in changes.set_aside} >= {"comes_and_goes"}

    newer = world.replace(new, image=setup.NEXT_IMAGE)
    world.step(2, hours=1)
    image = next(fact for fact in api.changes(before, environment="train").facts if fact.key == "image.ami_name")
    assert (values(image.after), image.changed_in_place) == ({setup.CLEAN_IMAGE.name: 2, setup.NEXT_IMAGE.name: 1}, 0)
    origin = api.origin(environment="train", key=image.key, value=setup.NEXT_IMAGE.name)
    assert (origin.node_id, origin.arrived_with_node) == (newer.id, True)


def counts(changes):
    lists = {name: getattr(changes, name).count for name in ("joined", "left", "rebooted", "silent")}
    return {name: count for name, count in lists.items() if count}


@pytest.mark.parametrize("hours", [6, 7 * 24])
def test_ends_that_fall_between_check_ins_use_each_nodes_last_known_state(context, clock, api, hours):
    world, gap = World(context, clock, nodes_per_zone=2), timedelta(hours=hours)
    world.step(minutes=1)
    first, node = clock.now, world.nodes[0]
    node.reboot(first + gap * 0.75)
    node.sysctls["net.core.somaxconn"] = "128"
    world.step(hours=hours)
    second = clock.now
    clock.advance(hours=hours)
    for since in (first, first + gap / 2, first - gap):
        for until in (second, second + gap / 2):
            for scope, size in (({"environment": "train"}, 6), ({"group": A}, 2), ({"node": node.id}, 1)):
                changes = api.changes(since, until, **scope)
                assert counts(changes) == {"rebooted": 1} | ({"silent": size} if until > second else {})
                assert [(fact.key, fact.changed_in_place) for fact in changes.facts] == [(KEY, 1)]
                assert changes.history_begins == (first if since < first else None)


def test_a_node_that_lived_only_within_the_span_came_and_went(context, clock, api):
    world = World(context, clock, nodes_per_zone=2)
    world.step(minutes=1)
    before = clock.now
    canary = world.replace(world.nodes[0])
    world.step(hours=1)
    world.remove([canary])
    clock.advance(minutes=1)
    shut_down(context, canary.id, clock.now)
    world.step(hours=1)
    changes = api.changes(before, environment="train")
    assert (changes.came_and_went.nodes, changes.joined.count) == ([canary.id], 0)


def test_a_silent_node_has_left_only_once_it_is_replaced_or_retired(context, clock, api):
    world = World(context, clock, nodes_per_zone=2)
    world.step(minutes=1)
    before, (replaced, retired), (returning, shut) = clock.now, world.zone(0), world.zone(1)
    world.remove([replaced, retired, returning, shut])
    world.step(hours=3)
    assert counts(api.changes(before, environment="train")) == {"silent": 4}

    shut_down(context, shut.id, clock.now)
    new = world.replace(replaced)
    world.step(hours=1)
    changes = api.changes(before, environment="train")
    assert counts(changes) == {"joined": 1, "left": 2, "silent": 2}
    assert changes.joined.nodes == [new.id] and shut.id in changes.left.nodes and returning.id in changes.silent.nodes
    assert counts(api.changes(before, node=returning.id)) == {"silent": 1}

    world.step(days=2)
    away = clock.now
    assert counts(api.changes(before, environment="train")) == {"joined": 1, "left": 4}
    assert counts(api.changes(before, node=retired.id)) == {"left": 1}
    world.nodes.append(returning)
    new.reboot(clock.now)
    world.step(hours=1)
    assert counts(api.changes(away, environment="train")) == {"rebooted": 1}
    assert counts(api.changes(before, environment="train")) == {"joined": 1, "left": 3, "rebooted": 1}


def test_a_nodes_timeline_puts_the_symptoms_together(context, clock, api):
    world = World(context, clock, "incident-everywhere", nodes_per_zone=1)
    node, stalled_at = world.nodes[0], clock.now + timedelta(hours=1)
    stall = {"longest_seconds": 5.2, "core": 17, "at": stalled_at.isoformat(), "process": "kubelet"}
    world.edit = lambda snapshot: snapshot["sections"].update(stalls=stall)
    world.step(4, days=1)
    node.reboot(rebooted_at := clock.now + timedelta(hours=1))
    world.step(days=1)

    timeline = api.timeline(node=node.id)
    dying, cpu, stalls, resets = ([value for _, value in series.points] for series in timeline.series)
    assert dying[:4] == sorted(dying[:4]) and dying[4] < dying[0]
    assert 0 < cpu[-1] < cpu[0] < cpu[2] < 1
    assert (stalls[0], resets[-1]) == (5.2, 0)
    moments = [(moment.at, moment.text) for moment in timeline.moments]
    assert moments.count((stalled_at, "Core 17 stalled for 5.2 s, held by kubelet")) == 1
    assert (rebooted_at, "Rebooted") in moments
    assert "nic_reset" in [moment.kind for moment in timeline.moments]


def test_lists_page_without_loss(context, clock, client):
    World(context, clock, "incident", nodes_per_zone=2).step(3, hours=1)
    for _ in range(3):
        client.post("/api/v1/deploys", json={"environment": "train", "title": "same moment"})
    for path in ("findings", "history/events", "history/evaluations", "deploys"):
        whole, paged, cursor = client.get(f"/api/v1/{path}").json()["items"], [], ""
        while cursor is not None:
            page = client.get(f"/api/v1/{path}", params={"limit": 1, "cursor": cursor}).json()
            paged, cursor = paged + page["items"], page["next_cursor"]
        assert paged == whole and len(whole) >= 3


def test_refusals_name_their_cause(clock, api, client_for):
    for ask, cause in [
        (lambda: api.changes(clock.now), "Give an environment"),
        (lambda: api.changes(clock.now, environment="nowhere"), "no node has reported from 'nowhere'"),
        (lambda: api.changes(clock.now + timedelta(days=1), node="i-1"), "later than until"),
        (lambda: api.changes(clock.now.replace(year=1), node="i-1"), "year"),
        (lambda: api.timeline(node="i-1"), "no node 'i-1'"),
        (lambda: api.origin("0000"), "no finding '0000'"),
        (lambda: list(api.finding_events(finding="0000")), "no finding '0000'"),
    ]:
        with pytest.raises(ClientError, match=cause):
            ask()
    deploy = {"environment": "train", "title": "x"}
    assert client_for("read").post("/api/v1/deploys", json=deploy).status_code == 403
    assert (
        client_for("deploy").post("/api/v1/deploys", json={**deploy, "url": "javascript:alert(1)"}).status_code == 422
    )
    assert client_for("deploy").post("/api/v1/deploys", json=deploy).json()["author"] == "test-deploy"
