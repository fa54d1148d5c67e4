"""A fleet as untidy as real ones are. The incident is in one pool of its largest environment."""

import hashlib
from dataclasses import dataclass, replace
from datetime import timedelta
from random import Random

from fleetdiff.demo import setup
from fleetdiff.demo.fleet import NOW
from fleetdiff.demo.node import SimulatedNode
from fleetdiff.demo.setup import Zone, digest

TRAITS = {
    "pools": "The largest environment has a pool for each 50 nodes of the fleet, up to 200, with its own user data.",
    "environments": "Half of the nodes are in small environments, one for each 33 nodes of the fleet, up to 300.",
    "types": "The pools run on 40 instance types, and limits follow each type's memory.",
    "own-variable": "Each node's user data sets one variable of its own.",
    "own-unit": "A fifth of the nodes have a unit that is named for them.",
    "temperature": "A probe reports a temperature, which moves at each check-in.",
    "long-script": "The incident's pool writes a file with 1,000 `echo >>` lines.",
    "churn": "A twentieth of the nodes are replaced each hour, without notice.",
}
ZONES = 3
LARGEST = "train"
INCIDENT_POOL = "gpu"
HOUR = timedelta(hours=1)
_HOURS_OF_LEAVERS = 3
_SIZES = ("xlarge", "2xlarge", "4xlarge", "8xlarge", "16xlarge")
_TYPES = [f"{family}.{size}" for size in _SIZES for family in ("m6i", "c6i", "r6i", "m5", "c5", "r5", "m7i", "c7i")]
_GIB_FOR_A_CORE = {"c": 2, "m": 4, "r": 8}
_FROM_MEMORY = ("kernel.threads-max", "user.max_user_namespaces", "net.ipv4.tcp_mem")
_LONG_SCRIPT = "".join(f'echo "allow dataset-{line:04}" >>/etc/datasets.conf\n' for line in range(1000))


@dataclass
class UntidyNode(SimulatedNode):
    traits: frozenset = frozenset()
    pool_number: int = 0

    def snapshot(self, now):
        snapshot = super().snapshot(now)
        sections = snapshot["sections"]
        script = sections["bootstrap"]["user_data"][0]
        script["text"] = script["text"].replace("\n\ncurl ", f"\n{self._more_user_data()}\ncurl ", 1)
        if "types" in self.traits and self.zone.pool != INCIDENT_POOL:
            _run_on(_TYPES[self.pool_number % len(_TYPES)], sections)
        if "own-unit" in self.traits and self._luck("unit") % 5 == 0:
            name = f"node-agent-{self.id[-8:]}.service"
            sections["units"][name] = sections["units"]["kubelet.service"] | {
                "Id": name,
                "FragmentPath": f"/etc/systemd/system/{name}",
                "NRestarts": "0",
            }
        if "temperature" in self.traits:
            degrees = Random(f"{self.id} {now.timestamp()} heat").uniform(38, 74)
            sections["thermal"] = {"package": {"celsius": round(degrees, 1), "critical": 95}, "governor": "step_wise"}
        return snapshot

    def _luck(self, purpose):
        return int(digest(self.id, purpose)[:8], 16)

    def _more_user_data(self):
        lines = ""
        if self.pool_number:
            lines += f'TEAM="team-{self.pool_number}"\nSCRATCH_GB={20 + 10 * (self.pool_number % 17)}\n'
            lines += 'make-scratch --owner "$TEAM" --gigabytes "$SCRATCH_GB"\n'
        if "own-variable" in self.traits:
            lines += f'ASSET_TAG="{digest(self.id, "tag")[:12]}"\nregister-asset --tag "$ASSET_TAG"\n'
        if "long-script" in self.traits and self.zone.pool == INCIDENT_POOL:
            lines += _LONG_SCRIPT
        return lines


def _run_on(instance_type, sections):
    cores = 4 * int(instance_type.partition(".")[2].removesuffix("xlarge") or 1)
    gib = cores * _GIB_FOR_A_CORE[instance_type[0]]
    sections["image"]["instance_type"] = instance_type
    for name in _FROM_MEMORY:
        sections["sysctl"][name] = "\t".join(str(int(each) * gib // 1152) for each in sections["sysctl"][name].split())
    config = sections["files"]["/var/lib/kubelet/config.yaml"]
    config["text"] = config["text"].replace(
        "310m, memory: 8362Mi", f"{70 + 5 * cores // 2}m, memory: {255 + 24 * gib}Mi"
    )
    config["sha256"] = hashlib.sha256(config["text"].encode()).hexdigest()


class UntidyFleet:
    """Each node is made from its index alone. With no traits it is the tidy fleet: one pool of look-alike nodes."""

    def __init__(self, size, now=NOW, traits=TRAITS):
        self.size, self.now, self.traits = size, now, frozenset(traits)
        assert self.traits <= TRAITS.keys()
        self.pools = max(1, min(200, size // 50)) if "pools" in self.traits else 1
        self.small_environments = min(299, size // 33) if "environments" in self.traits else 0

    def __len__(self):
        return self.size

    def __iter__(self):
        return (self[index] for index in range(self.size))

    def __getitem__(self, index):
        return self.node(index, self.now)

    def node(self, index, at):
        """The node that holds this place at that time."""
        position, zone = divmod(range(self.size)[index], ZONES)
        node = self._first_holder(zone, position)
        if not self.is_replaced_hourly(index):
            return node
        first_launch = self.now - timedelta(days=30, seconds=node._luck("minute") % 3600)
        turn = (at - first_launch) // HOUR
        return replace(node, id=f"i-0{digest(node.id, turn)[:16]}", launched_at=first_launch + turn * HOUR)

    def is_replaced_hourly(self, index):
        return "churn" in self.traits and int(digest(index, "spot")[:8], 16) % 20 == 0

    def snapshots(self, indexes, at):
        """Of the nodes in these places at that time, after the last one of each that left them in the hours before."""
        for index in indexes:
            for hours in range(_HOURS_OF_LEAVERS if self.is_replaced_hourly(index) else 0, 0, -1):
                gone = self.node(index, at - hours * HOUR)
                yield gone.snapshot(gone.launched_at + HOUR - timedelta(minutes=2))
            yield self.node(index, at).snapshot(at)

    def _first_holder(self, zone, position):
        environment, pool_number = LARGEST, position % self.pools
        if self.small_environments:
            turn, is_small = divmod(position, 2)
            pool_number = turn % self.pools
            if is_small:
                pool_number = 1 + turn % self.small_environments
                environment = f"service-{pool_number:03}"
        pool = f"pool-{pool_number:03}" if pool_number else INCIDENT_POOL
        block, host = divmod(position, 250)
        node = UntidyNode(
            id=f"i-0{digest('untidy', zone, position)[:16]}",
            zone=Zone(zone, environment, pool),
            address=f"10.{16 + 8 * zone + block // 256}.{block % 256}.{4 + host * 37 % 250}",
            launched_at=self.now,
            image=setup.CLEAN_IMAGE if pool_number else setup.LEAKY_IMAGE,
            kubelet_url=setup.MIRROR_URL if zone == 1 and not pool_number else setup.KUBELET_URL,
            traits=self.traits,
            pool_number=pool_number,
        )
        node.launched_at -= timedelta(days=8, seconds=node._luck("age") % (13 * 86400))
        return node
