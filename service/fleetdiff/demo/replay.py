"""One zone of the simulated fleet, reporting to a real service with each node's own token."""

from datetime import datetime

from fleetdiff.client import Client, ClientError
from fleetdiff.demo.fleet import SimulatedFleet

ENVIRONMENT = "simulated"


class Replay:
    def __init__(self, enroller: Client, zone: int, nodes: int, scenario: str, now: datetime) -> None:
        # Launch times count back from midnight, so that zones started apart, or started again, tell one story.
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        fleet = SimulatedFleet(nodes, scenario=scenario, now=midnight, environment=ENVIRONMENT)
        self._nodes = [fleet[index] for index in range(zone, len(fleet), len(fleet.zones))]
        self._enroller = enroller
        self._clients: dict[str, Client] = {}

    def check_in(self, now: datetime) -> None:
        for node in self._nodes:
            snapshot = node.snapshot(now.replace(microsecond=0))
            try:
                self._client(node.id).send_snapshot(snapshot)
            except ClientError as error:
                if error.status != 401 or self._clients.pop(node.id, None) is None:
                    raise
                self._client(node.id).send_snapshot(snapshot)

    def _client(self, node_id: str) -> Client:
        if node_id not in self._clients:
            self._clients[node_id] = self._enroller.with_token(self._enroller.enroll(node_id).token)
        return self._clients[node_id]
