"""The keyboard, menus and phones."""

from datetime import timedelta

from playwright.sync_api import expect

from fleetdiff.model.rollouts import RolloutSpec
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.model.waivers import WaiverSpec
from tests.support.pages import COMPARE
from tests.support.receivers import hook

OUT_OF_VIEW = """() => [...document.querySelectorAll("main :is(.state, .actions a, .actions button, .switch a)")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.textContent)"""


def test_an_arrow_in_a_closed_list_waits_for_enter(nodes, page):
    page.goto(f"{COMPARE}&show=all")
    sections = page.get_by_label("Section")
    sections.focus()
    for _ in range(2):
        page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="Apply")).to_be_visible()
    chosen = sections.input_value()
    assert "section=" not in page.url
    page.keyboard.press("Enter")
    page.wait_for_url(f"**section={chosen}*")


def test_menus_close_on_escape_and_on_a_click_elsewhere(nodes, page):
    page.goto(COMPARE)
    for name in ("Now", "Columns"):
        for close in (lambda: page.keyboard.press("Escape"), page.get_by_role("heading", level=1).click):
            page.locator("summary").get_by_text(name, exact=True).click()
            expect(page.locator(".menu[open]")).to_have_count(1)
            close()
            expect(page.locator(".menu[open]")).to_have_count(0)


def test_on_a_phone_states_and_actions_stay_in_view(alarms, api, clock, page):
    until = clock.now + timedelta(days=9)
    api.create_waiver(
        WaiverSpec(finding=alarms["drift"].id, reason="A trial of the mirror, until May", expires_at=until)
    )
    api.declare_rollout(RolloutSpec(name="march-image", environment="train", deadline=until))
    api.save_destination(hook("https://hooks.example.com/fleetdiff"))
    api.save_schedule(ScheduleSpec(name="hourly", cron="@hourly", destinations=["hook"]))
    api.send_now("hourly")
    page.set_viewport_size({"width": 360, "height": 800})
    lists = "/waivers /baselines /reports /schedules /destinations /deliveries /tokens / /changes?environment=train"
    for address in (*lists.split(), "/nodes?environment=train", COMPARE):
        page.goto(address)
        assert page.locator("main .state, main .actions button").count(), address
        assert page.evaluate(OUT_OF_VIEW) == [], address
