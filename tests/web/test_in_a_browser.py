"""Real tasks, in Chromium, against a real server."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from fleetdiff.demo.setup import KUBELET_URL, MIRROR_URL
from fleetdiff.notify.archive import list_kept
from fleetdiff.service import waivers
from fleetdiff.service.history import stalls
from tests.support.browser import keys, open_page, row, sign_in
from tests.support.pages import COMPARE, load, wide_fleet


def test_the_kubelet_url_is_one_click_from_the_first_page_by_either_way(nodes, page):
    for link in (page.get_by_role("heading", level=1).get_by_role("link"), page.get_by_role("link", name="Compare")):
        link.click()
        cells = row(page, "bootstrap.url.kubelet").locator("td code")
        expect(cells).to_have_text([KUBELET_URL, MIRROR_URL, KUBELET_URL])
        marked = "".join(cells.nth(1).locator("mark").all_text_contents())
        assert 0 < len(marked) < len(MIRROR_URL)
        page.go_back()


def test_filters_live_in_the_address_and_back_undoes_them(nodes, page):
    page.goto(COMPARE)
    differences = keys(page)
    page.get_by_role("link", name="All facts").click()
    page.wait_for_url("**show=all")
    page.get_by_label("Section").select_option("sysctl")
    page.wait_for_url("**section=sysctl")
    page.keyboard.press("/")
    page.keyboard.type("ipv4.ip_forward")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=ipv4**")
    assert page.url.endswith(f"{COMPARE}&show=all&q=ipv4.ip_forward&section=sysctl")
    assert "sysctl.net.ipv4.ip_forward" in keys(page)
    assert all("ipv4.ip_forward" in key for key in keys(page))
    for _ in range(3):
        page.go_back()
    assert keys(page) == differences


def test_the_keyboard_moves_opens_and_explains(nodes, page):
    page.goto(COMPARE)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("jk?")
    expect(page.get_by_label("Search keys and values")).to_have_value("jk?")
    page.keyboard.press("Escape")
    first = keys(page)[0]
    for key in ("j", "j", "j", "k", "Enter"):  # past the finding's heading, one row too far, and back
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name=first, exact=True)).to_be_visible()


def test_waive_a_finding_and_end_the_waiver(alarms, page, context):
    page.goto(f"/findings/{alarms['drift'].id}")
    page.get_by_label("Reason").fill("Kept until the image is fixed")
    page.get_by_label("Expires").fill("2026-03-20")
    page.get_by_role("button", name="Waive this finding").click()
    expect(page.get_by_text("Waived by oncall until 2026-03-20 00:00 UTC")).to_be_visible()
    [waiver] = waivers.list_waivers(context)
    assert (waiver.finding, waiver.reason) == (alarms["drift"].id, "Kept until the image is fixed")
    page.get_by_role("button", name="End the waiver").click()
    expect(page.get_by_role("button", name="Waive this finding")).to_be_visible()
    assert waivers.list_waivers(context) == []


def test_a_permalink_survives_sign_in_copies_as_markdown_and_sign_out_closes_it(alarms, stranger, context):
    page, finding = stranger, alarms["masked"]
    page.goto(f"/findings/{finding.id}")
    sign_in(page, context)
    expect(page.get_by_role("heading", level=1)).to_have_text(finding.title)
    page.get_by_role("button", name="Copy as Markdown").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert MIRROR_URL in copied
    assert page.url in copied
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto(f"/findings/{finding.id}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_twelve_columns_of_long_values_stay_readable_and_copy_whole(page, context, clock):
    snapshots = list(wide_fleet(clock.now, facts=2))
    load(context, snapshots)
    page.goto(COMPARE)
    line = row(page, "tuning.profile_0")
    expect(line.locator("td.odd mark")).to_have_text("needle")
    assert line.bounding_box()["height"] < 160
    line.locator("td.odd code").select_text()
    assert page.evaluate("getSelection().toString()") == snapshots[4]["sections"]["tuning"]["profile_0"]
    line.locator("td").last.scroll_into_view_if_needed()
    expect(line.locator("th")).to_be_in_viewport(ratio=0.9)


def test_filters_work_without_javascript(nodes, browser, server, context):
    with open_page(browser, server, java_script_enabled=False) as page:
        page.goto(COMPARE)
        sign_in(page, context)
        page.get_by_label("Section").select_option("units")
        page.get_by_role("button", name="Apply").click()
        expect(page).to_have_url(re.compile("section=units"))
        assert {key.partition(".")[0] for key in keys(page)} == {"units"}


def test_from_a_finding_to_the_flame_graph_and_its_folded_stacks(alarms, page):
    page.goto(f"/findings/{alarms['hazard'].id}")
    page.get_by_role("group", name="Stalls, longest first").get_by_role("link", name="kubelet held core").first.click()
    graph = page.get_by_role("group", name="Flame graph")
    expect(graph.locator(".marked text")).to_have_text("mem_cgroup_nr_lru_pages")
    callee = graph.get_by_role("link", name="mem_cgroup_iter:")
    whole = graph.bounding_box()["width"]
    assert 0.3 < callee.locator("rect").bounding_box()["width"] / whole < 0.6
    callee.click()
    expect(page.get_by_role("link", name="Zoom out")).to_be_visible()
    assert callee.locator("rect").bounding_box()["width"] == pytest.approx(whole, abs=4)
    expect(graph.get_by_role("link", name="lruvec")).to_have_count(0)
    page.get_by_placeholder("Mark a function").fill("CSS_next")
    page.keyboard.press("Enter")
    expect(graph.locator(".marked")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download folded stacks").click()
    assert re.search(r"(?m)^kubelet;.*;mem_cgroup_nr_lru_pages \d+$", download.value.path().read_text())


@pytest.mark.parametrize(("scheme", "width"), [("light", 1360), ("dark", 380)])
def test_pages_are_accessible_and_fit_the_screen(alarms, nodes, page, context, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    one, other = nodes[0].id, nodes[1].id
    addresses = [
        *("/", COMPARE, f"/findings/{alarms['masked'].id}", f"/node?id={one}", "/preflight", "/waivers", "/baselines"),
        *(f"/environments/{name}?environment=train" for name in ("charts", "images", "findings")),
        *("/nodes?environment=train", "/changes?environment=train", f"/reports/{list_kept(context)[0].id}"),
        *("/environments/fact?environment=train&key=bootstrap.url.kubelet", f"/side-by-side?left={one}&right={other}"),
        "/explain?key=bootstrap.status&value=failed",
        *("/side-by-side", "/schedules", "/destinations", "/tokens", "/audit", "/sign-in"),
        f"/node/stall?id={one}&stall={stalls.of_node(context, one, None, None)[0].id}",
    ]
    problems = []
    for address in addresses:
        assert page.goto(address).ok, address
        if page.evaluate("document.documentElement.scrollWidth") > width:
            problems.append(f"{address} is wider than the screen")
        problems += [
            f"{address}: {violation['id']}: {violation['nodes'][0]['html'][:200]}"
            for violation in Axe().run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
    assert not problems, "\n".join(problems)
