"""When to take the next snapshot, and when to try the service again. Times are seconds of a monotonic clock."""

from __future__ import annotations

from random import Random

FIRST_RETRY_SECONDS = 5.0
LONGEST_RETRY_SECONDS = 600.0


class Schedule:
    def __init__(self, interval: float, now: float, *, is_new_node: bool, random: Random | None = None) -> None:
        self._interval = interval
        self._random = random or Random()
        self._retry_ceiling = 0.0
        # A new node reports at once: its bootstrap may be about to fail. A fleet restarted together spreads out.
        self.snapshot_at = now + (0 if is_new_node else self._random.uniform(0, min(interval / 10, 30)))
        self.retry_at: float | None = None

    @property
    def wake_at(self) -> float:
        return self.snapshot_at if self.retry_at is None else min(self.snapshot_at, self.retry_at)

    def may_send(self, now: float) -> bool:
        return self.retry_at is None or now >= self.retry_at

    def took_snapshot(self, now: float) -> None:
        self.snapshot_at = now + self._interval * self._random.uniform(0.9, 1.1)

    def succeeded(self) -> None:
        self.retry_at = None
        self._retry_ceiling = 0

    def failed(self, now: float, retry_after: float = 0) -> float:
        """Returns the wait. The jitter comes on top of Retry-After, which every node was told at once."""
        first, longest = min(FIRST_RETRY_SECONDS, self._interval), min(LONGEST_RETRY_SECONDS, 2 * self._interval)
        self._retry_ceiling = min(max(2 * self._retry_ceiling, first), longest)
        wait = retry_after + self._random.uniform(self._retry_ceiling / 2, self._retry_ceiling)
        self.retry_at = now + wait
        return wait
