"""Who takes part: each node's newest snapshot, sorted into environments and by whether it can be compared."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from operator import attrgetter

from fleetdiff.config.model import Config
from fleetdiff.engine.grouping import labels_that_place, place
from fleetdiff.facts.extract import template_facts
from fleetdiff.facts.lookup import marked_value
from fleetdiff.model.departures import without_departed
from fleetdiff.model.node import Node, Placement, Template, content_of
from fleetdiff.model.source import COLLECTOR, WITHOUT_AN_ID, source_named
from fleetdiff.sections.bootstrap import STATUS

IMAGE_LABELS = ("image", "instance_type", "architecture")  # `by` takes them from the image section

_GONE = ("terminated", "shutting-down", "stopping", "stopped")
_FIRST_MINUTES = timedelta(minutes=5)
_FAR_AHEAD = timedelta(minutes=30)
_CLOCKS_THAT_MAY_BE_WRONG = 0.02

_Merged = dict[tuple[Template, Template], Template]  # by a node's own section and its listing's


@dataclass
class Roster:
    """One environment's nodes. Each list is in the order of their ids."""

    ready: list[Node] = field(default_factory=list)
    booting: list[Node] = field(default_factory=list)
    stale: list[Node] = field(default_factory=list)
    retired: list[Node] = field(default_factory=list)
    never_reported: list[Node] = field(default_factory=list)  # running, says a source
    launch_templates: list[Node] = field(default_factory=list)
    source_problems: list[Node] = field(default_factory=list)

    @property
    def is_retired(self) -> bool:
        """Nothing is left of it but nodes long gone, or instances that were never meant to have a collector."""
        return not (self.ready or self.booting or self.stale or self.launch_templates or self.source_problems)

    def with_each(self, changed: Callable[[Node], Node]) -> "Roster":
        return Roster(**{name: list(map(changed, nodes)) for name, nodes in vars(self).items()})


def latest_time(nodes: Iterable[Node]) -> datetime:
    """The newest snapshot's time. A lone clock far ahead of the rest does not count."""
    newest: dict[str, datetime] = {}
    for node in nodes:
        newest[node.id] = max(node.collected_at, newest.get(node.id, node.collected_at))
    times = sorted(newest.values(), reverse=True)
    if not times:
        raise ValueError("no snapshots to take the time from")
    most_ahead = min(max(1, int(len(times) * _CLOCKS_THAT_MAY_BE_WRONG)), len(times) - 2)
    for ahead in range(most_ahead, 0, -1):
        if times[ahead - 1] - times[ahead] > _FAR_AHEAD:
            return times[ahead]
    return times[0]


def rosters(nodes: Iterable[Node], now: datetime, config: Config, by: str | None) -> dict[str, Roster]:
    reporting: dict[str, Node] = {}
    listed_nodes: list[Node] = []
    launch_templates: list[Node] = []
    for (source, subject), by_id in sorted(_newest(nodes).items()):
        if subject == "template":
            launch_templates += by_id.values()
        elif source == COLLECTOR:
            reporting |= by_id
        else:
            listed_nodes += by_id.values()
    placer = _Placer(config, by)
    found: dict[str, Roster] = {}
    stale_at, retired_at = now - config.thresholds.stale_after, now - config.thresholds.retire_after
    hung_after = config.thresholds.hung_after
    merged: _Merged = {}
    listings = _by_machine(listed_nodes, reporting.values())  # what sources say of each node
    for node_id, of_one_node in listings.items():
        for listing in (each for each in of_one_node if source_named(each.source).stands_alone):
            # A collector that was taken off a node must not take the node with it.
            if node_id not in reporting or reporting[node_id].seen_at < retired_at <= listing.seen_at:
                reporting[node_id] = listing

    def enter(node: Node) -> tuple[Roster, Node]:
        placement = placer.place(_with_image_labels(node) if by in IMAGE_LABELS else node.labels)
        roster = found.get(placement.environment) or found.setdefault(placement.environment, Roster())
        return roster, node.placed(placement)

    for node in sorted(reporting.values(), key=attrgetter("id")):
        listed = listings.pop(node.id, ())
        if listed and any(_is_gone(listing) and listing.seen_at >= node.seen_at for listing in listed):
            continue
        for listing in [each for each in listed if each is not node]:
            # What is compared by itself goes stale by itself.
            is_outdated = listing.seen_at < stale_at and source_named(listing.source).stands_alone
            node = _with_details(node, replace(listing, templates={}) if is_outdated else listing, merged)
        roster, placed = enter(node)
        if node.seen_at < stale_at:
            (roster.retired if node.seen_at < retired_at else roster.stale).append(placed)
        else:
            (roster.booting if _is_booting(node, hung_after) else roster.ready).append(placed)
    for _, listed in sorted(listings.items()):
        instance = max(listed, key=attrgetter("seen_at"))
        old_enough = not instance.launched_at or instance.collected_at - instance.launched_at > hung_after
        if instance.seen_at >= stale_at and old_enough and not _is_gone(instance):
            roster, placed = enter(instance)
            roster.never_reported.append(placed)
    for node in sorted(launch_templates, key=attrgetter("id", "source")):
        if node.seen_at >= stale_at and (node.templates or node.unread) and not _is_gone(node):
            roster, placed = enter(node)
            (roster.launch_templates if node.templates else roster.source_problems).append(placed)
    for roster in found.values():
        _name_zones_by_id(roster, config, by)
    return dict(sorted(found.items()))


class _Placer:
    """Places each distinct set of labels once."""

    def __init__(self, config: Config, by: str | None) -> None:
        self._config, self._by, self._names = config, by, labels_that_place(config, by)
        self._placements: dict[tuple[str | None, ...], Placement] = {}

    def place(self, labels: Mapping[str, str]) -> Placement:
        values = tuple(map(labels.get, self._names))
        if (placement := self._placements.get(values)) is None:
            placement = self._placements[values] = place(labels, self._config, self._by)
        return placement


def _with_image_labels(node: Node) -> Mapping[str, str]:
    image = template_facts(node.templates["image"]) if "image" in node.templates else {}
    derived = {name: image.get(f"image.{name}", "") for name in IMAGE_LABELS}
    return {**derived, "image": image.get("image.ami_name") or image.get("image.ami_id", ""), **node.labels}


def _newest(nodes: Iterable[Node]) -> dict[tuple[str, str], dict[str, Node]]:
    newest: dict[tuple[str, str], dict[str, Node]] = {}
    for node in nodes:
        by_id = newest.setdefault((node.source, node.subject), {})
        other = by_id.setdefault(node.id, node)
        if other is not node and _recency(node) > _recency(other):
            by_id[node.id] = node
    if departed := {node.id: node.seen_at for node in newest.get((COLLECTOR, "node"), {}).values() if node.has_left}:
        for kind, by_id in newest.items():
            newest[kind] = {node.id: node for node in without_departed(by_id.values(), departed)}
    return newest


def _by_machine(listings: list[Node], collected: Iterable[Node]) -> dict[str, list[Node]]:
    """By the id of the collector's node that each joins, or else by its own."""
    unknown = {node.id for node in listings if node.id.startswith(f"{WITHOUT_AN_ID}:")}
    by_host: dict[str, list[Node]] = {}
    for node in collected if unknown else ():
        by_host.setdefault(_host(node), []).append(node)
    found: dict[str, list[Node]] = {}
    for listing in listings:
        namesakes = by_host.get(_host(listing), ()) if listing.id in unknown and listing.hostname else ()
        # A rebuilt machine has a new id, and its old name and address.
        same = (node for node in namesakes if _is_one_machine(node, listing))
        found.setdefault(max(same, key=attrgetter("seen_at", "id"), default=listing).id, []).append(listing)
    return found


def _host(node: Node) -> str:
    return node.hostname.lower().partition(".")[0]


def _is_one_machine(node: Node, listing: Node) -> bool:
    """Of two with one host name. Many clusters have a worker-1, and some have the same addresses too."""
    ours, theirs = ({address.partition("/")[0] for address in each.addresses} for each in (node, listing))
    cluster = node.labels.get("cluster")
    if ours and theirs:
        return not ours.isdisjoint(theirs) and cluster in (None, listing.labels.get("cluster"))
    return cluster == listing.labels.get("cluster")


def _recency(node: Node) -> tuple[object, ...]:
    """Content breaks a tie, so that the order of the input cannot."""
    digests = sorted(template.digest for template in node.templates.values())
    return node.seen_at, node.has_left, digests, sorted(node.measures.items()), sorted(node.labels.items())


def _is_gone(node: Node) -> bool:
    return marked_value(node, "instance.state") in _GONE


def _is_booting(node: Node, hung_after: timedelta) -> bool:
    started = node.booted_at or node.launched_at
    age = node.collected_at - started if started else None
    if age is not None and age >= hung_after:
        return False
    status = marked_value(node, STATUS)
    if status == "running":
        return True
    return status not in ("ok", "failed") and age is not None and timedelta(0) <= age < _FIRST_MINUTES


def _with_details(node: Node, listing: Node, merged: _Merged) -> Node:
    """What the node says of itself wins; its listing fills the gaps."""
    templates, listed_by = dict(node.templates), dict(node.listed_by)
    for section in source_named(listing.source).adds_to:
        own, listed = node.templates.get(section), listing.templates.get(section)
        if listed is not None and own is None:
            templates[section], listed_by[section] = listed, listing
        elif listed is not None and own is not None:
            if (own, listed) not in merged:
                merged[own, listed] = Template.of(section, content_of(listed) | content_of(own))
            templates[section] = merged[own, listed]
    labels = {**listing.labels, **node.labels}
    launched_at = node.launched_at or listing.launched_at
    return replace(node, labels=labels, templates=templates, listed_by=listed_by, launched_at=launched_at)


def _name_zones_by_id(roster: Roster, config: Config, by: str | None) -> None:
    """A zone's name means another place in each account. Where names and ids disagree, groups go by id."""
    grouped_by = (by,) if by else config.grouping.group_by
    if "zone" not in grouped_by:
        return
    others = [name for name in grouped_by if name != "zone"]
    label_sets = {id(node.labels): node.labels for node in (*roster.ready, *roster.launch_templates)}
    zones: dict[tuple[str | None, ...], set[tuple[str, str]]] = {}
    for labels in label_sets.values():
        if labels.get("zone") and labels.get("zone_id"):
            zones.setdefault(tuple(map(labels.get, others)), set()).add((labels["zone"], labels["zone_id"]))
    crossed = {
        scope for scope, pairs in zones.items() if any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True))
    }
    if not crossed:
        return
    for nodes in vars(roster).values():
        for node in nodes:
            if node.labels.get("zone_id") and tuple(map(node.labels.get, others)) in crossed:
                group = place({**node.labels, "zone": node.labels["zone_id"]}, config, by).group
                node.placement = replace(node.placement, group=group)
