import pytest

from tests.support.node import RecordedNode
from tests.support.relays import Relay
from tests.support.service import LiveService


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    service = LiveService(f"sqlite:///{folder}/service.db", folder, FLEETDIFF_NODE_REQUESTS_PER_SECOND=0).start()
    yield service
    service.kill()


@pytest.fixture(scope="session")
def token(service):
    return service.new_token("enroll")


@pytest.fixture
def relay(service):
    with Relay(service.url) as relay:
        yield relay


@pytest.fixture
def node(tmp_path):
    node = RecordedNode(tmp_path, machine_id=tmp_path.name)
    yield node
    node.close()
