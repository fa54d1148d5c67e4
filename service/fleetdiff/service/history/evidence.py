"""A finding that is no longer seen may be fixed, or its nodes may have fallen silent. This tells the two apart.

Every node that had the finding is a carrier until it reports without it, or healthy nodes take its place.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from pydantic import BaseModel

from fleetdiff.config.model import Config
from fleetdiff.engine.expected.secrets import has_secret
from fleetdiff.engine.hazards.catalogue import Catalogue
from fleetdiff.facts.lookup import marked_value
from fleetdiff.model.finding import Finding
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Node
from fleetdiff.model.words import counted
from fleetdiff.service.history.silence import GROUP_SILENT, SILENT

BOOTING = timedelta(minutes=15)
# A rolling update starts the new node before it stops the old one.
SURGE = timedelta(hours=1)
PEERS_OF_AN_OUTLIER = 3
_LAUNCH_TEMPLATES = "(launch templates)"  # Their pool and type: they stand in for no node, nor a node for them.


class Role(NamedTuple):
    """Which nodes can stand in for each other."""

    group: str
    pool: str
    instance_type: str

    def is_like(self, other: "Role") -> bool:
        return self.instance_type == other.instance_type or (bool(self.pool) and self.pool == other.pool)


class Carrier(NamedTuple):
    role: Role
    seen_at: datetime
    peer_healed: bool = False  # A node of its role had the finding too, and was fixed in place.


class Trail(BaseModel):
    """What it takes to call a finding fixed."""

    carriers: dict[str, Carrier] = {}
    roles: set[Role] = set()
    sections: set[str] = set()  # What a node must have read to speak on it.
    peers: int = 0  # How many nodes it must still be possible to compare with.


@dataclass
class Census:
    """Who reports, and who has fallen silent, at one evaluation."""

    now: datetime
    config: Config
    reporting: dict[str, tuple[Role, Node]] = field(default_factory=dict)
    by_role: dict[str, dict[Role, list[Node]]] = field(default_factory=dict)  # by environment first
    stale: dict[str, Node] = field(default_factory=dict)
    differing: dict[str, Container[str]] = field(default_factory=dict)  # the keys that findings account for

    def add(self, environment: str, reporting: Iterable[Node], stale: Iterable[Node]) -> None:
        """`reporting` holds launch templates too."""
        roles = self.by_role.setdefault(environment, {})
        for node in reporting:
            role = _role_of(node)
            self.reporting[node.id] = role, node
            roles.setdefault(role, []).append(node)
        self.stale.update((node.id, node) for node in stale)


def _role_of(node: Node) -> Role:
    if node.subject != "node":
        return Role(node.placement.group, _LAUNCH_TEMPLATES, _LAUNCH_TEMPLATES)
    return Role(node.placement.group, node.placement.pool, marked_value(node, "image.instance_type") or "")


def follow_present(trail: Trail, finding: Finding, opened_at: datetime, census: Census) -> Trail:
    """The trail after an evaluation that shows the finding."""
    if finding.kind == "coverage":
        return Trail()
    found = {id: census.reporting[id] for id in finding.members or finding.nodes if id in census.reporting}
    named = {section_of(fact.key) for fact in finding.facts}
    after = Trail(
        carriers={id: Carrier(role, node.seen_at) for id, (role, node) in found.items()},
        roles={role for role, _ in found.values()},
        sections={section for section in named if all(_speaks_on(node, section) for _, node in found.values())},
    )
    if finding.kind != "hazard":
        after.peers = _count_peers(after, finding, census)

    # Whoever newly has it takes over from a silent carrier of its role, or years of churn would pile up here.
    heirs = Counter(found[id][0] for id in found.keys() - trail.carriers.keys())
    others = {id: carrier for id, carrier in trail.carriers.items() if id not in found}
    for id, carrier in _uncleared(others, after, finding, opened_at, census).items():
        if id not in census.reporting and heirs[carrier.role]:
            heirs[carrier.role] -= 1
        elif carrier.role not in after.roles or not _is_retired(carrier, census):
            after.carriers[id] = carrier
    return after


def follow_absent(trail: Trail, finding: Finding, opened_at: datetime, census: Census) -> tuple[Trail, str | None]:
    """The trail after an evaluation without the finding, and why that does not show it fixed, if it does not."""
    carriers = _uncleared(trail.carriers, Trail(sections=trail.sections), finding, opened_at, census)
    after = trail.model_copy(update={"carriers": carriers})
    return after, _doubt(after, finding, census)


def _doubt(trail: Trail, finding: Finding, census: Census) -> str | None:
    if silent := sum(id not in census.reporting for id in trail.carriers):
        return f"{counted(silent, 'node')} that had it stopped reporting, and healthy nodes have not taken over"
    for id in trail.carriers:
        if unread := sorted(s for s in trail.sections if not _speaks_on(census.reporting[id][1], s)):
            return f"{', '.join(unread)} could not be read on nodes that had it"
    if trail.carriers:
        return f"{counted(len(trail.carriers), 'node')} that had it booted too recently to tell"
    if _count_peers(trail, finding, census) < trail.peers:
        return "the nodes that it was compared with no longer report"
    if _is_behind_another_key(trail, finding, census):
        return "its nodes and their peers hash secrets with different keys"
    roles = census.by_role.get(finding.environment, {})
    reporting = {role.group for role in roles if role.pool != _LAUNCH_TEMPLATES}
    if finding.hazard in ("stale", GROUP_SILENT) and (dark := sorted(set(finding.groups) - reporting)):
        return f"no node of {', '.join(dark)} reports"
    if not roles or (finding.hazard == SILENT and not reporting):
        return f"no node of {finding.environment} reports"
    return None


def _is_behind_another_key(trail: Trail, finding: Finding, census: Census) -> bool:
    """It was about a secret, and some of its groups' nodes have a redaction key that another group lacks."""
    if not any(has_secret(each.value) for fact in finding.facts[:1] for each in fact.values):
        return False
    keys: dict[str, set[str]] = defaultdict(set)
    for role, nodes in census.by_role.get(finding.environment, {}).items():
        if any(map(role.is_like, trail.roles)):
            keys[role.group].update(node.redaction for node in nodes)
    return any(not keys[group] <= others for group in keys.keys() & finding.groups for others in keys.values())


def _uncleared(
    carriers: Mapping[str, Carrier], current: Trail, finding: Finding, opened_at: datetime, census: Census
) -> dict[str, Carrier]:
    """Those of `carriers` that are neither seen healthy nor replaced."""
    builds_up = Catalogue(census.config)[finding.hazard].builds_up
    left: dict[str, Carrier] = {}
    healed: set[Role] = set()
    silent: dict[Role, dict[str, Carrier]] = defaultdict(dict)
    for id, carrier in carriers.items():
        if id not in census.reporting and carrier.role.pool == _LAUNCH_TEMPLATES:
            if not any(role.pool == _LAUNCH_TEMPLATES for role in census.by_role.get(finding.environment, {})):
                left[id] = carrier  # While others are listed, one that is missing was deleted.
        elif id not in census.reporting:
            seen_at = census.stale[id].seen_at if id in census.stale else carrier.seen_at
            silent[carrier.role][id] = carrier._replace(seen_at=seen_at)
        elif _can_vouch(node := census.reporting[id][1], current, builds_up):
            healed.add(carrier.role)
        else:
            left[id] = carrier._replace(seen_at=node.seen_at)

    for role, missing in silent.items():
        healthy = [
            node
            for other, nodes in census.by_role.get(finding.environment, {}).items()
            if other.group == role.group and other.is_like(role)
            for node in nodes
            if node.id not in current.carriers and _can_vouch(node, current, builds_up)
        ]
        launches = [at for node in healthy if (at := node.born_at)]
        fell_silent = min(carrier.seen_at for carrier in missing.values())
        if sum(at >= fell_silent - SURGE for at in launches) >= len(missing):
            continue
        renewed = any(at >= opened_at for at in launches)
        for id, carrier in missing.items():
            peer_healed = carrier.peer_healed or role in healed
            # Neither stale nor retired: it said that it was leaving, or AWS lists it as terminated.
            gone = (renewed or peer_healed) if _is_retired(carrier, census) else id not in census.stale
            if not (gone and healthy):
                left[id] = carrier._replace(peer_healed=peer_healed)
    return left


def _count_peers(trail: Trail, finding: Finding, census: Census) -> int:
    """Nodes that a difference would show against: in other groups, unless it is a matter of a few nodes."""
    is_few = finding.kind in ("outlier", "rollout")
    peers = (
        node
        for role, nodes in census.by_role.get(finding.environment, {}).items()
        if (is_few or role.group not in finding.groups) and any(map(role.is_like, trail.roles))
        for node in nodes
        if all(_speaks_on(node, section) for section in trail.sections)
    )
    return len(list(islice(peers, PEERS_OF_AN_OUTLIER if is_few else 1)))


def _can_vouch(node: Node, trail: Trail, builds_up: timedelta) -> bool:
    old_enough = max(builds_up, BOOTING)
    if node.uptime_seconds is not None and node.uptime_seconds < old_enough.total_seconds():
        return False
    return all(_speaks_on(node, section) for section in trail.sections)


def _speaks_on(node: Node, section: str) -> bool:
    """More than `Node.has_read`: a section may consist of measures alone."""
    if section in node.unread:
        return False
    return section in node.templates or any(key.startswith(f"{section}.") for key in node.measures)


def _is_retired(carrier: Carrier, census: Census) -> bool:
    return census.now - carrier.seen_at >= census.config.thresholds.retire_after
