"""The values that one fact has in one pool, in the order in which they came."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from fleetdiff.engine.causes.chains import Cause, causes_of
from fleetdiff.engine.causes.spread import Spread
from fleetdiff.engine.causes.stories import Story
from fleetdiff.engine.changes.arrivals import Arrivals, mark_of
from fleetdiff.engine.changes.churn import forerunner, may_be_readings, were_readings
from fleetdiff.engine.changes.memory import ChangeMemory, Trace
from fleetdiff.engine.comparison import Examined
from fleetdiff.engine.difference import Difference, Side
from fleetdiff.engine.expected.placeholders import with_placeholders
from fleetdiff.engine.expected.secrets import has_secret
from fleetdiff.engine.population import Nodes, Population
from fleetdiff.model.change import ChangeKind
from fleetdiff.model.finding import finding_id, short_hash
from fleetdiff.model.keys import Key
from fleetdiff.model.node import Node
from fleetdiff.sections import image
from fleetdiff.sections.base import Weight
from fleetdiff.sections.containers import Containers
from fleetdiff.sections.launch import Launch
from fleetdiff.sections.registry import home

AT_LAUNCH: tuple[ChangeKind, ...] = ("image", "user_data", "launch_template")
_MOST_SPELLINGS = 50
_HOLDERS_NOTED = 3


@dataclass(eq=False)
class Holding:
    """The nodes that have one value."""

    side: Side
    cause: Cause  # with this value as the odd one
    trace: Trace
    by_group: Counter[str]
    is_odd: bool = False  # the engine warns of it

    @property
    def nodes(self) -> Nodes:
        return self.side.nodes


@dataclass(eq=False)
class Lineage:
    finding: str  # the id of the one that tells of it
    slot: str
    population: Population
    spreads: list[Spread]
    story: Story | None  # None for an edit that the engine takes for an effect
    holdings: list[Holding] = field(default_factory=list)  # oldest first

    @property
    def lead(self) -> Difference:
        return self.spreads[0].cause.lead

    @property
    def key(self) -> Key:
        return self.lead.key

    def members(self, nodes: Nodes) -> Iterator[Node]:
        return map(self.population.nodes.__getitem__, nodes)

    def before(self, holding: Holding) -> list[Holding]:
        return self.holdings[: self.holdings.index(holding)]

    def against_its_predecessor(self, holding: Holding) -> Difference:
        old = max(self.before(holding), key=lambda each: len(each.nodes))
        pairs = (each for spread in self.spreads for each in (spread.cause.lead, spread.cause.lead.reversed()))
        wanted = holding.side.alike, old.side.alike
        known = (each for each in pairs if (each.odd_side.alike, each.usual_side.alike) == wanted)
        return next(known, None) or replace(holding.cause.lead, usual_side=old.side)

    @cached_property
    def changes(self) -> dict[Holding, ChangeKind]:
        """The values that came while the service watched, in a way that people bring changes about."""
        came = (each for each in self.holdings[1:] if any(_came_after(each, old) for old in self.before(each)))
        return {each: kind for each in came if (kind := self._kind(each))}

    def _kind(self, holding: Holding) -> ChangeKind | None:
        key, arrival = self.key, holding.trace.arrival
        if key.is_broken_syntax or holding.trace.is_readings:
            return None
        if key.text in image.IDENTIFYING:
            return "image"
        if key.is_user_data:
            return "user_data"
        if key.section == Launch.name:
            return "launch_template"
        is_a_version = home(key).is_upgrade(self.against_its_predecessor(holding).contrast)
        if arrival.replaces is None:
            # Containers are upgraded from outside the node, and may come with its successor.
            from_outside = key.section == Containers.name or home(key).belongs_to_the_cluster
            # Without a collector, a new version may be all that shows of a new image.
            is_only_listed = not any(node.is_collected for node in self.members(holding.nodes))
            return "upgrade" if is_a_version and (from_outside or is_only_listed) else None
        if is_a_state(key):
            return None
        if self.holdings[0].trace.is_readings:
            return "setting"  # No upgrade means to stop a reading.
        return "upgrade" if is_a_version or arrival.with_a_package else "setting"


def is_a_state(key: Key) -> bool:
    return key.is_state or key.detail == "state"


def lineages_of(
    environment: str, examined: Examined, memory: ChangeMemory, arrivals: Arrivals, now: datetime, settles_in: timedelta
) -> list[Lineage]:
    """One for each real cause. Where one is a change, also one for each edit among its supposed effects."""
    population, last_time = examined.population, memory.followed_at.get(environment)

    def followed(spreads: list[Spread], story: Story | None) -> Lineage:
        lead = spreads[0].cause.lead
        slot = short_hash(environment, population.nodes[0].subject, lead.pool, lead.key.text)
        lineage = Lineage(finding_id(environment, spreads[0].cause.name), slot, population, spreads, story)
        traces = memory.traces.setdefault(slot, [])
        unsettled = [each for each in traces if each.seen_at == last_time and not each.has_stood(settles_in)]
        lineage.holdings = _in_order(_holdings(lineage, traces, unsettled, arrivals, now), lead.key)
        return lineage

    lineages = []
    for story in (each for leader in examined.stories for each in (leader, *leader.companions)):
        disputes: dict[tuple[str, Nodes], list[Spread]] = {}
        for part in story.parts:
            if (lead := part.cause.lead).weight is Weight.REAL:
                disputes.setdefault((lead.key.text, lead.compared), []).append(part)
        for spreads in disputes.values():
            lineages.append(lineage := followed(spreads, story))
            for edit in causes_of(_edits_among_effects(lineage, arrivals)):
                lineages.append(followed([Spread(edit, "drift")], None))
    return lineages


def _holdings(
    lineage: Lineage, traces: list[Trace], unsettled: list[Trace], arrivals: Arrivals, now: datetime
) -> list[Holding]:
    causes: dict[str | None, Cause] = {}
    for spread in lineage.spreads:
        for cause in (spread.cause, spread.cause.reversed()):
            causes.setdefault(cause.lead.odd_side.alike, cause)
    odd = {spread.cause.lead.odd_side.alike for spread in lineage.spreads if spread.kind != "rollout"}
    values = [_value(lineage, cause, traces, arrivals) for cause in causes.values()]
    held = {mark for value in values for mark in value.marks}
    left = [each for each in unsettled if each.marks.isdisjoint(held)]
    free, holdings, key = list(traces), [], lineage.key.text
    for cause, side, marks, id, is_secret, is_readings in values:
        if is_secret and not any(each.marks & marks for each in free):
            marks |= arrivals.under_earlier_keys(key, lineage.members(side.nodes))
        if (trace := next((each for each in free if each.marks & marks), None)) is None:
            arrival = arrivals.of(key, lineage.members(side.nodes))
            # A value that gives way to the next before it has settled is the same matter, and keeps its start.
            if left and not is_readings and (trace := forerunner(left, arrival, lineage.members(side.nodes))):
                trace.marks, trace.churned_at, trace.is_a_step_back = set(), arrival.known_at, None
            else:
                is_taken = any(each.id == id for each in traces)  # by one that began with this value, and moved on
                trace = Trace(id=short_hash(id, now) if is_taken else id, marks=marks, arrival=arrival, seen_at=now)
                traces.append(trace)
        free, left = ([each for each in some if each is not trace] for some in (free, left))
        trace.marks, trace.seen_at = marks | set(sorted(trace.marks)[:_MOST_SPELLINGS]), now
        trace.has_secret, trace.is_readings = is_secret, is_readings
        trace.holders = [node.id for node in islice(lineage.members(side.nodes), _HOLDERS_NOTED)]
        holdings.append(Holding(side, cause, trace, lineage.population.by_group(side.nodes), side.alike in odd))
    return holdings


class _Value(NamedTuple):
    cause: Cause
    side: Side
    marks: set[str]
    id: str  # for its trace, if it has none yet
    is_secret: bool = False
    is_readings: bool = False


def _value(lineage: Lineage, cause: Cause, traces: list[Trace], arrivals: Arrivals) -> _Value:
    side, key = cause.lead.odd_side.whole(), lineage.key.text
    spellings = _spellings(cause.lead, side.nodes)
    if may_be_readings(side, spellings):
        mark = mark_of(side.alike)
        is_known = any(mark in each.marks for each in traces)
        if is_known or were_readings(arrivals.earlier_values(key, lineage.members(side.nodes))):
            return _Value(cause, side, {mark}, short_hash(key, mark), is_readings=True)
    marks = {mark_of(value) for value in (*spellings, *spellings.values())}
    id = short_hash(key, min(map(mark_of, spellings.values())))
    return _Value(cause, side, marks, id, any(map(has_secret, spellings)))


def _spellings(difference: Difference, nodes: Nodes) -> dict[str | None, str | None]:
    """Each, with what it would be in any zone and on any architecture."""
    return {
        value: value and with_placeholders(value, batch.cohort.names, hints=True)
        for batch, value in difference.column.items()
        if batch.nodes[0] in nodes
    }


def _in_order(holdings: list[Holding], key: Key) -> list[Holding]:
    def place(holding: Holding) -> tuple[bool, bool, datetime]:
        arrival = holding.trace.arrival
        # After a wave of upgrades, nodes still launch with what it replaced.
        was_replaced = arrival.replaces is None and any(_replaced(each, holding) for each in holdings)
        is_oldest = arrival.began_at is None or (was_replaced and home(key).set_at != "launch")
        return not holding.trace.is_readings, not is_oldest, arrival.began_at or arrival.known_at

    return sorted(holdings, key=place)


def _replaced(new: Holding, old: Holding) -> bool:
    return new.trace.arrival.replaces in old.trace.marks


def _came_after(new: Holding, old: Holding) -> bool:
    """Drift that was there when the service met the fleet did not."""
    this, that = new.trace.arrival, old.trace.arrival
    if this.replaces:
        return True
    return this.began_at is not None and this.began_at >= that.known_at < this.known_at


def _edits_among_effects(lineage: Lineage, arrivals: Arrivals) -> Iterator[Difference]:
    """A hand edit on just the nodes that have a new image looks like a part of that image."""
    for holding, kind in lineage.changes.items():
        if kind == "setting":
            continue
        trace, effects = holding.trace, [effect.difference for effect in holding.cause.effects]
        effects = [each for each in effects if each.weight is Weight.REAL and not is_a_state(each.key)]
        summed_up = short_hash(
            *sorted((each.key.text, f"{each.odd_side.alike} {each.usual_side.alike}") for each in effects)
        )
        if summed_up != trace.effects:
            trace.effects = summed_up
            trace.edited = {each.key.text for each in effects if _was_edited(each, lineage, arrivals, trace)}
        yield from (each for each in effects if each.key.text in trace.edited)


def _was_edited(effect: Difference, lineage: Lineage, arrivals: Arrivals, change: Trace) -> bool:
    if home(effect.key).is_upgrade(effect.contrast) or home(effect.key).set_at == "launch":
        return False
    for nodes in (effect.odd, effect.usual):
        arrival = arrivals.of(effect.key.text, lineage.members(nodes))
        if arrival.replaces and not arrival.with_a_package and arrival.known_at >= change.arrival.known_at:
            return True
    return False
