"""Ordinary mistakes in forms, in a browser: nothing is replaced, done twice or lost."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from fleetdiff.demo.setup import KUBELET_URL, MIRROR_URL
from fleetdiff.model.rollouts import RolloutSpec
from fleetdiff.notify import archive, destinations, schedules
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.service import baselines, rollouts, tokens, waivers
from tests.support.browser import sign_in
from tests.support.pages import Html, read

SLACK = "https://hooks.example.com/services/T0/B0/s3cret"
MAIL = {"to": ["oncall@example.com"], "sender": "fleetdiff@example.com", "host": "smtp.example.com"}


@pytest.fixture(autouse=True)
def refusals_are_expected(request):
    """Chromium logs each status of 400 or more."""
    stranger = request.getfixturevalue("stranger") if "stranger" in request.fixturenames else None
    yield
    if stranger:
        stranger.complaints[:] = [each for each in stranger.complaints if "status of 4" not in each]


def fill(page, **fields):
    for name, value in fields.items():
        page.locator(f"main form.fields [name={name}]:visible").fill(value)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_a_name_in_use_is_refused_and_edit_is_offered(nodes, context, clock, page):
    deadline = clock.now + timedelta(days=3)
    rollouts.declare_rollout(context, RolloutSpec(name="march", environment="train", deadline=deadline), "ci")
    destinations.save_destination(context, DestinationSpec(name="mail", kind="email", **MAIL), "ci")

    def stored():
        lists = schedules.list_schedules, destinations.list_destinations, baselines.list_baselines
        return [listed(context) for listed in (*lists, rollouts.list_rollouts)]

    before = stored()
    clock.advance(seconds=1)
    for address, button, fields, field, saved in (
        ("/schedules", "Save the schedule", {"name": "mornings", "cron": "@hourly"}, "cron", "0 9 * * *"),
        ("/destinations?kind=slack", "Save the destination", {"name": "mail", "url": SLACK}, "host", MAIL["host"]),
        ("/baselines", "Pin it as it is now", {"name": "known-good"}, "name", "known-good"),
        ("/waivers", "Declare", {"name": "march", "deadline": "2026-04-01T09:00"}, "facts", "image.*, bootstrap.*"),
    ):
        page.goto(address)
        if address == "/waivers":
            page.get_by_text("Declare a staged rollout").click()
        fill(page, **fields)
        press(page, button)
        expect(page.get_by_role("alert")).to_contain_text("already")
        for name, value in fields.items():
            expect(page.locator(f"#form [name={name}]")).to_have_value(value)
            expect(page.locator(f"#form [name={name}]")).to_be_visible()
        assert stored() == before
        page.get_by_role("link", name="Edit that one").click()
        expect(page.locator(f"#form [name={field}]")).to_have_value(saved)
    fill(page, facts="packages.*, kernel.release")
    press(page, "Save the rollout")
    [rollout] = rollouts.list_rollouts(context)
    assert (rollout.facts, rollout.deadline) == (["packages.*", "kernel.release"], deadline)


def test_a_renamed_schedule_is_the_same_schedule(nodes, context, page):
    page.goto("/schedules?edit=mornings")
    fill(page, name="breakfast", cron="often")
    press(page, "Save the schedule")
    expect(page.get_by_role("heading", name="Edit mornings")).to_be_visible()
    fill(page, cron="0 8 * * *")
    press(page, "Save the schedule")
    assert [(each.name, each.cron) for each in schedules.list_schedules(context)] == [("breakfast", "0 8 * * *")]
    assert len(archive.list_kept(context, schedule="breakfast")) == 1
    assert not schedules.preview(context, "breakfast").new


def test_a_schedule_watches_a_zone_by_the_name_that_the_pages_give_it(nodes, context, page):
    page.goto("/schedules")
    fill(page, name="b", groups="us-east-1x")
    press(page, "Save the schedule")
    expect(page.get_by_role("alert")).to_contain_text("no group 'us-east-1x' to watch")
    fill(page, groups="us-east-1b, eu-*")
    press(page, "Save the schedule")
    expect(page.get_by_role("row").filter(has_text="us-east-1b")).to_contain_text("No node is in eu-*")
    assert "us-east-1b" in schedules.preview(context, "b").new[0].finding.title


def test_a_double_click_and_a_reload_make_one_token(context, page):
    page.goto("/tokens")
    fill(page, name="ci")
    page.get_by_role("button", name="Make token").dblclick()
    expect(page.locator("#new-token")).to_be_visible()
    page.reload()
    expect(page.get_by_text("sent already")).to_be_visible()
    assert [each.name for each in tokens.listing(context, limit=9)].count("ci") == 1


def test_two_clicks_that_both_arrive_are_carried_out_once(client, context, alarms):
    def twice(address, **fields):
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda _: client.post(address, data={"once": "a", **fields}), range(2)))
        assert [reply.status_code for reply in replies] == [200, 200]

    twice(f"/findings/{alarms['drift'].id}/waive", reason="Trial", expires_at="2026-04-01")
    twice("/schedules/send", schedule="mornings")
    assert (len(waivers.list_waivers(context)), len(archive.list_kept(context))) == (1, 2)
    client.post("/schedules/send", data={"once": "of the next page", "schedule": "mornings"})
    assert len(archive.list_kept(context)) == 3


def test_a_form_that_was_refused_may_be_sent_again_as_it_was(client, context):
    form = {"once": "a", "name": "daily", "cron": "@daily", "destination:mail": "on"}
    assert client.post("/schedules", data=form).status_code == 422
    destinations.save_destination(context, DestinationSpec(name="mail", kind="email", **MAIL), "ci")
    client.post("/schedules", data=form)
    assert [each.name for each in schedules.list_schedules(context)] == ["daily"]


def test_a_form_outlives_its_session_and_waits_to_be_sent_again(context, clock, page):
    page.goto("/destinations?kind=slack")
    fill(page, name="chat", url=SLACK)
    clock.advance(days=30)
    press(page, "Save the destination")
    page.get_by_label("Token").fill("mistyped")
    press(page, "Sign in")
    sign_in(page, context)
    expect(page.get_by_role("alert")).to_contain_text("nothing was done yet")
    expect(page.locator("[name=url]")).to_have_value(SLACK)
    assert destinations.list_destinations(context) == []
    assert not tokens.TOKEN_SHAPE.search(page.content())
    press(page, "Save the destination")
    assert [each.name for each in destinations.list_destinations(context)] == ["chat"]


def test_a_glob_that_waives_nothing_is_named(client, context, nodes):
    form = {"facts": "bootstrap.ulr.*, bootstrap.url.*", "reason": "Trial", "expires_at": "2026-04-01"}
    assert "caused by bootstrap.ulr.*," in Html(client.post("/waivers", data=form).text).text
    assert waivers.list_waivers(context) == []


def test_errors_are_pages_in_words(nodes, page, client):
    page.goto("/schedules/send")
    expect(page).to_have_title("Schedules · fleetdiff")
    page.goto("/side-by-side")
    for label in ("One file", "The other file"):
        page.get_by_label(label).set_input_files({"name": "a", "mimeType": "text/plain", "buffer": b"a" * 2_200_000})
    press(page, "Compare the files")
    expect(page.get_by_role("heading", level=1)).to_have_text("Too large")
    text = Html(client.post("/changes?environment=train", data={"title": "a\tb"}).text).text
    assert "must be one line" in text
    assert client.post("/audit").json() == {"detail": "Method Not Allowed"}
    assert "does not take" in Html(client.post("/audit", headers={"Accept": "text/html"}).text).text


def test_a_finding_leads_to_a_preflight_of_its_zones_own_user_data(alarms, page):
    page.goto(f"/findings/{alarms['drift'].id}")
    page.get_by_role("link", name="Preflight a fix").click()
    expect(page.get_by_label("Zone")).to_have_value("us-east-1b")
    press(page, "Run the preflight")
    expect(page.get_by_role("heading", name="No fact would change")).to_be_visible()
    box = page.get_by_label("Proposed user data")
    box.fill(box.input_value().replace(MIRROR_URL, KUBELET_URL))
    press(page, "Run the preflight")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Do not deploy")
    page.goto("/preflight")
    page.get_by_label("Zone").select_option("us-east-1c")
    press(page, "Start from today's user data")
    assert "train-use1c" in box.input_value()


def test_a_span_that_ends_before_it_starts_stays_in_its_form(client, nodes):
    page = read(client, "/changes?environment=train&since=2026-03-01T09:00&until=2026-02-27T09:00", 422)
    assert "is later than the end" in page.text
    assert {own["value"] for _, own in page.tags if own.get("name") == "since"} == {"2026-03-01T09:00"}


def test_a_preflight_of_an_unknown_image_does_not_say_that_nothing_would_change(client, nodes):
    text = Html(client.post("/preflight", data={"environment": "train", "image": "ami-typo"}).text).text
    assert "Too little is known" in text
    assert "would change" not in text


def test_an_unknown_zone_has_no_user_data_to_offer(client, nodes):
    assert "No user data has been read" in read(client, "/preflight?environment=train&zone=nowhere").text
