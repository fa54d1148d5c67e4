"""How a difference lies over the fleet: between groups, on a few nodes, or between older and newer nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from fleetdiff.config.tables import Thresholds
from fleetdiff.engine.causes.chains import Cause
from fleetdiff.engine.difference import Difference
from fleetdiff.engine.limits import is_lowered
from fleetdiff.engine.population import Nodes, Population
from fleetdiff.engine.present import Present
from fleetdiff.engine.shapes import names_a_version
from fleetdiff.facts.matching import version_order
from fleetdiff.model.finding import Kind
from fleetdiff.model.node import Node
from fleetdiff.sections.base import Custom, Nearness, Weight
from fleetdiff.sections.registry import home
from fleetdiff.sections.units import Units

_OUT_OF_ORDER = 0.05
_GRACE = timedelta(minutes=15)  # launches that were under way when the change was made
_MOST = 0.9
_STRAGGLERS = 0.1
_NODES_TO_SHOW_A_GROUP_DIFFERS = 3

Clock = Callable[[Node], datetime | None]


@dataclass(eq=False)
class Spread:
    cause: Cause
    kind: Kind
    adjective: str = ""  # "newer" or "older", where age tells the sides apart
    note: str = ""
    advice: str = ""  # where that for its kind would be wrong


def spreads_of(causes: list[Cause], population: Population, limits: Thresholds, present: Present) -> list[Spread]:
    launches = [cause.lead for cause in causes if home(cause.lead.key).set_at == "launch"]
    spreads = (_spread(cause, population, limits, present) for cause in causes)
    return [
        _undecided(each, population)
        if each.kind == "rollout" and not (_was_decided(each.cause.lead, launches) or _may_be_decided(each, population))
        else each
        for each in spreads
    ]


def _is_only_listed(nodes: Nodes, population: Population) -> bool:
    """No collector tells what they were launched from."""
    return not any(population.nodes[index].is_collected for index in nodes)


def _may_be_decided(rollout: Spread, population: Population) -> bool:
    lead = rollout.cause.lead
    return not home(lead.key).is_observed(lead.key) and _is_only_listed(lead.odd, population)


def _was_decided(lead: Difference, launches: list[Difference]) -> bool:
    """Its two sides were launched from different images, or from different user data."""

    def within(nodes: Nodes, side: Nodes) -> bool:
        return len(nodes & side) >= _MOST * len(nodes)

    return home(lead.key).set_at == "launch" or any(
        within(lead.odd, each.odd) and not within(lead.usual, each.odd)
        for launch in launches
        for each in (launch, launch.reversed())
    )


def _undecided(rollout: Spread, population: Population) -> Spread:
    cause = rollout.cause
    note = "It follows the nodes' age, though their image and user data are the same: nobody decided it."
    if _is_only_listed(cause.lead.odd, population):
        note = "It follows the nodes' age."
    real = [each for each in cause.differences() if each.weight is Weight.REAL]
    if any(map(_is_broken, real)):
        advice = "Find what changes it at boot. Replacing nodes will not help while new ones come up like this."
        return Spread(cause, kind_by_place(cause, population), "newer", note, advice)
    if any(each.key.is_state and each.contrast.usual and _is_broken(each.reversed()) for each in real):
        older, advice = cause.reversed(), "Find what stops it as nodes age: the newer ones may be next."
        return Spread(older, kind_by_place(older, population), "older", note, advice)
    if all(each.nearness > Nearness.NETWORK for each in real):
        return Spread(cause, "rollout", "newer", note)
    advice = "Find what installs it at boot or overwrites it later, and pin it. Either side may be the wrong one."
    return Spread(cause, kind_by_place(cause, population), "newer", note, advice)


def _is_broken(difference: Difference) -> bool:
    """On the odd nodes something stopped, went missing or answers otherwise. A version that floats is not that."""
    key, odd, usual = difference.key, difference.contrast.odd, difference.contrast.usual
    section = home(key)
    if key.detail == "ActiveState":
        return usual == "active"
    if key.detail == "UnitFileState":
        return usual == "enabled"
    if key.is_broken_syntax:
        return odd is not None
    if odd is None:
        return section.is_observed(key) or (key.is_presence and key.section == Units.name)
    if isinstance(section, Custom):
        return usual is not None and not names_a_version(key, odd) and version_order(key.text, odd) is None
    return is_lowered(difference.contrast)


def _spread(cause: Cause, population: Population, limits: Thresholds, present: Present) -> Spread:
    lead = cause.lead
    set_at = home(lead.key).set_at
    clocks: list[Clock] = [lambda node: node.born_at]
    if set_at == "boot":
        clocks.append(lambda node: node.booted_at)
    for clock in clocks:
        for oriented in (cause, cause.reversed()):
            ages = _Ages(oriented.lead.odd, oriented.lead.usual, population, clock)
            # One node is the newest or oldest of its group by chance often enough.
            if not ages.in_order() or (len(lead.odd) == 1 and not (set_at == "launch" and ages.in_order_overall())):
                continue
            if skipped := ages.groups_passed_over():
                if set_at != "launch" and len(oriented.lead.odd) < _NODES_TO_SHOW_A_GROUP_DIFFERS:
                    continue  # So few do not show that whole groups are the odd ones.
                return _uneven_rollout(oriented, skipped, population)
            if ages.began_long_before_somewhere():
                continue
            few_left = len(oriented.lead.usual) <= max(1, _STRAGGLERS * len(oriented.lead.odd))
            if not present.is_past(ages.first_new if few_left else ages.last_new, by=limits.rollout_stalls_after):
                return Spread(oriented, "rollout", "newer", _progress(oriented.lead, population))
            adjective = "newer" if oriented is cause else "older"
            note = "A rollout stalled, and left both kinds running."
            return Spread(cause, kind_by_place(cause, population), adjective, note)
    return Spread(cause, kind_by_place(cause, population))


def _progress(newer: Difference, population: Population) -> str:
    reached, groups = len(population.by_group(newer.odd)), len(population.by_group(newer.compared))
    if len(newer.odd) == 1:
        return "Only the newest node has it so far."
    return (
        "It has reached every group." if reached == groups else f"It has reached {reached} of {groups} groups so far."
    )


def _uneven_rollout(newer: Cause, skipped: set[str], population: Population) -> Spread:
    """The odd ones are the few groups that get the change, or else the few that go on without it."""
    if len(skipped) >= len(population.by_group(newer.lead.odd)):
        kind = kind_by_place(newer, population, newer=True)
        return Spread(newer, kind, "newer", "New nodes elsewhere do not get it.")
    nodes = frozenset(index for index in newer.lead.usual if population.group_of[index] in skipped)
    return Spread(newer.reversed().only_on(nodes), "drift", note="A rollout reaches new nodes everywhere but here.")


def kind_by_place(cause: Cause, population: Population, *, newer: bool = False) -> Kind:
    odd, usual = population.by_group(cause.lead.odd), population.by_group(cause.lead.usual)
    if any(odd[group] > usual[group] for group in odd) and any(usual[group] > odd[group] for group in usual):
        return "drift"
    spared = any(group not in odd for group in usual)
    enough = 2 if newer else _NODES_TO_SHOW_A_GROUP_DIFFERS
    many = any(count >= enough and (newer or 3 * count >= usual[group]) for group, count in odd.items())
    return "drift" if spared and many else "outlier"


class _Ages:
    """When each group's nodes of the supposedly new kind, and of the old kind, came up."""

    def __init__(self, new: Nodes, old: Nodes, population: Population, clock: Clock) -> None:
        self._new, self._old = self._times(new, population, clock), self._times(old, population, clock)

    @staticmethod
    def _times(nodes: Nodes, population: Population, clock: Clock) -> dict[str, list[datetime]]:
        times: dict[str, list[datetime]] = {}
        for index in nodes:
            if time := clock(population.nodes[index]):
                times.setdefault(population.group_of[index], []).append(time)
        return times

    @property
    def first_new(self) -> datetime:
        return min(map(min, self._new.values()))

    @property
    def last_new(self) -> datetime:
        return max(map(max, self._new.values()))

    def in_order(self) -> bool:
        """Some group has both kinds, and in each such group the new came after the old."""
        mixed = self._new.keys() & self._old.keys()
        astray = sum(_astray(self._new[group], self._old[group]) for group in mixed)
        smaller = min(sum(len(side[group]) for group in mixed) for side in (self._new, self._old))
        return bool(mixed) and astray <= _OUT_OF_ORDER * smaller

    def in_order_overall(self) -> bool:
        return max(map(max, self._old.values())) < self.first_new

    def groups_passed_over(self) -> set[str]:
        """Those that go on launching only the old kind."""
        deadline = max(self._starts()) + _GRACE
        return {group for group, times in self._old.items() if group not in self._new and max(times) > deadline}

    def began_long_before_somewhere(self) -> bool:
        """A group had the new kind while others still launched the old, so it is not simply newer."""
        start = min(self._starts())
        earliest = self._last_old_before(start) - timedelta(days=1)
        return any(
            max(times) < start or min(times) < earliest for group, times in self._new.items() if group not in self._old
        )

    def _starts(self) -> list[datetime]:
        return [min(times) for group, times in self._new.items() if group in self._old]

    def _last_old_before(self, start: datetime) -> datetime:
        return max((time for times in self._old.values() for time in times if time <= start), default=start)


def _astray(new: list[datetime], old: list[datetime]) -> int:
    """The fewest nodes to leave out for every new one to be later than every old one."""
    # At one instant new sorts first: nodes launched together show no order.
    marks = sorted([*((time, False) for time in new), *((time, True) for time in old)])
    fewest = astray = len(old)
    for _, is_old in marks:
        astray += -1 if is_old else 1
        fewest = min(fewest, astray)
    return fewest
