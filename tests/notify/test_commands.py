"""A user's first hour, with the real commands against a real service."""

import json
import time
from datetime import UTC, datetime

import pytest

from fleetdiff.cli.main import main
from tests.support.fleets import simulate
from tests.support.receivers import HttpReceiver


def test_a_critical_finding_reaches_slack_by_itself_and_can_be_followed_up(live_service, monkeypatch, capsys):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as ended:
            main(list(arguments))
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed.out + printed.err

    monkeypatch.setenv("FLEETDIFF_SERVER", live_service.url)
    monkeypatch.setenv("FLEETDIFF_TOKEN", live_service.token)
    client = live_service.client()
    with HttpReceiver() as slack:
        monkeypatch.setenv("CHAT", slack.url)
        assert "s3cr3t" not in run("destination", "set", "chat", "--kind", "slack", "--url-env", "CHAT")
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
    assert "opened" in run("history", "events", drift)
    assert "Deployed: GPU image" in run("history", "timeline", "--environment", "train")
    assert "GPU image" in run("deploy", "list")
    assert "STILL OPEN" in run("schedule", "preview", "monthly")
    assert "queued it for chat" in run("schedule", "send", "monthly")
    assert "manual" in run("report", "list")
    assert "chat" in run("report", "deliveries")
    assert "still sends to" in run("destination", "delete", "chat", code=2)
    assert "History begins at" in run("history", "changes", "--environment", "train")
    assert run("history", "changes", "--since", "last week", code=2).count("\n") == 1
