"""Real processes on one Postgres, killed in the middle of their work."""

import subprocess
import sys
import threading
from datetime import timedelta
from functools import partial

import psutil
import pytest
from sqlalchemy import text

from fleetdiff.model.schedules import ScheduleSpec
from fleetdiff.notify import archive, destinations, outbox, schedules
from fleetdiff.notify.destination_spec import DestinationSpec
from tests.support.node import wait_for
from tests.support.receivers import SIGNING_SECRET, HttpReceiver, smtp_server
from tests.support.service import clean_environment

REPLICA = """
import sys
from datetime import datetime
from pathlib import Path
from fleetdiff.service.context import Context
from fleetdiff.server.jobs import JOBS, running
from fleetdiff.service.settings import Settings

url, clock = sys.argv[1], Path(sys.argv[2])
context = Context(Settings(database_url=url), clock=lambda: datetime.fromisoformat(clock.read_text()))
with running(context, [job._replace(every_seconds=0.05) for job in JOBS if job.name in ("schedules", "outbox")]):
    print("running", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def database_url(postgres_url):
    return postgres_url


eventually = partial(wait_for, seconds=120)


@pytest.fixture
def move_clock(clock, tmp_path):
    def move(**span):
        (tmp_path / "next").write_text(clock.advance(**span).isoformat())
        (tmp_path / "next").replace(tmp_path / "clock")

    move(seconds=0)
    return move


@pytest.fixture
def replicas(database_url, tmp_path, move_clock):
    """Three, so that two are racing after the first is killed."""
    command = [sys.executable, "-c", REPLICA, database_url, str(tmp_path / "clock")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    started = [psutil.Popen(command, env=clean_environment(), **pipes) for _ in range(3)]
    try:
        assert all(replica.stdout.readline() == b"running\n" for replica in started)
        yield started
    finally:
        for replica in started:
            if replica.poll() is None:
                replica.kill()
            replica.communicate()


def kill_the_one(replicas, has):
    (victim,) = [each for each in replicas if each.poll() is None and any(map(has, each.net_connections("tcp")))]
    victim.kill()
    victim.wait()


def test_each_report_is_made_once_and_a_repeat_carries_the_same_id(context, clock, move_clock, replicas):
    def delivered(count):
        return len(outbox.list_deliveries(context, state="delivered")) == count

    with HttpReceiver() as receiver, smtp_server() as mailbox:
        mail = {"to": ["oncall@example.com"], "sender": "fleetdiff@example.com", "host": "127.0.0.1", "tls": "none"}
        for spec in (
            DestinationSpec(name="hook", kind="webhook", url=receiver.url, secret=SIGNING_SECRET),
            DestinationSpec(name="mail", kind="email", port=mailbox.port, **mail),
        ):
            destinations.save_destination(context, spec, "test")
        spec = ScheduleSpec(name="hourly", cron="0 * * * *", send="always", destinations=["hook", "mail"])
        first_run = schedules.save_schedule(context, spec, "test").next_run_at

        # Killed inside the transaction that makes the report, which waits here for the table that it writes last.
        with context.db.begin() as connection:
            connection.execute(text("LOCK TABLE deliveries IN SHARE MODE"))
            move_clock(hours=1)
            waiting = "SELECT client_port FROM pg_stat_activity WHERE wait_event = 'relation' AND datname = :name"

            def blocked_port():
                with context.db.connect() as watcher:
                    return watcher.scalar(text(waiting), {"name": context.db.engine.url.database})

            port = eventually(blocked_port)
            kill_the_one(replicas, lambda link: link.laddr.port == port)
        eventually(lambda: delivered(2))

        for hour in (2, 3):
            move_clock(hours=1)
            eventually(lambda hour=hour: delivered(2 * hour))

        # Killed after both receivers have the message, and before either has said so.
        killed = threading.Event()
        receiver.replies.append(lambda handler: killed.wait())
        mailbox.replies.append(killed.wait)
        move_clock(hours=1)
        eventually(lambda: len(receiver.requests) == len(mailbox.raw) == 4)
        kill_the_one(replicas, lambda link: link.raddr and link.raddr.port == receiver.port)
        killed.set()
        move_clock(minutes=2)
        eventually(lambda: delivered(8))

    due = [report.due_at for report in archive.list_kept(context)]
    assert due[::-1] == [first_run + timedelta(hours=hours) for hours in range(4)]
    for ids in (
        [each.headers["webhook-id"] for each in receiver.requests],
        [each["Message-ID"] for each in mailbox.mails],
    ):
        assert (len(ids), len(set(ids)), ids[-1]) == (5, 4, ids[-2])
