"""A user's first hour, with the real commands against a real service."""

import json
import subprocess
import time
from datetime import UTC, datetime

from fleetdiff.demo.fleet import simulate
from tests.support.receivers import HttpReceiver
from tests.support.service import FLEETDIFF


def test_a_critical_finding_reaches_slack_by_itself_and_can_be_followed_up(live_service):
    def run(*arguments, code=0, **variables):
        environment = {**live_service.env, "FLEETDIFF_SERVER": live_service.url, **variables}
        done = subprocess.run([FLEETDIFF, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    client = live_service.client()
    with HttpReceiver() as slack:
        assert "s3cr3t" not in run("destination", "set", "chat", "--kind", "slack", "--url-env", "CHAT", CHAT=slack.url)
        assert "Next run" in run("schedule", "set", "monthly", "--cron", "@monthly", "--destination", "chat")
        run("schedule", "set", "monthly", "--timezone", "Asia/Tokyo")
        assert [(each.timezone, each.destinations) for each in client.schedules()] == [("Asia/Tokyo", ["chat"])]
        for snapshot in simulate(2, now=datetime.now(UTC)):
            client.send_snapshot(snapshot)
        run("deploy", "record", "GPU image", "--environment", "train", "--at", "1h")
        deadline = time.monotonic() + 120
        while not slack.requests:
            assert time.monotonic() < deadline, live_service.log()
            time.sleep(0.1)
    assert "critical" in slack.requests[0].json["text"]
    assert f"{live_service.url}/findings/" in slack.requests[0].body.decode()
    assert "## New" in run("report", "download")
    assert "ecs.service" in run("history", "report", "0s")

    lives = json.loads(run("history", "findings", "--format", "json"))
    drift = next(life["id"] for life in lives if life["finding"]["kind"] == "drift")
    assert "GPU image" in run("history", "origin", drift)
    assert "6 nodes joined" in run("history", "changes", "--environment", "train")
    assert run("history", "changes", "--since", "last week", code=2).count("\n") == 1
