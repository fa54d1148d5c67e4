import pytest

from tests.support.node_tree import NodeTree


@pytest.fixture(autouse=True)
def no_metadata_service(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "FLEETDIFF_LABELS", "FLEETDIFF_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def node(tmp_path):
    return NodeTree(tmp_path)
