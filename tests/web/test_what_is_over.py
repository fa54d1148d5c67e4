"""A finding, a waiver or a failed delivery that no longer holds must not read as if it did."""

from datetime import timedelta

from playwright.sync_api import expect

from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.model.times import format_time
from fleetdiff.model.waivers import WaiverSpec
from fleetdiff.notify import outbox
from fleetdiff.service.evaluation import current
from fleetdiff.store.history.changes import in_progress
from tests.support.fleets import fleet, put, zone
from tests.support.pages import load, read
from tests.support.receivers import HttpReceiver, hook

KEY = "sysctl.net.core.somaxconn"


def check_in(context, clock, value, letters="b", **more):
    clock.advance(minutes=20)
    snapshots = fleet()
    for each in snapshots:
        each["collected_at"] = format_time(clock.now)
    for name, own in ({"net.core.somaxconn": value} | more).items() if value else ():
        put(zone(snapshots, letters), "sysctl", name, own)
    load(context, snapshots)
    return next((each for each in current(context, fresh=True).report.findings if each.kind == "drift"), None)


def test_a_resolved_finding_says_so_in_its_heading_and_in_its_copy(context, clock, page):
    finding = check_in(context, clock, "128")
    page.goto(f"/findings/{finding.id}")
    expect(page.get_by_role("heading", level=1)).to_have_text(finding.title)
    for _ in range(5):
        check_in(context, clock, None)
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Resolved: {finding.title}")
    for present_tense in ("What to do", "has this finding", "Warning"):
        expect(page.get_by_role("main")).not_to_contain_text(present_tense)
    page.get_by_role("button", name="Copy as Markdown").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("### Resolved: ")
    assert "It was resolved at" in copied


def test_a_waiver_says_whether_it_still_covers_anything(context, clock, api, page):
    finding = check_in(context, clock, "128")
    until = clock.now + timedelta(days=9)
    api.create_waiver(WaiverSpec(finding=finding.id, reason="by its finding", expires_at=until))
    api.create_waiver(WaiverSpec(facts=[KEY], reason="by its key", expires_at=until))
    states = page.locator("tbody .state")
    for value, state in (("128", "Active"), ("256", "Outdated"), (None, "Unused")):
        check_in(context, clock, value)
        page.goto("/waivers")
        expect(states).to_have_text([state, state])
    check_in(context, clock, "512")
    page.goto(f"/findings/{finding.id}")
    expect(page.get_by_text("It is no longer waived.")).to_have_count(2)


def test_the_waive_form_does_not_accept_a_value_that_it_did_not_show(context, clock, page):
    page.goto(f"/findings/{check_in(context, clock, '256').id}")
    page.get_by_label("Reason").fill("256 is fine")
    check_in(context, clock, "1")
    page.get_by_role("button", name="Waive this finding").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since you opened it")
    expect(page.get_by_role("heading", level=1)).to_contain_text("somaxconn = 1,")
    assert [each for each in page.complaints if "409" in each] == [page.complaints.pop()]
    page.get_by_role("button", name="Waive this finding").click()
    expect(page.get_by_role("button", name="End the waiver")).to_be_visible()


def test_a_change_has_not_moved_before_it_began(context, clock):
    for value in (None, "128", "256"):
        check_in(context, clock, value)
    assert [each.moved_at >= each.began_at for each in in_progress(context.db)] == [True]


def test_a_waiver_of_one_fact_is_not_enough_for_a_finding_of_two(context, clock, api, client):
    check_in(context, clock, "128", **{"net.core.netdev_max_backlog": "7"})
    api.create_waiver(WaiverSpec(facts=[KEY], reason="one", expires_at=clock.now + timedelta(days=9)))
    assert "Other facts keep the finding open" in read(client, "/waivers").text


def test_failed_deliveries_stop_being_an_alarm_when_their_destination_is_deleted(context, clock, api, page):
    check_in(context, clock, None)
    with HttpReceiver() as receiver:
        receiver.replies += [(403, {}, b"")]
        destination = api.save_destination(hook(receiver.url))
        api.save_schedule(ScheduleSpec(name="daily", cron="@daily", destinations=[destination.name]))
        api.send_now("daily")
        outbox.run(context)
    alarm = page.get_by_text("Reports are not getting through")
    page.goto("/")
    expect(alarm).to_be_visible()
    api.delete_schedule("daily")
    api.delete_destination(destination.name)
    page.reload()
    expect(alarm).to_have_count(0)
    assert outbox.backlog(context)["failed"] == 0
