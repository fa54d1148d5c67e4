"""What the pages say, on fleets whose story is known."""

from datetime import timedelta

import pytest

from fleetdiff.demo.setup import KUBELET_URL, MIRROR_URL
from fleetdiff.engine.comparison import Comparison
from fleetdiff.facts.split import split
from fleetdiff.model.listings import ComparedCell, ComparedFact
from fleetdiff.notify import archive
from fleetdiff.notify.transports import slack
from fleetdiff_web.rendering import url
from fleetdiff_web.views.compare import rows_of
from tests.support.fleets import simulate
from tests.support.pages import COMPARE, live_through_the_incident, load, read, wide_fleet


def in_order(text, *parts):
    position = 0
    for part in parts:
        assert part in text[position:], f"no {part!r} in {text[position:][:1500]}"
        position = text.index(part, position)


def test_the_finding_page_tells_the_chain_in_order_with_its_evidence(client, alarms):
    page = read(client, f"/findings/{alarms['masked'].id}")
    steps = ("bootstrap.url.kubelet", MIRROR_URL, "bootstrap.status", "failed", "ecs.service", "cgroups.memory_dying")
    in_order(page.text, "From cause to effect", *steps, "What to do", "against uptime", "Evidence", "KUBELET_URL=")
    assert "since 2026-02-26 09:15 UTC (4 days)" in page.text
    assert sum(tag == "a" and own.get("tabindex") == "-1" for tag, own in page.tags) == 6


def test_in_a_large_fleet_history_is_searched_only_on_request(client, alarms, nodes, monkeypatch):
    address = f"/findings/{alarms['drift'].id}"
    assert "first appeared on" in read(client, address).text
    monkeypatch.setattr("fleetdiff_web.scene.SMALL_ENVIRONMENT", len(nodes) - 1)
    page = read(client, address)
    assert "first appeared on" not in page.text
    [link] = [link for link in page.links if "origin=" in link]
    assert "first appeared on" in read(client, link).text


def test_a_large_fleet_is_compared_without_its_equal_rows_until_they_are_asked_for(client, nodes, monkeypatch):
    monkeypatch.setattr("fleetdiff_web.scene.SMALL_ENVIRONMENT", 1)
    in_order(read(client, COMPARE).text, MIRROR_URL, "and the equal facts")
    assert "Search all facts" in read(client, f"{COMPARE}&q=kernel.release").text
    assert "The same everywhere: kernel" in read(client, f"{COMPARE}&q=kernel.release&show=all").text
    assert "The same wherever" in read(client, "/environments/fact?environment=train&key=kernel.release").text


def test_a_clean_fleet_says_how_much_was_compared_and_why_the_rest_was_set_aside(client, context, clock):
    load(context, simulate(2, scenario="clean", now=clock.now))
    in_order(read(client, "/").text, "Nothing needs attention", "compared on 6 nodes")
    assert "No real differences" in read(client, COMPARE).text
    in_order(read(client, f"{COMPARE}&show=set_aside&reason=cluster_name").text, "own cluster", "bootstrap.var.CLUSTER")
    assert "No fact matches" in read(client, f"{COMPARE}&show=all&q=no-such-thing").text


@pytest.mark.parametrize("silent_for", [timedelta(hours=3), timedelta(days=3)])
def test_a_silent_fleet_never_looks_healthy(client, context, clock, nodes, silent_for):
    clock.now += silent_for
    load(context, [])
    text = read(client, "/").text
    assert "Nothing needs attention" not in text
    assert "Pass" not in text
    in_order(text, "Still open, and cannot be checked", "ecs.service")


def test_absent_empty_and_unread_look_different(client, context, clock):
    snapshots = list(simulate(2, 4, scenario="clean", now=clock.now))
    for snapshot in snapshots:
        zone = snapshot["labels"]["zone"][-1]
        snapshot["sections"]["tuning"] = {"a": {"mode": "fast"}, "b": {"mode": ""}}.get(zone, {})
        if zone == "d":
            snapshot["unread"] = {"tuning": "permission denied"}
    load(context, snapshots)
    in_order(read(client, f"{COMPARE}&section=tuning").text, "tuning.mode", "fast", "empty", "absent", "not read")
    in_order(read(client, url("/node", id=snapshots[3]["node"]["id"])).text, "could not be read", "permission denied")


def test_compare_along_another_label_and_within_a_pool(client, context, clock):
    gpu = simulate(2, scenario="kubelet-flag", now=clock.now)
    load(context, [*gpu, *simulate(2, scenario="clean", pool="cpu", now=clock.now)])
    assert "max-pods" in read(client, f"{COMPARE}&pool=gpu").text
    assert "No real differences" in read(client, f"{COMPARE}&pool=cpu").text
    in_order(read(client, f"{COMPARE}&by=zone_id&pool=gpu").text, "Fact", "use1-az", "max-pods")
    chosen = read(client, f"{COMPARE}&group=train-use1c/us-east-1c&group=train-use1a/us-east-1a")
    assert {own["data-side"] for _, own in chosen.tags if "data-side" in own} == {"us-east-1a", "us-east-1c"}


def test_paging_through_long_rows_misses_none(client, context, clock):
    load(context, wide_fleet(clock.now, facts=60))
    address, pages = f"{COMPARE}&section=tuning", []
    while address:
        page = read(client, address)
        pages.append([link for link in page.links if "key=tuning" in link])
        address = next((own["href"] for _, own in page.tags if own.get("rel") == "next"), None)
    keys = [key for page in pages for key in page]
    assert len(pages) > 1
    assert len(keys) == len(set(keys)) == 60


def test_an_outlier_is_traced_from_the_fact_to_the_node_and_its_peer(client, context, clock):
    snapshots = list(simulate(4, scenario="one-node", now=clock.now))
    load(context, snapshots)
    odd, usual = (snapshot["node"]["id"] for snapshot in snapshots[:2])
    fact = read(client, "/environments/fact?environment=train&key=sysctl.net.core.somaxconn")
    holders = read(client, [link for link in fact.links if "value=" in link][-1])
    assert [link for link in holders.links if link.startswith("/node?")] == [url("/node", id=odd)]
    in_order(read(client, url("/node", id=odd)).text, "differs from its peers", "sysctl.net.core.somaxconn", "128")
    assert "it agrees with most" in read(client, url("/node", id=usual)).text
    pair = read(client, url("/side-by-side", left=odd, right=usual)).text
    assert "sysctl.net.core.somaxconn" in pair
    assert "bootstrap.var.CLUSTER" not in pair


def test_a_rollout_shows_its_progress(client, context, clock):
    load(context, simulate(8, scenario="rollout", now=clock.now))
    in_order(read(client, "/environments/charts?environment=train").text, "Rollout:", "us-east-1a2 of 8")


def test_the_image_audit_names_the_unit_that_loops_and_does_not_belong(client, nodes):
    text = read(client, "/environments/images?environment=train").text
    in_order(text, "ecs.service", "6 of 6", "Kubernetes node")
    assert "Loops on 4 nodes" in text
    assert "Held back by accident on 2 nodes" in text


def test_a_nodes_timeline_has_its_measures_its_reboot_and_the_deploy(client, nodes):
    page = read(client, url("/node", id=nodes[0].id))
    in_order(page.text, "Timeline", "Dying memory cgroups", "kubelet's CPU", "NIC resets", "GPU image", "Rebooted")
    assert {"event reboot", "event deploy"} <= {own.get("class") for _, own in page.tags}


def test_search_goes_straight_to_a_lone_match(client, nodes):
    assert client.get("/nodes", params={"q": nodes[2].id[-8:].upper()}).url.params["id"] == nodes[2].id


def test_after_the_fix_the_past_and_the_change_can_still_be_read(client, context, clock, nodes, alarms):
    before = clock.now
    for node in nodes:
        node.disable_agent(before + timedelta(minutes=1))
    nodes[1].fix_url(before + timedelta(minutes=2))
    nodes[4].fix_url(before + timedelta(minutes=2))
    for _ in range(4):
        clock.advance(hours=1)
        load(context, (node.snapshot(clock.now) for node in nodes))
    drift = f"/findings/{alarms['drift'].id}"
    assert MIRROR_URL not in read(client, COMPARE).text
    in_order(read(client, f"{COMPARE}&at=2026-03-02T09:30").text, "The past", "bootstrap.url.kubelet", MIRROR_URL)
    in_order(read(client, drift).text, "Resolved", MIRROR_URL)
    assert "Resolved" not in read(client, url(drift, at=before)).text
    changes = read(client, url("/changes", environment="train", since=before)).text
    in_order(changes, "bootstrap.url.kubelet", MIRROR_URL, KUBELET_URL, "Resolved")


def test_each_group_shows_its_own_range_of_a_measure(client, alarms, nodes, clock):
    spans = []
    for zone in ("us-east-1a", "us-east-1b", "us-east-1c"):
        own = (split(node.snapshot(clock.now)) for node in nodes)
        dying = [node.measures["cgroups.memory_dying"] for node in own if node.labels["zone"] == zone]
        spans.append(f"{min(dying):,.0f} to {max(dying):,.0f}")
    for kind in ("masked", "hazard"):
        in_order(read(client, f"/findings/{alarms[kind].id}").text, "From cause to effect", *spans)


def test_a_finding_leads_to_what_changed_when_it_began(client, alarms):
    [link] = [link for link in read(client, f"/findings/{alarms['drift'].id}").links if link.startswith("/changes")]
    in_order(read(client, link).text, "No node joined", "History begins", "Opened", "downloads kubelet")


def test_no_changes_in_a_silent_fleet_is_not_taken_for_calm(client, nodes, clock):
    clock.now += timedelta(hours=3)
    in_order(read(client, "/changes?environment=train").text, "Too little data", "6 silent", "No fact differs")


def test_changes_among_old_snapshots_say_that_they_are_not_live(client, context, clock):
    load(context, simulate(2, now=clock.now - timedelta(hours=3)))
    in_order(read(client, "/changes?environment=train").text, "Fail", "Not live", "No fact differs")


def test_65_hours_reads_the_same_on_a_page_and_in_slack(client, context, clock):
    live_through_the_incident(context, clock, days=(65 / 24, 0))
    [kept] = archive.list_kept(context)
    digest = archive.get_digest(context, kept.id)
    entry = digest.new[0]
    assert clock.now - entry.opened_at == timedelta(hours=65)
    assert "UTC (3 days)" in read(client, f"/findings/{entry.finding.id}").text
    assert b"open for 3 days" in slack.payload(digest)


def test_a_sample_that_agrees_everywhere_is_not_shown_as_a_difference():
    def row(key, *values):
        cells = {f"zone-{index}": ComparedCell.of((value, 3)) for index, value in enumerate(values)}
        about = {"section": "units", "status": "differs", "reason": None, "explanation": "", "finding_id": "finding"}
        return ComparedFact(key=key, cells=cells, sampled=True, **about)

    rows = {"differs": [row("agrees", "success", "success"), row("varies", "exit-code", "success")]}
    comparison = Comparison({}, [], [], {}, None, _rows=rows)
    statuses = {row.key: row.status for row in rows_of(comparison, with_equal=True)}
    assert statuses == {"agrees": "same", "varies": "differs"}
