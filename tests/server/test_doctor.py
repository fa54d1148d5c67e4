import json
from datetime import timedelta

import pytest
from sqlalchemy import text

from fleetdiff.cli.main import main
from fleetdiff.server import doctor
from fleetdiff.service import ingest, tokens
from fleetdiff.service.history import evaluator
from tests.support.fleets import simulate


@pytest.fixture
def run_doctor(capsys, monkeypatch, tmp_path):
    def run(*arguments, **environment):
        monkeypatch.chdir(tmp_path)
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        with pytest.raises(SystemExit) as end:
            main(["doctor", "--format", "json", *arguments])
        lines = [f"{each['status']} {each['check']}: {each['detail']}" for each in json.loads(capsys.readouterr().out)]
        return end.value.code, "\n".join(lines)

    return run


def troubles(context):
    checks = doctor.examine(context)
    return [
        f"{each.status} {each.check}: {each.detail}"
        for each in checks
        if each.status != "ok" and "fsync" not in each.detail and each.check != "encryption"
    ]


def test_a_healthy_service_has_no_trouble_until_things_stop(context, clock):
    tokens.create(context, "enroll", name="nodes", lifetime=timedelta(days=14, hours=1), actor="test")
    ingest.ingest_many(context, list(simulate(1, scenario="clean", now=clock.now)))
    evaluator.evaluate_now(context)
    assert troubles(context) == []

    clock.advance(hours=2)
    expiry, silence, evaluation = troubles(context)
    assert expiry == "warning tokens: nodes (enroll) expires on 2026-03-16"
    assert silence.startswith("warning nodes: 3 of 3 have fallen silent")
    assert evaluation.startswith("failed evaluation: last at 2026-03-02 09:15 UTC")


def test_a_node_whose_identity_was_taken_is_pointed_out(context, client_for):
    client_for("node", node_id="i-1").get("/api/v1/report")
    tokens.enroll(context, "i-1", actor="test")
    assert any("1 of the nodes enrolled again" in line for line in troubles(context))


@pytest.mark.parametrize(("revision", "advice"), [("0001", "earlier release"), ("9999", "later release")])
def test_another_releases_schema_is_named_and_left_alone(context, revision, advice):
    with context.db.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = :revision"), {"revision": revision})
    assert advice in troubles(context)[0]
    with context.db.connect() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == revision


def test_a_misspelt_variable_is_found_and_no_database_is_made(run_doctor, tmp_path):
    code, said = run_doctor(FLEETDIFF_DATABSE_URL="postgresql://db/fleetdiff")
    assert code == 1
    assert "did you mean FLEETDIFF_DATABASE_URL?" in said and "has no tables" in said
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "table",
    [
        "[thresholds]\nstale = 1",
        "[[waiver]]\nreason = 'x'",
        "[[schedule]]\nname = 'x'",
        "[retention]\nx = 1",
        "[aws]\nx = 1",
    ],
)
def test_a_mistake_in_any_part_of_the_config_fails(run_doctor, sqlite_url, tmp_path, table):
    (tmp_path / "fleetdiff.toml").write_text(table)
    code, said = run_doctor(FLEETDIFF_DATABASE_URL=sqlite_url, FLEETDIFF_CONFIG="fleetdiff.toml")
    assert code == 1 and "failed config: fleetdiff.toml" in said


def test_from_outside_it_checks_the_way_and_the_token(run_doctor, live_service):
    code, said = run_doctor("--server", live_service.url, FLEETDIFF_TOKEN=live_service.token)
    assert code == 0 and "ok clock" in said and "warning nodes: 0 reporting" in said

    code, said = run_doctor("--server", live_service.url, FLEETDIFF_TOKEN="mistyped")
    assert code == 1 and "failed token: this is not a fleetdiff token" in said
