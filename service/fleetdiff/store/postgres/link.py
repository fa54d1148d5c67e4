"""A connection that can stop waiting. The kernel of a frozen server still acknowledges, so TCP never gives up."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

Result = TypeVar("Result")


class Link(psycopg.Connection[Any]):
    # Called several times a second while no answer comes, with the seconds waited. A reason ends the connection.
    why_give_up: "Callable[[Link, float], str | None] | None" = None
    is_unhurried = False
    server: datetime | None = None  # Its start, which tells it from another at the same address.
    era = 0

    def wait(self, gen: PQGen[Result], *arguments: Any, **options: Any) -> Result:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, operation: PQGen[Result]) -> PQGen[Result]:
        heard_at = time.monotonic()
        try:
            wanted = next(operation)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif self.why_give_up and (reason := self.why_give_up(self, time.monotonic() - heard_at)):
                    self.pgconn.finish()
                    raise psycopg.OperationalError(reason)
                wanted = operation.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result

    def ask(self, query: str, *parameters: object) -> Any:
        """The first row, in one exchange and outside any transaction."""
        self.autocommit = True
        row = self.execute(query, parameters or None).fetchone()
        self.autocommit = False
        return row
