"""Tells a reading, which keeps changing, from a setting that was edited a few times. The store takes both to move."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import islice, pairwise

from fleetdiff.facts.extract import changed_facts, template_fact
from fleetdiff.facts.lookup import has_read, marked_value
from fleetdiff.facts.motion import MOST_EDITS, SNAPSHOTS_TO_FORGET
from fleetdiff.facts.stencils import kind_of
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Node
from fleetdiff.sections.registry import home, parse_key
from fleetdiff.service.context import Context
from fleetdiff.service.history.fact_changes import Excuse
from fleetdiff.service.screening import trail
from fleetdiff.store.nodes.moves import Step

MARGIN = 4 * SNAPSHOTS_TO_FORGET  # snapshots on either side of a change by which it is judged
_CHANGES_OF_A_NEW_NODE = 3
_SHORTEST_REST = 3  # snapshots
_ASKED_IN_A_GROUP = 3


@dataclass(frozen=True, slots=True)
class _Move:
    index: int  # of the step that brought it
    keys: list[str]
    is_in_a_hole: bool  # The stencil stayed as it was.
    has_stencil: bool


def routine_moves(steps: Sequence[Step]) -> dict[int, set[str]]:
    """By step, the keys that changed as readings do. The change with which one got stuck is not among them."""
    found = defaultdict(set)
    for run in _readings(steps):
        for move in run[:-1] if _got_stuck(run, steps) else run:
            found[move.index].update(move.keys)
    return found


def excuse(context: Context, groups: Mapping[str, tuple[list[Node], list[Node]]], until: datetime) -> Excuse:
    """For the keys that are readings at `until`, in every group in which they changed. A few nodes speak for each."""

    @cache
    def moving_on(node_id: str) -> set[str]:
        steps = trail(context, node_id, until, until, MARGIN)
        now = sum(step.at <= until for step in steps) - 1
        running = (run for run in _readings(steps) if run[0].index <= now and not _has_stopped(run, now))
        return {key for run in running for move in run for key in move.keys}

    @cache
    def pairs(group: str) -> list[tuple[Node | None, Node]]:
        """Those that stayed come first: they have the longer history."""
        before = {node.id: node for node in groups[group][0]}
        return sorted(((before.get(node.id), node) for node in groups[group][1]), key=lambda pair: pair[0] is None)

    def moves_in(group: str, key: str) -> bool:
        section = section_of(key)
        changed = (
            new
            for old, new in pairs(group)
            if old is None or old.templates.get(section) != new.templates.get(section)
            if (value := marked_value(new, key)) is not None and (old is None or marked_value(old, key) != value)
        )
        return any(key in moving_on(node.id) for node in islice(changed, _ASKED_IN_A_GROUP))

    def keeps_its_kind(group: str, key: str) -> bool:
        """An error in place of a number is a change, on however few nodes."""
        known = {_kind(node, key) for node in groups[group][0]}
        return all(
            _kind(new, key) in ({_kind(old, key)} if old and has_read(old, key) else known)
            for old, new in pairs(group)
            if has_read(new, key)
        )

    def reason(key: str, names: Sequence[str]) -> str | None:
        if not all(moves_in(name, key) and keeps_its_kind(name, key) for name in names):
            return None
        return "measure" if any(_kind(new, key) == "number" for _, new in pairs(names[0])) else "moves"

    return reason


def _kind(node: Node, key: str) -> str | None:
    return kind_of(marked_value(node, key))


def _readings(steps: Sequence[Step]) -> Iterator[list[_Move]]:
    """The runs of changes that are too long to be edits, or that have lasted for all of a new node's life."""
    for run in _runs(steps):
        is_long = len(run) > MOST_EDITS and any(move.is_in_a_hole for move in run)
        is_lifelong = run[0].index <= _SHORTEST_REST and not _has_stopped(run, len(steps) - 1)
        is_learnt = len(run) >= _CHANGES_OF_A_NEW_NODE and run[-1].has_stencil
        if is_long or (is_lifelong and is_learnt and not home(parse_key(run[0].keys[0])).is_set):
            yield run


def _got_stuck(run: list[_Move], steps: Sequence[Step]) -> bool:
    """At its last value. One that failed straight after it did not."""
    index, key = run[-1].index, run[-1].keys[0]
    return _has_stopped(run, len(steps) - 1) and _kind(steps[index].node, key) == _kind(steps[index + 1].node, key)


def _has_stopped(run: list[_Move], now: int) -> bool:
    longest_pause = max((later.index - earlier.index for earlier, later in pairwise(run)), default=0)
    return now - run[-1].index >= max(_SHORTEST_REST, 2 * longest_pause) + 1


def _runs(steps: Sequence[Step]) -> Iterator[list[_Move]]:
    running: dict[object, list[_Move]] = {}
    for index in range(1, len(steps)):
        for place, move in _moves(steps[index - 1], steps[index], index):
            if place in running and index - running[place][-1].index > SNAPSHOTS_TO_FORGET:
                yield running.pop(place)
            running.setdefault(place, []).append(move)
    yield from running.values()


def _moves(before: Step, after: Step, index: int) -> Iterator[tuple[object, _Move]]:
    for section, new in after.node.templates.items():
        old = before.node.templates.get(section, new)
        if old == new or not (before.node.has_read(section) and after.node.has_read(section)):
            continue
        is_in_a_hole = before.stored[section] == after.stored[section]
        places: dict[object, list[str]] = defaultdict(list)
        for key, value in changed_facts(old, new).items():
            was = template_fact(old, key)
            if was is None or value is None:
                if is_in_a_hole:  # A line that is its own key leaves, and another comes.
                    places[section, parse_key(key).entry].append(key)
            elif is_in_a_hole or kind_of(was) == kind_of(value):
                places[key].append(key)
        for place, keys in places.items():
            yield place, _Move(index, keys, is_in_a_hole, after.stored[section] != new)
