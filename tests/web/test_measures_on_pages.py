"""Templates hold a resting value where a node has a measure. No page may take that for the node's."""

import re

import orjson
import pytest
from playwright.sync_api import expect

from fleetdiff.sections.cgroups import DYING
from fleetdiff_web.rendering import url
from tests.support.browser import keys, row
from tests.support.fleets import fleet, ids, put, report_at, simulate, zone
from tests.support.pages import COMPARE, Html, load, read

RESTARTS, STATE = "units.ecs.service.NRestarts", "units.ecs.service.ActiveState"


def fact(key):
    return url("/environments/fact", environment="train", key=key)


def beside(left, right, **more):
    return url("/side-by-side", left=left["node"]["id"], right=right["node"]["id"], **more)


@pytest.fixture
def incident(context):
    snapshots = fleet(scenario="incident")
    load(context, snapshots)
    return snapshots


def restarts(snapshots):
    return sorted(int(each["sections"]["units"]["ecs.service"]["NRestarts"]) for each in snapshots)


def test_restarts_and_loops_are_the_same_on_compare_the_fact_page_and_the_api(incident, page, api):
    spans = [f"{own[0]:,} to {own[-1]:,}" for own in (restarts(zone(incident, letter)) for letter in "ac")]
    page.goto(COMPARE)
    expect(row(page, RESTARTS).locator("td code")).to_have_text([spans[0], "0", spans[1]])
    expect(row(page, STATE).locator("td code")).to_have_text(["crash-looping", "inactive", "crash-looping"])
    expect(row(page, "units.ecs.service.ConditionResult").locator("td code")).to_have_text(["yes", "no", "yes"])
    row(page, RESTARTS).get_by_role("link").click()
    expect(page.locator(".sides td code")).to_have_text([spans[0], "0", spans[1]])
    expect(page.locator("td.number").first).to_have_text(f"{restarts(incident)[-1]:,}")
    [values] = api.facts(RESTARTS)
    assert [(each.nodes, each.lowest) for each in values.ranges.values()] == [
        (4, restarts(zone(incident, letter))[0]) for letter in "abc"
    ]
    page.goto(fact(STATE))
    expect(page.locator("#value-1")).to_have_text("crash-looping")
    page.get_by_role("link", name="8 nodes").click()
    expect(page.locator("tbody tr")).to_have_count(8)


def test_a_sick_node_shows_its_symptoms_though_most_of_its_peers_share_them(incident, page):
    sick, healthy = incident[0], zone(incident, "b")[0]
    dying = [f"{each['sections']['cgroups']['memory_dying']:,}" for each in (sick, healthy)]
    page.goto(url("/node", id=sick["node"]["id"]))
    expect(row(page, DYING).locator("td code").first).to_have_text(dying[0])
    expect(row(page, STATE).locator("td code").first).to_have_text("crash-looping")
    page.goto(url("/node", id=healthy["node"]["id"]))
    assert DYING not in keys(page)
    page.goto(beside(sick, healthy))
    expect(page.get_by_role("row").filter(has_text=DYING).locator("td code")).to_have_text(dying)


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_leak_alone_sets_a_node_apart_and_an_ordinary_count_does_not(client, context, is_silent):
    snapshots = fleet()
    leaking, one, other = snapshots[:3]
    put([leaking], "cgroups", "memory_dying", 65_000)
    put([one], "cgroups", "memory_dying", 300)
    report_at([leaking], hours=3 * is_silent)
    load(context, snapshots)
    text = read(client, url("/node", id=leaking["node"]["id"])).text
    assert "Nowhere" not in text
    assert f"Its symptoms {DYING}65,000" in text
    assert "Nowhere" in read(client, url("/node", id=one["node"]["id"])).text
    assert "65,000" in read(client, beside(leaking, one)).text
    assert "No differences" in read(client, beside(one, other)).text


def test_a_loop_is_a_loop_in_whatever_state_it_was_caught(client, context):
    snapshots = fleet(8, scenario="incident")
    one, other = zone(snapshots, "a")[:2]
    one["sections"]["units"]["ecs.service"].update(ActiveState="activating", SubState="auto-restart")
    other["sections"]["units"]["ecs.service"].update(ActiveState="active", SubState="running")
    load(context, snapshots)
    assert STATE not in read(client, beside(one, other)).text
    sick = "\n".join(ids(zone(snapshots, "ac")))
    assert "16 of 16 have ecs.service crash-looping" in Html(client.post("/explain", data={"nodes": sick}).text).text


def test_uploaded_snapshots_differ_by_a_leak(client, context):
    leaking, healthy = fleet()[:2]
    put([leaking], "cgroups", "memory_dying", 65_000)
    files = {"first": ("a.json", orjson.dumps(leaking)), "second": ("b.json", orjson.dumps(healthy))}
    assert "65,000" in client.post("/side-by-side", files=files).text


def test_a_few_restarts_that_the_sample_missed_are_still_shown(client, context):
    snapshots = fleet(8)
    last = max(snapshots, key=lambda each: each["node"]["id"])
    put([last], "units", "kubelet.service", "NRestarts", "3")
    load(context, snapshots)
    text = read(client, fact("units.kubelet.service.NRestarts")).text
    assert "0 to 3" in text
    assert "The same wherever" not in text


def test_a_count_of_faults_is_0_where_there_is_none_and_unread_where_nobody_looked(client, context):
    snapshots = fleet()
    put(zone(snapshots, "a"), "clock", {"synchronized": False})
    put(zone(snapshots, "b"), "clock", {"synchronized": True})
    put(zone(snapshots, "c"), "clock", None)
    load(context, snapshots)
    assert re.search(r"unsynced1.40.4not read.4", read(client, fact("clock.unsynced")).text)


def test_hidden_columns_take_their_differences_with_them(incident, page):
    page.goto(COMPARE)
    every = keys(page)
    page.get_by_text("Columns", exact=True).click()
    for letter in "ac":
        page.get_by_label(f"us-east-1{letter}", exact=True).check()
    page.get_by_role("button", name="Show these").click()
    page.wait_for_url("**group=**")
    left = keys(page)
    assert DYING in left
    assert "bootstrap.url.kubelet" in set(every) - set(left)
    expect(page.get_by_role("link", name="Differences").locator(".count").first).to_have_text(str(len(left)))
    expect(page.get_by_text("only in the hidden columns")).to_be_visible()


def test_columns_that_agree_do_not_speak_for_the_hidden_one(client, context):
    snapshots = fleet()
    put(zone(snapshots, "b"), "sysctl", "net.core.somaxconn", "128")
    load(context, snapshots)
    a, b, c = sorted({f"{each['labels']['cluster']}/{each['labels']['zone']}" for each in snapshots})
    text = read(client, f"{COMPARE}&group={a}&group={c}").text
    assert "1 difference lies only in the hidden columns" in text
    assert "No real differences between these groups" in text
    assert "somaxconn" in read(client, f"{COMPARE}&group={a}&group={b}").text
    assert "there is no such column" in read(client, f"{COMPARE}&group=mistyped").text


@pytest.mark.parametrize("width", [390, 1360])
def test_every_point_of_a_crowded_chart_leads_to_a_node(context, clock, page, width):
    snapshots = list(simulate(51, now=clock.now))
    load(context, snapshots)
    page.set_viewport_size({"width": width, "height": 900})
    page.goto("/environments/charts?environment=train")
    plot = page.locator(".plot").first
    assert plot.locator("use").count() == plot.locator("a use").count() < len(snapshots)
    marks = plot.locator("a use")
    highest = min(range(marks.count()), key=lambda index: float(marks.nth(index).get_attribute("y")[:-1]))
    marks.nth(highest).click(force=True)
    expect(page.get_by_role("heading", level=1)).to_contain_text("i-0")
