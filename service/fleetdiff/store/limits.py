"""How long the service and Postgres wait for each other."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """In seconds. `FLEETDIFF_DATABASE_ANSWER_SECONDS` sets the first, and so on."""

    answer: float = 5  # for a connection, or for the answer to "are you there?"
    lock: float = 5  # for a row or a table that another transaction holds
    idle: float = 10  # between two statements of a transaction that writes
    statement: float = 60
    lease: float = 30  # without a sign of life from the holder of a job's lock
