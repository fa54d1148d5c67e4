import pytest
from playwright.sync_api import expect

from fleetdiff.server.run import background
from fleetdiff.service.evaluation import current
from tests.support.browser import chromium, open_page, sign_in
from tests.support.pages import live_through_the_incident

expect.set_options(timeout=40_000)


@pytest.fixture
def database_url(sqlite_url):
    """The pages speak no SQL, so one database is enough."""
    return sqlite_url


@pytest.fixture
def nodes(context, clock):
    return live_through_the_incident(context, clock)


@pytest.fixture
def alarms(context, nodes):
    """The incident's findings, by kind."""
    return {finding.kind: finding for finding in current(context).report.findings if finding.is_alarm()}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def server(context):
    with background(context) as address:
        yield address


@pytest.fixture
def stranger(browser, server):
    with open_page(browser, server, permissions=["clipboard-read", "clipboard-write"]) as page:
        yield page
        assert page.complaints == []


@pytest.fixture
def page(stranger, context):
    stranger.goto("/")
    sign_in(stranger, context)
    return stranger
