"""Days in the life of a small fleet of slim nodes. Spot instances come and go, and a plan says what else happens."""

import copy
import random
from datetime import UTC, datetime, timedelta

from fleetdiff.config.model import Config
from fleetdiff.facts.split import split
from fleetdiff.model.times import format_time
from fleetdiff.notify.backtest import backtest

MONDAY = datetime(2026, 5, 4, tzinfo=UTC)
STEP = timedelta(minutes=30)
SOMAXCONN = "sysctl", "net.core.somaxconn"
_RUNNING = {"LoadState": "loaded", "ActiveState": "active", "SubState": "running", "UnitFileState": "enabled"}
_USER_DATA = """#!/bin/bash
curl -o /usr/bin/kubelet https://files.example/{zone}/v{kubelet}/kubelet
/etc/eks/bootstrap.sh shop-{letter} --kubelet-extra-args '--max-pods={pods}'
"""


def at(day, hour=0):
    """Monday is day 0."""
    return MONDAY + timedelta(days=day, hours=hour)


class Week:
    def __init__(self, nodes_per_zone=3, seed=0, churn=0.1):
        """`churn` is the chance, each half hour, that some node is replaced."""
        self._chance, self._churn, self._plan, self._launched = random.Random(seed), churn, [], 0
        first = {"image": "base-20260401", "kubelet": "1.31.2", "pods": 110, "packages": {}, "edit": None}
        self.launches = {zone: dict(first) for zone in "abc"}
        self.silent = set()
        self.now = MONDAY
        self.nodes = [self._launch(zone, at(-9 + number)) for number in range(nodes_per_zone) for zone in "abc"]

    def then(self, time, action):
        self._plan.append((time, action))
        return self

    def roll(self, time, zone, nodes=None, **launch):
        """From then on the zone launches this, and its nodes are replaced, one each half hour."""
        self.then(time, lambda: self.launches[zone].update(launch))
        for number in range(len(self.zone(zone)) if nodes is None else nodes):
            self.then(time + number * STEP, lambda: self.replace(self.zone(zone)[0]))
        return self

    def edit(self, time, who, *path_and_value):
        """Changes running nodes. `who` is zones' letters, or a function that gives nodes."""
        *path, last, value = path_and_value

        def change():
            for node in self.zone(who) if isinstance(who, str) else who():
                parent = node["sections"]
                for name in path:
                    parent = parent.setdefault(name, {})
                parent[last] = value

        return self.then(time, change)

    def zone(self, letters):
        """The oldest first."""
        return [node for node in self.nodes if node["labels"]["zone"][-1] in letters]

    def replace(self, node):
        self.nodes.remove(node)
        self.nodes.append(self._launch(node["labels"]["zone"][-1], self.now - timedelta(minutes=20)))

    def half_hours(self, days):
        while self.now <= at(days):
            if self._chance.random() < self._churn:
                self.replace(self._chance.choice(self.nodes))
            for time, action in self._plan:
                if self.now - STEP < time <= self.now:
                    action()
            reporting = (node for node in self.nodes if node["labels"]["zone"][-1] not in self.silent)
            yield self.now, [copy.deepcopy(node) | {"collected_at": format_time(self.now)} for node in reporting]
            self.now += STEP

    def snapshots(self, days):
        return [snapshot for _, snapshots in self.half_hours(days) for snapshot in snapshots]

    def run(self, days, **config):
        rules = Config.model_validate(config)
        return backtest(map(split, self.snapshots(days)), rules, rules.policy)

    def _launch(self, zone, time):
        self._launched += 1
        launch, number, name = self.launches[zone], self._launched, f"eu-west-1{zone}"
        script = _USER_DATA.format(zone=name, letter=zone, kubelet=launch["kubelet"], pods=launch["pods"])
        packages = {"openssl": "3.0.15-1", "containerd": "1.7.20-1"} | launch["packages"]
        node = {
            "format": 1,
            "node": {"id": f"i-{number:017x}", "booted_at": format_time(time), "launched_at": format_time(time)},
            "labels": {"environment": "shop", "cluster": f"shop-{zone}", "zone": name},
            "sections": {
                "image": {"ami_name": launch["image"]},
                "bootstrap": {"status": "ok", "user_data": [{"content_type": "text/x-shellscript", "text": script}]},
                "packages": {package: [version] for package, version in packages.items()},
                "kernel": {"release": "6.1.100"},
                "sysctl": {"net.ipv4.ip_forward": "1", "net.core.somaxconn": "4096"},
                "units": {"kubelet.service": dict(_RUNNING), "agent.service": dict(_RUNNING)},
            },
        }
        if launch["edit"]:
            launch["edit"](node["sections"])
        return node


def with_temperatures(reads, since, until=None, zones="b"):
    """Every node reads another number each half hour, but for a while each of `zones` `reads` this."""
    week, chance = Week(nodes_per_zone=4, churn=0), random.Random(1)

    def read():
        for node in week.nodes:
            is_stuck = since <= week.now < (until or at(1)) and node in week.zone(zones)
            node["sections"]["thermal"] = {"temp": reads if is_stuck else round(chance.uniform(40, 70), 2)}

    for step in range(25):
        week.then(at(0) + step * STEP, read)
    return week


def churning(week, who, since, steps, first=131):
    for step in range(steps):
        week.edit(since + step * STEP, who, *SOMAXCONN, str(first + 17 * step))
    return week


def told(result):
    """Each message's time, with the titles that are new in it."""
    return [(each.at, [entry.finding.title for entry in each.new]) for each in result.messages if each.new]
