from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from fleetdiff.server.app import create_app
from fleetdiff.service import tokens
from fleetdiff.service.context import Context
from fleetdiff.service.settings import Settings


@pytest.fixture
def replica(monkeypatch):
    """`replica(url, idle=1)` is a service in this process, with those limits: its context and an admin's client."""
    with ExitStack() as stack:

        def start(url, **limits):
            for name, seconds in limits.items():
                monkeypatch.setenv(f"FLEETDIFF_DATABASE_{name.upper()}_SECONDS", str(seconds))
            context = Context(Settings(database_url=url, jobs=False))
            stack.callback(context.db.close)
            context.db.migrate()
            headers = {"Authorization": f"Bearer {tokens.create(context, 'admin', actor='test').token}"}
            return context, stack.enter_context(TestClient(create_app(context), headers=headers))

        yield start
