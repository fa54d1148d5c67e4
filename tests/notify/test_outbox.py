"""Delivery to real receivers on loopback that are down, slow, busy or gone."""

import threading
from datetime import timedelta

import pytest

from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify import outbox
from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.notify.transport import Network
from tests.support.postgres import free_port
from tests.support.receivers import HttpReceiver, Mailbox, hook, smtp_server


def queue(api, clock, *destinations, reports=1):
    for destination in destinations:
        api.save_destination(destination)
    api.save_schedule(ScheduleSpec(name="s", cron="@daily", destinations=[each.name for each in destinations]))
    return [clock.advance(seconds=1) and api.send_now("s").deliveries[0].id for _ in range(reports)]


def states(api):
    return [delivery.state for delivery in api.deliveries()][::-1]


def test_a_receiver_that_is_down_then_busy_loses_nothing_and_order_is_kept(context, clock, api):
    port = free_port()
    first, second = queue(api, clock, hook(f"http://127.0.0.1:{port}/s3cr3t"), reports=2)
    for _ in range(4):
        outbox.run(context)
        clock.advance(days=1)
    assert [each.error for each in api.deliveries()] == [None, "127.0.0.1: it refused the connection"]
    assert outbox.troubled(context) == 1

    with HttpReceiver(port) as receiver:
        receiver.replies += [(429, {"Retry-After": "3600"}, b""), (503, {}, b"")]
        for minutes, attempts in [(0, 1), (59, 1), (1, 2), (0, 2), (30, 4), (60, 4)]:
            clock.advance(minutes=minutes)
            outbox.run(context)
            assert len(receiver.requests) == attempts
    assert [request.headers["webhook-id"] for request in receiver.requests] == [first, first, first, second]
    assert (states(api), outbox.troubled(context)) == (["delivered", "delivered"], 0)


def test_a_slow_receiver_is_tried_again_and_holds_up_no_other(context, clock, api):
    with HttpReceiver() as slow, HttpReceiver() as quick:
        release = threading.Event()
        slow.replies.append(lambda handler: release.wait())
        queue(api, clock, hook(slow.url, "a-slow"), hook(quick.url, "b-quick"), reports=2)
        outbox.run(context, Network(timeout_seconds=2))
        release.set()
        assert (len(slow.requests), len(quick.requests)) == (1, 2)
        clock.advance(minutes=1)
        outbox.run(context)
    assert slow.requests[0].headers["webhook-id"] == slow.requests[1].headers["webhook-id"]
    assert states(api) == ["delivered"] * 4


def test_mail_waits_for_its_server_and_keeps_its_message_id(context, clock, api):
    mailbox = Mailbox()
    mailbox.replies.append("451 try again later")
    addresses = {"to": ["oncall@example.com"], "sender": "fleetdiff@example.com"}
    destination = DestinationSpec(name="m", kind="email", host="127.0.0.1", port=mailbox.port, tls="none", **addresses)
    (id,) = queue(api, clock, destination)
    outbox.run(context)
    with smtp_server(mailbox):
        for _ in range(3):
            clock.advance(minutes=1)
            outbox.run(context)
    assert [mail["Message-ID"] for mail in mailbox.mails] == [f"<{id}@example.com>"] * 2
    assert states(api) == ["delivered"]


def test_gone_disables_a_destination_until_someone_retries(context, clock, api):
    with HttpReceiver() as receiver:
        receiver.replies.append((410, {}, b""))
        first, _ = queue(api, clock, hook(receiver.url), reports=2)
        outbox.run(context)
        assert (states(api), len(receiver.requests)) == (["failed", "failed"], 1)
        assert "410" in api.destination("hook").disabled
        api.retry_delivery(first)
        outbox.run(context)
    assert (states(api), api.destination("hook").disabled) == (["delivered", "failed"], None)


@pytest.mark.parametrize(("wait", "state"), [(timedelta(days=6), "delivered"), (timedelta(days=8), "failed")])
def test_correcting_a_destination_sends_what_still_waits(context, clock, api, wait, state):
    queue(api, clock, hook(f"http://127.0.0.1:{free_port()}/"))
    outbox.run(context)
    clock.now += wait
    outbox.run(context)
    assert not api.test_destination("hook").ok
    with HttpReceiver() as receiver:
        api.save_destination(hook(receiver.url))
        outbox.run(context)
        assert api.test_destination("hook").ok
    assert (states(api), receiver.requests[-1].json["type"]) == ([state], "fleetdiff.test")
