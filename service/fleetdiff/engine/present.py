"""The time of an evaluation. The engine may only ask it questions, so it is known how long the answers hold."""

from datetime import UTC, datetime, timedelta

_NEVER = datetime.max.replace(tzinfo=UTC)


class Present:
    def __init__(self, now: datetime) -> None:
        self._now, self._next = now, _NEVER

    def is_past(self, time: datetime, by: timedelta = timedelta(0)) -> bool:
        """Whether more than `by` has gone by since `time`."""
        if self._now - time > by:
            return True
        if _NEVER - time > by:
            self._next = min(self._next, time + by)
        return False

    def steps_since(self, time: datetime, step: timedelta) -> int:
        """How many whole steps have gone by."""
        steps = (self._now - time) // step
        self._next = min(self._next, time + (steps + 1) * step)
        return steps

    def answers_alike_at(self, later: datetime) -> bool:
        return later == self._now or self._now < later < self._next
