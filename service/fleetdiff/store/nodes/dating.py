"""When a snapshot was taken, by the service's clock, and whether it is its node's newest.

docs/reference/storage.md states the rule. In short: an old snapshot stays old however late it arrives, a clock that the
sender reports is corrected, and a time that cannot be true gives way to the time of arrival.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import orjson

from fleetdiff.model.node import Node

EARLIEST = datetime(2015, 1, 1, tzinfo=UTC)  # Clocks that lost their time restart in 1970, 1980, 2000 or 2010.
AHEAD_AT_MOST = timedelta(minutes=5)
_TRANSIT = timedelta(minutes=2)  # A smaller error may be the request's time on the way.
_REORDERED_AT_MOST = timedelta(days=1)  # A wrong clock that goes back further was reset.
_RECEIPTS_KEPT = 4


@dataclass(slots=True)
class Ledger:
    """What the service remembers of a node's earlier snapshots, to judge the next one."""

    recorded_at: datetime = EARLIEST  # where the newest stands in history; never goes back
    newest_dated: datetime | None = None
    newest_undated: datetime | None = None  # by the node's own clock, in the boot `undated_boot`
    undated_boot: str = ""
    clock_error: int = 0  # seconds to add to the node's clock
    template_version: int = 0
    receipts: list[str] = field(default_factory=list)  # newest first

    def dump(self) -> str:
        return orjson.dumps(self).decode()

    @classmethod
    def load(cls, text: str) -> "Ledger":
        values = orjson.loads(text)
        for name in ("recorded_at", "newest_dated", "newest_undated"):
            values[name] = values[name] and datetime.fromisoformat(values[name])
        return cls(**values)

    def error_of(self, sent_at: datetime | None, received_at: datetime) -> int:
        """The sender's clock error. It holds still while the clock does, so a repeat is given the same time."""
        if sent_at is None or abs(error := received_at - sent_at) <= _TRANSIT:
            return 0
        if abs(error - timedelta(seconds=self.clock_error)) <= _TRANSIT:
            return self.clock_error
        return int(error.total_seconds())

    def has_newer_than(self, node: Node, taken_at: datetime | None, received_at: datetime) -> bool:
        if taken_at is None:
            return (
                self.newest_undated is not None
                and self.undated_boot == node.boot_id
                and timedelta(0) < self.newest_undated - node.collected_at < _REORDERED_AT_MOST
            )
        # A time far in the future was written by a replica whose own clock was wrong, and must not pin the node.
        return self.newest_dated is not None and taken_at < self.newest_dated <= received_at + 2 * AHEAD_AT_MOST

    def place_of(self, taken_at: datetime | None, received_at: datetime) -> datetime:
        """Where the next newest snapshot stands in history."""
        return max(self.recorded_at, taken_at or received_at)

    def enter(self, node: Node, receipt: str, taken_at: datetime | None, received_at: datetime) -> None:
        """Takes note of the node's newest snapshot."""
        if taken_at is None:
            self.newest_undated, self.undated_boot = node.collected_at, node.boot_id
        else:
            self.newest_dated = taken_at
        self.recorded_at = self.place_of(taken_at, received_at)
        self.receipts = [receipt, *self.receipts[: _RECEIPTS_KEPT - 1]]


def corrected(claimed: datetime, clock_error: int, received_at: datetime) -> datetime | None:
    """`claimed` on the service's clock, or None if it cannot be true."""
    for error in (clock_error, 0):  # The clock may have gone wrong only after `claimed` was read from it.
        ahead = claimed - received_at + timedelta(seconds=error)
        if EARLIEST - received_at <= ahead <= AHEAD_AT_MOST:
            return received_at + ahead
    return None
