"""A typed client for the service's API. The command line uses it too."""

from fleetdiff.client.access import AccessMixin
from fleetdiff.client.aws import AwsMixin
from fleetdiff.client.base import ClientError
from fleetdiff.client.gate import GateMixin
from fleetdiff.client.history import HistoryMixin
from fleetdiff.client.snapshots import SnapshotsMixin

__all__ = ["Client", "ClientError"]


class Client(AccessMixin, AwsMixin, GateMixin, HistoryMixin, SnapshotsMixin):
    """`Client("https://fleetdiff.example.com")` reads its token from FLEETDIFF_TOKEN. Failures raise ClientError."""
