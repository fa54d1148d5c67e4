"""Fixtures for every test: fresh databases of both kinds, and no way to reach AWS or a cluster."""

import os
import shutil

import pytest

from fleetdiff.store.database import Database
from tests.support.postgres import shared_postgres

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_SESSION_TOKEN="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    KUBECONFIG=os.devnull,
)
os.environ.pop("KUBERNETES_SERVICE_HOST", None)
# A developer's own settings must not point a test at a real service, database or account.
for name in list(os.environ):
    if name == "AWS_PROFILE" or (name.startswith("FLEETDIFF_") and not name.startswith("FLEETDIFF_TEST_")):
        del os.environ[name]

pytest_plugins = ["tests.support.service"]

# `app` is the whole service in this process: it needs nothing installed, but its tests take as long as all the rest.
SERVER_FIXTURES = {"app", "browser", "moto_url", "postgres", "service", "ssh_config", "start_service"}
ONLY_WHEN_ASKED_FOR = ("apiserver", "containers")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Marks what `make quick` leaves out. A test that starts a server without these fixtures marks itself."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if SERVER_FIXTURES.intersection(item.fixturenames) or "postgres" in parameters:
            item.add_marker("server")
    for marker in ONLY_WHEN_ASKED_FOR:
        if marker not in config.option.markexpr:
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.fixture(scope="session")
def postgres():
    with shared_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    url = postgres.migrated_database()
    yield url
    postgres.drop(url)


@pytest.fixture(scope="session")
def migrated_sqlite_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "migrated.db"
    database = Database(f"sqlite:///{path}")
    database.migrate()
    database.close()
    return path


@pytest.fixture
def sqlite_url(migrated_sqlite_file, tmp_path_factory):
    return f"sqlite:///{shutil.copy(migrated_sqlite_file, tmp_path_factory.mktemp('sqlite') / 'fleetdiff.db')}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def db(database_url):
    database = Database(database_url)
    yield database
    database.close()
