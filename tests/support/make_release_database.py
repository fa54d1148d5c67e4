"""Writes the databases that every later release must open: `python -m tests.support.make_release_database`.

Run it once for each release, and commit the new folder under tests/data/releases. Never regenerate a released one.
"""

import base64
import gzip
import json
import os
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path
from unittest import mock

from fastapi.testclient import TestClient
from moto import mock_aws
from sqlalchemy import MetaData, func, select

from fleetdiff import __version__
from fleetdiff.config.reading import config_from
from fleetdiff.demo.fleet import SimulatedFleet
from fleetdiff.demo.setup import NEXT_IMAGE, digest
from fleetdiff.model.times import format_time
from fleetdiff.notify import outbox, scheduler
from fleetdiff.server.app import create_app
from fleetdiff.service import tokens
from fleetdiff.service.context import Context
from fleetdiff.service.history import evaluator
from fleetdiff.service.settings import Settings
from fleetdiff.store.nodes.history import node_history
from fleetdiff.store.nodes.measures import measure_series
from fleetdiff_collector.delivery.delta import check_in
from tests.support.pagerduty import PagerDuty
from tests.support.postgres import OwnPostgres, binaries
from tests.support.receivers import SIGNING_SECRET, HttpReceiver
from tests.support.service import Clock, clean_environment
from tests.support.tables import shutdowns

RELEASES = Path(__file__).parents[1] / "data" / "releases"
# Routes that give back what was stored. A later release may add to their replies, and nothing else.
STORED = "audit aws/sync baselines deliveries deploys destinations findings history/evaluations history/events reports "
STORED += "rollouts schedules tokens?include_ended=true tokens?scope=node waivers redaction-key release-notes"
ENCRYPTION_KEY = base64.b64encode(bytes(range(32))).decode()
OF_EARLIER_RELEASES = {"aws_sync"}  # tables that nothing writes any more


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def row_counts(db):
    with db.connect() as connection:
        found = MetaData()
        found.reflect(connection)
        return {name: connection.scalar(select(func.count()).select_from(each)) for name, each in found.tables.items()}


def past_of(db, node_id):
    """A node's history and measures, in the form in which they are kept beside the database."""
    states = [
        [format_time(state.since), format_time(state.until), state.node.boot_id, dict(state.node.labels)]
        for state in node_history(db, node_id)
    ]
    samples = [[format_time(sample.at), sample.measures, sample.notes] for sample in measure_series(db, node_id)]
    return {"states": states, "samples": samples, "shutdowns": [format_time(at) for at in shutdowns(db, node_id)]}


class Use:
    """A short life of a service, all through its API but for the first token and the background jobs."""

    def __init__(self, url):
        self.clock = Clock()
        self.context = Context(Settings(database_url=url, jobs=False, encryption_keys=ENCRYPTION_KEY), clock=self.clock)
        self.context.db.migrate()
        self.token = tokens.create(self.context, "admin", name="release", actor="operator").token
        self.app = create_app(self.context)
        self.http = TestClient(self.app, headers=bearer(self.token))
        self.fleet = SimulatedFleet(3)
        self.nodes, self.node_tokens, self.acknowledged = [], {}, {}
        for node in self.fleet:
            self.enrol(node)

    def enrol(self, node):
        self.nodes.append(node)
        self.node_tokens[node.id] = self.post("enroll", {"node_id": node.id})["token"]

    def post(self, path, document=None, **options):
        reply = self.http.post(f"/api/v1/{path}", json=document, **options)
        assert reply.is_success, f"{path}: {reply.text}"
        return reply.json()

    def get(self, path):
        return self.http.get(f"/api/v1/{path}").raise_for_status()

    def check_in(self):
        now = self.clock.advance(minutes=10)
        for node in self.nodes:
            snapshot, own = node.snapshot(now), bearer(self.node_tokens[node.id])
            # A value that the service learns to move, and a template that it stores as a difference.
            snapshot["sections"]["thermal"] = {"celsius": 40 + now.timestamp() // 600 % 17}
            snapshot["sections"]["bootstrap"]["user_data"][0]["text"] += f'ASSET_TAG="{digest(node.id)[:12]}"\n'
            if node.id in self.acknowledged:
                reply = self.post("checkins", check_in(*self.acknowledged[node.id], snapshot), headers=own)
            else:
                reply = self.post("snapshots", snapshot, headers=own)
            self.acknowledged[node.id] = reply["receipt"], snapshot
        evaluator.evaluate_now(self.context)
        scheduler.run(self.context)

    def live(self):
        later, train = format_time(self.clock.now + timedelta(days=7)), {"environment": "train"}
        self.check_in()
        form = {"name": "known-good", "place": '["train", "us-east-1b"]', "once": "a form"}
        self.http.post("/baselines", data=form).raise_for_status()
        self.post(
            "rollouts", {"name": "tuning", "first": ["us-east-1a"], "facts": ["kernel.*"], "deadline": later, **train}
        )
        self.post("deploys", {"title": "GPU image 2026.03", "version": "4f2a91c", **train})
        self.nodes[0].reboot(self.clock.now + timedelta(minutes=1))
        self.nodes[2].sysctls["vm.swappiness"] = "1"
        self.enrol(self.fleet.launch(2, self.clock.now, image=NEXT_IMAGE))
        for _ in range(4):
            self.check_in()
        self.post("waivers", {"facts": ["sysctl.vm.swappiness"], "reason": "A load test", "expires_at": later, **train})
        self.check_in()
        self.post("shutdowns", {"node_id": self.nodes[-2].id, "at": format_time(self.clock.now)})
        self.http.delete(f"/api/v1/tokens/{self.post('tokens', {'scope': 'read'})['id']}").raise_for_status()
        self.send_reports()
        self.context.config = config_from({"aws": {"regions": ["us-east-1"]}})
        with mock_aws():
            self.post("aws/sync")
        self.context.config = config_from({})

    def send_reports(self):
        with HttpReceiver() as working, HttpReceiver() as gone, PagerDuty() as pager:
            gone.replies.append((410, {}, b"gone"))
            for name, receiver in (("working", working), ("gone", gone)):
                self.post(
                    "destinations", {"name": name, "kind": "webhook", "url": receiver.url, "secret": SIGNING_SECRET}
                )
            self.post("destinations", pager.destination().revealed())
            self.post("schedules", {"name": "mornings", "cron": "0 9 * * *", "destinations": ["working", "gone", "pd"]})
            self.post("schedules/mornings/send")
            outbox.run(self.context)

    def sign_in(self):
        browser = TestClient(self.app)
        browser.get("/sign-in")
        form = {"token": self.token, "csrf": browser.cookies["fleetdiff_sign_in"]}
        return dict(browser.post("/sign-in", data=form, follow_redirects=False).cookies)

    def record(self):
        """What a later release must still find."""
        cookies, node = self.sign_in(), self.nodes[0]
        paths = [*STORED.split(), f"report?at={format_time(self.clock.now)}"]
        receipt, snapshot = self.acknowledged[node.id]
        return {
            "now": format_time(self.clock.now),
            "token": self.token,
            "encryption_key": ENCRYPTION_KEY,
            "cookies": cookies,
            "node": {"token": self.node_tokens[node.id], "receipt": receipt, "snapshot": snapshot},
            "replies": {path: self.get(path).json() for path in paths},
            "findings": [finding["id"] for finding in self.get("report").json()["findings"]],
            "export": [json.loads(line) for line in self.get("export").content.splitlines()],
            "past": {node.id: past_of(self.context.db, node.id) for node in self.nodes},
            "rows": row_counts(self.context.db),
        }


def filled(url):
    use = Use(url)
    use.live()
    record = use.record()
    use.context.db.close()
    empty = [table for table, count in record["rows"].items() if not count and table not in OF_EARLIER_RELEASES]
    assert not empty, f"nothing was written to {', '.join(empty)}; add to Use.live"
    return json.dumps(record).encode()


def main():
    files = {}
    with mock.patch.dict(os.environ, clean_environment(), clear=True):
        with tempfile.TemporaryDirectory() as scratch:
            files["sqlite.json"] = filled(f"sqlite:///{scratch}/fleetdiff.db")
            files["sqlite.db"] = Path(scratch, "fleetdiff.db").read_bytes()
        with OwnPostgres() as postgres:
            url = postgres.empty_database()
            files["postgres.json"] = filled(url)
            dump = subprocess.check_output([binaries() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url])
    # Without psql's own commands, and a setting that older servers lack, any client can load it.
    lines = dump.splitlines(keepends=True)
    files["postgres.sql"] = b"".join(line for line in lines if not line.startswith((b"\\", b"SET transaction_timeout")))
    folder = RELEASES / __version__
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main()
