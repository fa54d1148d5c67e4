"""In Chromium: the time and the filters stay with the visitor, and the past is told as it was."""

import re
from dataclasses import replace
from datetime import timedelta

from playwright.sync_api import expect

from fleetdiff.model.finding import MOST_NODES_LISTED
from fleetdiff.model.waivers import WaiverSpec
from fleetdiff.service import waivers
from fleetdiff.service.evaluation import current
from fleetdiff.service.history import evaluator, past
from fleetdiff.service.history.past_members import with_members
from fleetdiff.service.ingest import shut_down
from fleetdiff_web.rendering import finding_url, url
from tests.support.pages import COMPARE, read
from tests.support.world import World


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def choose_time(page, time):
    page.locator("header .menu > summary").click()
    page.get_by_label("Time (UTC)").fill(f"{time:%Y-%m-%dT%H:%M}")
    page.get_by_role("button", name="Show that time").click()


def test_a_time_stays_through_tabs_chart_points_search_and_the_header(nodes, page, clock):
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(COMPARE)
    choose_time(page, clock.now - timedelta(days=2))
    banner, as_of = page.locator(".banner.past"), "This page is as of 2026-02-28 09:15 UTC"
    follow(page, "Changes")
    expect(page.get_by_label("to", exact=True)).to_have_value("2026-02-28T09:15")
    follow(page, "Charts")
    page.locator(".plot a[href^='/node?']").last.click()
    expect(page).to_have_url(re.compile(r"/node\?"))
    expect(banner).to_contain_text(as_of)
    page.get_by_placeholder("Find a node").fill(nodes[0].address)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(nodes[0].id)
    expect(banner).to_contain_text(as_of)
    follow(page, "Waivers")
    expect(banner).to_contain_text("This page shows only the present")
    follow(page, "Fleet")
    expect(banner).to_contain_text(as_of)
    page.locator("header .menu > summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.locator("header .menu > summary").click()
    follow(page, "Back to now")
    expect(banner).to_have_count(0)

    choose_time(page, clock.now + timedelta(hours=1))
    expect(page.get_by_text("2026-03-02 10:15 UTC is in the future: it is now 2026-03-02 09:15 UTC")).to_be_visible()
    assert "422" in page.complaints.pop()


def test_a_past_finding_keeps_all_its_nodes_and_they_are_shown_as_sick(page, context, clock):
    world = World(context, clock, "incident", nodes_per_zone=MOST_NODES_LISTED // 2 + 3)
    world.step(minutes=1)
    then, hazard = clock.now, next(each for each in current(context).report.findings if each.kind == "hazard")
    last = max(hazard.members)
    assert last not in hazard.nodes
    clock.advance(minutes=5)
    shut_down(context, last, clock.now)
    clock.advance(minutes=5)

    page.goto(finding_url(hazard.id, then))
    follow(page, "List them all")
    expect(page.locator(".filters").get_by_text(f"{hazard.node_count} nodes")).to_be_visible()
    page.get_by_placeholder("Id, name or address").fill(last)
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"{last}.*Critical", re.DOTALL)])
    follow(page, last)
    expect(page.get_by_role("link", name=hazard.title, exact=True)).to_be_visible()
    choose_time(page, clock.now)
    expect(page.get_by_text("Shut down")).to_be_visible()


def test_nodes_of_a_past_finding_that_is_not_made_again_are_found_by_their_value(context, clock):
    world = World(context, clock, nodes_per_zone=2)
    for node in world.zone(1):
        node.sysctls["net.core.somaxconn"] = "128"
    world.step(minutes=1)
    rebuilt, saved = past.evaluation_at(context, clock.now), past.report_at(context, clock.now)
    rebuilt = replace(rebuilt, report=saved.model_copy(update={"findings": []}))
    [finding] = saved.findings
    first, second = finding.nodes
    finding.nodes = [first]
    assert with_members(saved, rebuilt).findings[0].members == {first, second}
    finding.node_count = 3  # The holders of its value are not the nodes that it counted.
    [doubtful] = with_members(saved, rebuilt).findings
    assert (doubtful.members, doubtful.has_all_members) == ({first}, False)


def test_compare_by_pool_leads_to_its_own_findings_and_facts(nodes, page):
    page.goto(f"{COMPARE}&by=pool")
    filtered = page.locator(".banner", has_text="Filtered: train, compared by pool")
    expect(filtered).to_be_visible()
    heading = page.locator(".sides .heading a").first
    title = heading.inner_text()
    heading.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title)
    follow(page, "bootstrap.url.kubelet")
    expect(page.get_by_text("gpu \N{MULTIPLICATION SIGN}2")).to_be_visible()
    follow(page, "Changes")
    expect(page.get_by_text("This page is not filtered")).to_be_visible()
    follow(page, "Compare")
    expect(filtered).to_be_visible()
    follow(page, "Remove the filters")
    expect(page).to_have_url(re.compile(re.escape(COMPARE) + "$"))


def test_changes_between_check_ins_has_the_reboot_and_no_node_that_joined_or_left(nodes, page, clock):
    page.goto("/changes?environment=train")
    for label, days in (("From", 3.5), ("to", 1)):
        page.get_by_label(label, exact=True).fill(f"{clock.now - timedelta(days=days):%Y-%m-%dT%H:%M}")
    page.get_by_role("button", name="Show", exact=True).click()
    said = ["1 node rebooted", re.compile("^6 nodes had not reported")]
    expect(page.locator("main section").first.locator("summary")).to_have_text(said)


def test_a_filtered_past_has_the_waivers_of_its_time(alarms, client, context, clock):
    spec = WaiverSpec(finding=alarms["drift"].id, reason="Until the image is fixed", expires_at="2027-01-01T00:00:00Z")
    before = clock.now
    given = clock.advance(minutes=10)
    waiver = waivers.create_waiver(context, spec, "oncall")
    evaluator.evaluate_now(context)
    ended = clock.advance(minutes=10)
    waivers.revoke_waiver(context, waiver.id, "oncall")
    evaluator.evaluate_now(context)
    addresses = (url("/environments/findings", environment="train", pool="gpu", at=at) for at in (before, given, ended))
    assert [spec.reason in read(client, address).text for address in addresses] == [False, True, False]


def test_a_filtered_chart_leads_to_the_nodes_of_the_groups_that_it_draws(nodes, client):
    links = read(client, "/environments/charts?environment=train&by=pool").links
    assert "Apply 2 nodes" in read(client, next(link for link in links if "group=" in link)).text


def test_the_nodes_of_a_finding_that_is_over_lead_to_its_page(client, context, clock):
    world = World(context, clock, nodes_per_zone=2)
    for node in world.zone(1):
        node.sysctls["net.core.somaxconn"] = "128"
    world.step(minutes=1)
    [life] = world.alarms()
    for node in world.zone(1):
        del node.sysctls["net.core.somaxconn"]
    world.step(minutes=10)
    assert client.get(url("/nodes", environment="train", finding=life.id)).url.path == finding_url(life.id)
    assert "has no finding" in read(client, "/nodes?environment=train&finding=0", 404).text


def test_a_span_that_ends_after_the_visitors_time_moves_that_time(nodes, client, clock):
    address = url("/changes", environment="train", at=clock.now - timedelta(days=2), until=clock.now)
    assert "This page is as of 2026-03-02 09:15 UTC" in read(client, address).text
    tomorrow = url("/changes", environment="train", until=clock.now + timedelta(days=1))
    assert "is in the future" in read(client, tomorrow, 422).text
