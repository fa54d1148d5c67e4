"""What has changed under a node's daemons since they started. It is each node's own, and only a hazard reads it."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from fleetdiff.model.errors import InputError
from fleetdiff.model.keys import Key
from fleetdiff.model.times import parse_node_time
from fleetdiff.sections.base import Entries, Measures, Section, text_of

STALE = re.compile(r"daemons\.(.+)\.stale_seconds")
BINARY, TRUST_STORE = "binary", "trust_store"
PACKAGE, WATCHED_EDIT = "package", "watched_edit"
_AROUND_ITS_START_SECONDS = 5
_AROUND_ITS_START_IN_A_BOOTSTRAP_SECONDS = 60


class Missed(NamedTuple):
    """A change that a daemon has not taken up."""

    by: str  # `package`, `bootstrap`, `edit`, or `watched_edit` if the collector will look again
    role: str  # `binary`, `config`, `unit` or `trust_store`
    path: str


class Daemons(Section):
    name = "daemons"
    only_moves = True

    def why_it_moves(self, key: Key) -> str | None:
        return "time" if key.entry.endswith(("_at", ".at")) else None

    def measures(self, own: Entries, collected_at: datetime) -> Measures:
        yield from super().measures(own, collected_at)
        for name, at, _ in _most_telling(own):
            yield f"daemons.{name}.stale_seconds", max(0, (collected_at - at).total_seconds())

    def counts_faults(self, measure: str) -> bool:
        return measure.endswith(".stale_seconds")

    def notes(self, own: Entries) -> dict[str, str]:
        return {_note_key(name): " ".join(missed)[:300] for name, _, missed in _most_telling(own)}


def missed_by(daemon: str, notes: Mapping[str, str]) -> Missed | None:
    words = notes.get(_note_key(daemon), "").split(" ", 2)
    return Missed(*words) if len(words) == 3 else None


def _note_key(daemon: str) -> str:
    return f"daemons.{daemon[:100]}.missed"


def _most_telling(own: Entries) -> Iterator[tuple[str, datetime, Missed]]:
    """For each daemon one change: what somebody did before what a package did, and of those the oldest."""
    for name, daemon in own.items():
        if isinstance(daemon, dict) and (changes := list(_missed(daemon))):
            yield name, *min(changes, key=lambda each: (each[1].by == PACKAGE, is_routine(each[1]), each))


def is_routine(missed: Missed) -> bool:
    """A distribution renews its public authorities several times a year, and restarts nothing."""
    return (missed.by, missed.role) == (PACKAGE, TRUST_STORE)


def _missed(daemon: Entries) -> Iterator[tuple[datetime, Missed]]:
    started, reloaded, changed = (
        _time(daemon.get("started_at")),
        _time(daemon.get("reloaded_at")),
        daemon.get("changed"),
    )
    for path, change in changed.items() if isinstance(changed, dict) else ():
        if not (started and isinstance(change, dict) and (at := _time(change.get("at")))):
            continue
        by, role = text_of(change.get("by")), text_of(change.get("role"))
        slack = _AROUND_ITS_START_IN_A_BOOTSTRAP_SECONDS if by == "bootstrap" else _AROUND_ITS_START_SECONDS
        was_reloaded = role == "config" and reloaded is not None and reloaded >= at
        # Go reads the trust store at the first pull, which comes after the bootstrap.
        not_yet_read = (by, role) == ("bootstrap", TRUST_STORE)
        if role == BINARY or not ((at - started).total_seconds() <= slack or was_reloaded or not_yet_read):
            yield at, Missed(WATCHED_EDIT if by == "edit" and change.get("watched") else by, role, path)


def _time(value: Any) -> datetime | None:
    try:
        return parse_node_time(value) if isinstance(value, str) else None
    except InputError:
        return None
