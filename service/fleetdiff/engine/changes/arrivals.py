"""How a value came to its nodes, read from the history of a few of them: at their launch, or while they ran."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from heapq import nsmallest
from itertools import pairwise

from fleetdiff.engine.changes.memory import Arrival
from fleetdiff.engine.expected.secrets import around_secrets
from fleetdiff.facts.lookup import has_read, marked_value, section_facts
from fleetdiff.model.finding import short_hash
from fleetdiff.model.keys import section_of
from fleetdiff.model.node import Node
from fleetdiff.sections import bootstrap, kernel
from fleetdiff.sections.packages import Packages, is_upgrade

# A node as it was each time that its templates changed, oldest first. Each one's `seen_at` is that time.
History = Callable[[Node], Sequence[Node]]

_NODES_ASKED = 3
_ONE_UPGRADE = timedelta(minutes=20)  # from unpacking a package to restarting what it holds


def mark_of(value: str | None) -> str:
    return short_hash(repr(value))


class Arrivals:
    def __init__(self, history: History, boots_within: timedelta) -> None:
        self._history, self._boots_within = history, boots_within
        self._states: dict[tuple[str, str], Sequence[Node]] = {}
        self._upgraded = cache(self._times_of_upgrades)

    def of(self, key: str, holders: Iterable[Node]) -> Arrival:
        arrivals = [self._on(key, node) for node in _oldest(holders)]
        first = min(arrivals, key=lambda each: (each.began_at or each.known_at, each.replaces is None))
        edits = [each for each in arrivals if each.replaces]
        known_at = min(each.known_at for each in arrivals)
        with_a_package = bool(edits) and all(each.with_a_package for each in edits)
        return first.model_copy(update={"known_at": known_at, "with_a_package": with_a_package})

    def under_earlier_keys(self, key: str, holders: Iterable[Node]) -> set[str]:
        """The marks of a value with a secret in it, from before its nodes took up their redaction key."""
        marks = set()
        for node in _oldest(holders):
            states = [
                each for each in self._states_of(node.listed_by.get(section_of(key), node)) if has_read(each, key)
            ]
            for before, after in reversed(list(pairwise(states))):
                if _was_changed(key, before, after):
                    break
                marks.add(mark_of(marked_value(before, key)))
        return marks

    def earlier_values(self, key: str, holders: Iterable[Node]) -> list[Iterator[str | None]]:
        """For each of a few nodes, the values that it had before its present one. The latest comes first."""
        return [self._earlier_on(key, node.listed_by.get(section_of(key), node)) for node in _oldest(holders)]

    def _earlier_on(self, key: str, node: Node) -> Iterator[str | None]:
        states = (each for each in reversed(self._states_of(node)) if has_read(each, key))
        return (marked_value(before, key) for after, before in pairwise(states) if _was_changed(key, before, after))

    def _states_of(self, node: Node) -> Sequence[Node]:
        if (whose := (node.source, node.id)) not in self._states:
            self._states[whose] = self._history(node) or [node]
        return self._states[whose]

    def _on(self, key: str, node: Node) -> Arrival:
        group = node.placement.group
        node = node.listed_by.get(section_of(key), node)
        whose, states = (node.source, node.id), self._states_of(node)
        settled = [each for each in states if has_read(each, key) and marked_value(each, bootstrap.STATUS) != "running"]
        for before, after in reversed(list(pairwise(settled))):
            if not _was_changed(key, before, after):
                continue
            at, launch, earlier = after.seen_at, node.born_at, marked_value(before, key)
            if launch and at - launch <= self._boots_within:
                break
            packaged = any(abs(at - each) <= _ONE_UPGRADE for each in self._upgraded(whose))
            return Arrival(began_at=at, known_at=at, group=group, replaces=mark_of(earlier), with_a_package=packaged)
        first_heard = states[0].seen_at
        began_at = first_heard if node.is_launch_template else node.born_at
        return Arrival(began_at=began_at and min(began_at, first_heard), known_at=first_heard, group=group)

    def _times_of_upgrades(self, whose: tuple[str, str]) -> list[datetime]:
        return [after.seen_at for before, after in pairwise(self._states[whose]) if _was_upgraded(before, after)]


def _oldest(holders: Iterable[Node]) -> list[Node]:
    return nsmallest(_NODES_ASKED, holders, key=lambda node: node.born_at or node.seen_at)


def _was_changed(key: str, before: Node, after: Node) -> bool:
    """Another redaction key gives the same secret another hash."""
    old, new = marked_value(before, key), marked_value(after, key)
    return old != new and (before.redaction == after.redaction or around_secrets(old) != around_secrets(new))


def _was_upgraded(before: Node, after: Node) -> bool:
    kernels = {marked_value(each, kernel.RELEASE) for each in (before, after)}
    if len(kernels - {None}) > 1:
        return True
    if before.templates.get(Packages.name) == after.templates.get(Packages.name):
        return False
    old, new = (section_facts(each, Packages.name) for each in (before, after))
    return bool(old and new) and any(
        is_upgrade(key, old.get(key), new.get(key)) for key, _ in old.items() ^ new.items()
    )
