"""Evaluates again only the environments whose nodes changed, or on which time has told."""

from collections.abc import Container, Iterable
from dataclasses import fields
from datetime import datetime
from operator import attrgetter

from fleetdiff.engine.evaluation import Around, Examine, Part
from fleetdiff.engine.roster import Roster
from fleetdiff.model.node import Node

_all_fields = attrgetter(*(each.name for each in fields(Node)))


class KeptParts:
    """For one config and one grouping. Each equals what a fresh evaluation would give."""

    def __init__(self, around: Around) -> None:
        self._around = around
        self._kept: dict[str, tuple[object, Part]] = {}

    def examine(self, examine: Examine, name: str, roster: Roster, now: datetime, *, anew: bool = False) -> Part:
        content = [_content(nodes) for nodes in vars(roster).values()]
        if anew or not self._holds(name, content, now):
            self._kept.pop(name, None)  # or there would be two of a large one
            self._kept[name] = content, self._around(examine, name, roster, now)
        return self._kept[name][1]

    def keep_only(self, names: Container[str]) -> None:
        self._kept = {name: kept for name, kept in self._kept.items() if name in names}

    def _holds(self, name: str, content: object, now: datetime) -> bool:
        earlier, part = self._kept.get(name, (None, None))
        return part is not None and part.present.answers_alike_at(now) and earlier == content


def _content(nodes: Iterable[Node]) -> object:
    """A node that was read again has another object for its time, though only its residue may have changed."""
    return [(id(node.collected_at), _all_fields(node)) for node in nodes]
