"""A database written by any release opens whole in this one."""

import gzip
import json
from datetime import timedelta

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from fastapi.testclient import TestClient
from pydantic import SecretStr

from fleetdiff import __version__
from fleetdiff.model.times import format_time, parse_node_time
from fleetdiff.service.history import evaluator, retention
from fleetdiff.service.keyring import Keyring
from fleetdiff_collector.delivery.delta import check_in
from tests.support.make_release_database import RELEASES, bearer, past_of, row_counts
from tests.support.tables import all_tables


@pytest.fixture(params=sorted(RELEASES.glob("*/*.json.gz")), ids=lambda path: f"{path.parent.name}-{path.name}")
def record_file(request):
    return request.param


@pytest.fixture
def database_url(record_file, request, tmp_path):
    if record_file.name.startswith("sqlite"):
        (tmp_path / "kept.db").write_bytes(gzip.decompress(record_file.with_name("sqlite.db.gz").read_bytes()))
        yield f"sqlite:///{tmp_path}/kept.db"
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.empty_database()
        with psycopg.connect(url) as connection:
            connection.execute(gzip.decompress(record_file.with_name("postgres.sql.gz").read_bytes()))
        yield url
        postgres.drop(url)


def assert_holds(found, kept, where):
    """Objects may have gained keys."""
    if isinstance(kept, dict):
        for key, value in kept.items():
            assert key in found, f"{where}: {key} is gone"
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(kept, list):
        assert len(found) == len(kept), where
        for index, value in enumerate(kept):
            assert_holds(found[index], value, f"{where}[{index}]")
    else:
        assert found == kept, where


def test_this_release_has_its_databases():
    kept = {path.name for path in (RELEASES / __version__).glob("*.json.gz")}
    assert kept == {"sqlite.json.gz", "postgres.json.gz"}, "run: python -m tests.support.make_release_database"


def test_it_opens_whole_and_goes_on_working(record_file, db, context, clock, app):
    kept = json.loads(gzip.decompress(record_file.read_bytes()))
    clock.now = parse_node_time(kept["now"])
    if key := kept.get("encryption_key"):
        context.keyring = Keyring([SecretStr(key)])
    db.migrate()
    with db.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []
    assert_holds(row_counts(db), kept["rows"], "rows")

    http = TestClient(app, headers=bearer(kept["token"]))

    def get(path):
        return http.get(f"/api/v1/{path}").raise_for_status()

    for path, reply in kept["replies"].items():
        assert_holds(get(path).json(), reply, path)
    assert [json.loads(line) for line in get("export").content.splitlines()] == kept["export"]
    assert {node_id: past_of(db, node_id) for node_id in kept["past"]} == kept["past"]
    assert set(kept["findings"]) <= {finding["id"] for finding in get("report").json()["findings"]}
    assert get("baselines/known-good/report").json()["environments"]
    for report in kept["replies"]["reports"]["items"]:
        assert get(f"reports/{report['id']}").json()
    assert TestClient(app, cookies=kept["cookies"]).get("/", follow_redirects=False).status_code == 200

    # A collector goes on where it stopped. It may be asked for a whole snapshot, if templates have a new version.
    node, own = kept["node"], bearer(kept["node"]["token"])
    clock.now += timedelta(minutes=5)
    snapshot = node["snapshot"] | {"collected_at": format_time(clock.now)}
    reply = http.post("/api/v1/checkins", json=check_in(node["receipt"], node["snapshot"], snapshot), headers=own)
    if reply.status_code == 409:
        reply = http.post("/api/v1/snapshots", json=snapshot, headers=own)
    assert reply.json()["status"] == "stored"
    evaluator.evaluate_now(context)
    retention.run(context)
    assert len(get("history/evaluations").json()["items"]) > len(kept["replies"]["history/evaluations"]["items"])
