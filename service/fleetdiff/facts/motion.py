"""Learns which of one node's values move, from one snapshot to the next."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any

import orjson

from fleetdiff.facts.stencils import Kind, Path, Spot, Value, cut, kind_of, text_parts
from fleetdiff.model.node import Template
from fleetdiff.model.snapshot import MAX_MEASURES
from fleetdiff.sections.numbers import as_number, is_round

Templates = Mapping[str, Template]

_VALUES_THAT_SHOW_IT = 6  # A person changes a setting a few times, and two tools that fight over one take turns.
_NUMBERS_THAT_SHOW_IT, _CHANGES_AMONG_FEW_NUMBERS = 3, 24  # such as whole degrees in a steady room
_UNCHOSEN_IN_A_ROW = 3  # Spot instances live an hour, so the plainest case must be learnt early.
SNAPSHOTS_TO_FORGET = 24
MOST_EDITS = 12  # More changes than these, without a rest, are not a person's.
_MOST_TRACKED = MAX_MEASURES
_LONGEST_PATH = 500
_MOST_BYTES = 16 * 1024  # of one section's values, which every sample holds


@dataclass(slots=True)
class _Track:
    changed_in: int = 0  # the number of the snapshot
    changed_at: str = ""  # and its time
    changes: int = 0
    seen: list[int] = field(default_factory=list)  # checksums of its first few values
    moves: bool = False
    unchosen: int = 0  # snapshots in a row that brought a new number, of no sort that a person would choose

    def add(self, value: Value, kind: Kind, snapshot_number: int, at: datetime) -> None:
        in_a_row = self.unchosen if snapshot_number == self.changed_in + 1 else 0
        self.changed_in, self.changed_at = snapshot_number, at.isoformat()
        if self.moves:
            return
        self.changes += 1
        self.unchosen = 0
        if (checksum := zlib.crc32(orjson.dumps(value))) not in self.seen:
            self.seen.append(checksum)
            if (number := as_number(value)) is not None and not is_round(number):
                self.unchosen = in_a_row + 1
        wavers = kind == "number" and self.changes >= _CHANGES_AMONG_FEW_NUMBERS
        has_many = len(self.seen) >= (_NUMBERS_THAT_SHOW_IT if wavers else _VALUES_THAT_SHOW_IT)
        if has_many or self.unchosen >= _UNCHOSEN_IN_A_ROW:
            self.moves, self.seen = True, []


_fields_of = attrgetter(*(each.name for each in fields(_Track)))  # Stored data: add to the end, never reorder.


class Motion:
    """The spots of a node's templates that have changed lately, and those of them that are taken to move."""

    def __init__(self, stored: str | None = None) -> None:
        self._tracks: dict[tuple[str, Path, Kind], _Track] = {
            (section, tuple(path), kind): _Track(*track) for section, path, kind, *track in orjson.loads(stored or "[]")
        }

    def dump(self) -> str | None:
        rows = [(*spot, *_fields_of(each)) for spot, each in self._tracks.items()]
        return orjson.dumps(rows).decode() if rows else None

    def forget_the_still(self, snapshot_number: int) -> list[datetime]:
        """Gives the times at which those of them that moved came to rest."""
        recent = snapshot_number - SNAPSHOTS_TO_FORGET
        still = [self._tracks.pop(spot) for spot, track in list(self._tracks.items()) if track.changed_in < recent]
        return _last_moves(still)

    def last_moves(self) -> list[datetime]:
        """When each moving value took the value that it has."""
        return _last_moves(self._tracks.values())

    def learn(self, before: Templates, after: Templates, snapshot_number: int, at: datetime) -> None:
        tracks = self._tracks
        for section, template in after.items():
            if (old := before.get(section, template)).digest == template.digest:
                continue
            whole = {path for path, _ in self._moving().get(section, ())}
            for path, value in _changes(old.load(), template.load(), (), whole):
                if (kind := kind_of(value)) is None:
                    continue
                spot = section, path, kind
                if spot not in tracks and len(tracks) < _MOST_TRACKED and len(str(path)) <= _LONGEST_PATH:
                    tracks[spot] = _Track()
                if spot in tracks:
                    tracks[spot].add(value, kind, snapshot_number, at)

    def apart(self, templates: Templates) -> tuple[Templates, dict[str, list[Value]]]:
        """The templates with stencils in place of those in which something moves, and the values for their holes."""
        stencils, moving = {}, {}
        for section, spots in self._moving().items():
            if section in templates:
                stencil, values = cut(templates[section], spots)
                if values and len(orjson.dumps(values)) <= _MOST_BYTES:
                    stencils[section], moving[section] = stencil, values
        return ({**templates, **stencils} if stencils else templates), moving

    def _moving(self) -> dict[str, list[Spot]]:
        spots: dict[str, list[Spot]] = {}
        for (section, path, kind), track in self._tracks.items():
            if track.moves:
                spots.setdefault(section, []).append((path, kind))
        return spots


def _last_moves(tracks: Iterable[_Track]) -> list[datetime]:
    return sorted({datetime.fromisoformat(track.changed_at) for track in tracks if track.moves})


def _changes(old: Any, new: Any, path: Path, whole: set[Path]) -> Iterator[tuple[Path, Any]]:
    """The smallest parts that differ, each with its new value. The texts at `whole` are not taken apart."""
    if isinstance(old, str) and isinstance(new, str) and path not in whole:
        (old_parts, old_joint), (new_parts, joint) = text_parts(old), text_parts(new)
        are_as_many = new_parts and len(old_parts) == len(new_parts) and old_joint == joint
        if are_as_many and (joint or old_parts[::2] == new_parts[::2]):
            old, new = old_parts, new_parts
    steps: Any
    if isinstance(old, dict) and isinstance(new, dict):
        steps = filter(old.__contains__, new)
    elif isinstance(old, list) and isinstance(new, list):
        steps = range(min(len(old), len(new)))
    else:
        yield path, new
        return
    for step in steps:
        if old[step] != new[step]:
            yield from _changes(old[step], new[step], (*path, step), whole)
