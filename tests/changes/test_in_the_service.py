"""Changes in the service itself: its database, its routes and pages, and an upgrade in the middle of one."""

import json
from datetime import timedelta

import pytest
from sqlalchemy import delete

from fleetdiff.client import CheckRequest, ClientError
from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.model.times import format_time
from fleetdiff.notify import archive, formats, scheduler, schedules
from fleetdiff.notify.metrics import news_metrics
from fleetdiff.notify.transports import slack, webhook
from fleetdiff.service.history import evaluator
from fleetdiff.service.ingest import ingest_many
from fleetdiff.store.history.tables import changes_in_progress
from fleetdiff.store.notify import schedules as store
from tests.support.pages import read
from tests.support.weeks import Week, at, churning, with_temperatures

NEXT = "base-20260503<b>"


@pytest.fixture
def database_url(request):
    return request.getfixturevalue(f"{getattr(request, 'param', 'sqlite')}_url")


def live_through(week, days, context, clock):
    if not store.schedule_rows(context.db):
        clock.now = week.now - timedelta(minutes=1)
        schedules.save_schedule(context, ScheduleSpec(name="watch", cron="*/30 * * * *"), "test")
    for now, snapshots in week.half_hours(days):
        clock.now = now
        ingest_many(context, snapshots)
        evaluator.evaluate_now(context)
        scheduler.run(context)
    return [archive.get_digest(context, each.id) for each in reversed(archive.list_kept(context, limit=100))]


def paged(context):
    return [(each.labels["kind"], each.labels["severity"]) for each in next(news_metrics(context)).samples]


def eventful():
    week = Week(churn=0.2).roll(at(0, 1), "a", image=NEXT).roll(at(0, 6), "b", image="base-20250101")
    week.edit(at(0, 3), lambda: week.zone("c")[1:], "sysctl", "net.core.somaxconn", "128")
    return week.then(at(0, 9), lambda: week.silent.add("c"))


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_service_sends_what_a_backtest_says(context, clock):
    def said(time, message):
        return time, [[entry.finding.title for entry in entries] for entries in (message.new, message.resolved)]

    digests, messages = live_through(eventful(), 0.5, context, clock), eventful().run(0.5).messages
    assert [said(each.created_at, each) for each in digests] == [said(each.at, each) for each in messages]
    assert sum(len(each.new) for each in messages) == 3


class Hurried:
    """Each half hour of a week passes in five minutes. Between check-ins so close, a moving value begins no state."""

    def __init__(self, week):
        self._week, self.now = week, week.now

    def half_hours(self, days):
        for time, snapshots in self._week.half_hours(days):
            now = at(0) + (time - at(0)) / 6
            yield now, [each | {"collected_at": format_time(now)} for each in snapshots]


CHURN = {
    "stuck": lambda since: with_temperatures(0, since),
    "error": lambda since: with_temperatures("read error", since),
    "churning": lambda since: churning(Week(churn=0), "b", since, 20),
    "left behind": lambda since: churning(Week(churn=0), "ac", since, 20),
}


@pytest.mark.parametrize("fault", CHURN)
def test_churn_is_told_once_though_history_keeps_no_state_for_a_moving_value(context, clock, api, fault):
    [digest] = live_through(Hurried(CHURN[fault](at(0, 3))), 0.5, context, clock)
    assert (digest.created_at, [each.finding.groups for each in digest.new]) == (at(0, 1.5), [["shop-b/eu-west-1b"]])
    [change] = api.changes_in_progress("shop")
    assert (change.state, change.began_at) == ("stalled", at(0, 0.5))


@pytest.fixture
def rolling(context, clock):
    week = Week(churn=0).roll(at(0, 1), "a", image=NEXT).roll(at(0, 3), "b", nodes=1, image=NEXT)
    assert live_through(week, 5 / 24, context, clock) == []
    return week


def test_reports_and_checks_still_fail_and_name_the_change(rolling, context, api):
    [change] = api.changes_in_progress("shop")
    assert [(each.new, each.old) for each in change.groups] == [(3, 0), (1, 2), (0, 3)]
    assert (change.state, change.news_at) == ("moving", change.moved_at + timedelta(days=3))
    for report in (api.report(), api.check(CheckRequest(environment="shop")), api.report(at=at(0, 5))):
        assert (report.verdict, report.changes, report.findings[0].change) == ("fail", [change], change.id)
    assert api.report(at=at(0, 0.5)).changes == paged(context) == []
    with pytest.raises(ClientError, match="shpo"):
        list(api.changes_in_progress("shpo"))


def test_the_pages_draw_it(rolling, client):
    address = "/environments/in-progress?environment=shop"
    page = read(client, address)
    assert all(text in page.text for text in (f"base-20260401 → {NEXT}", "3 of 3", "1 of 3", "0 of 3", "Moving"))
    [finding] = [link for link in page.links if link.startswith("/findings/")]
    assert "Nobody is told of this yet" in read(client, finding).text
    assert "A change is in progress" in read(client, "/").text
    assert "No change is in progress" in read(client, f"{address}&at={format_time(at(0, 0.5))}").text


def test_a_regular_report_has_a_section_for_it(rolling, context):
    digest = schedules.preview(context, "watch")
    assert (digest.new, digest.still_open, digest.subject) == ([], [], "Nothing to act on; 1 change in progress")
    for text in (formats.as_text(digest), formats.as_markdown(digest), formats.as_csv(digest), formats.as_html(digest)):
        assert "changes in progress" in text.lower() and "3 of 3" in text
    assert b"eu-west-1b 1 of 3" in slack.payload(digest)
    assert json.loads(webhook.payload(digest))["data"]["changes"][0]["state"] == "moving"


def test_a_step_back_pages_as_a_warning_though_the_finding_is_info(context, clock, api):
    live_through(Week(churn=0).roll(at(0, 1), "b", nodes=1, image="base-20250101"), 3 / 24, context, clock)
    assert (api.report().findings[0].severity, paged(context)) == ("info", [("rollout", "warning")])


def test_an_upgrade_in_the_middle_of_a_roll_tells_nothing_again(context, clock):
    week = Week(churn=0).edit(at(0), "b", "sysctl", "net.core.somaxconn", "128").roll(at(0, 1), "a", image=NEXT)
    before = live_through(week, 4 / 24, context, clock)
    # The first release kept neither the changes nor the values that it had told.
    with context.db.begin() as connection:
        connection.execute(delete(changes_in_progress))
    row = store.schedule_rows(context.db)["watch"]
    told = {id: {name: each[name] for name in each.keys() - {"values", "odd"}} for id, each in row.told.items()}
    store.advance_schedule(context.db, row, {"told": told})
    assert live_through(week.roll(at(0, 5), "c", image=NEXT), 8 / 24, context, clock) == before and len(before) == 1
