"""When a schedule runs. Times go in and come out in UTC; the expression is read on the zone's wall clock."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

ALIASES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def checked_expression(expression: str) -> str:
    expression = " ".join(expression.split())
    expression = ALIASES.get(expression.lower(), expression)
    if len(expression.split()) != 5:
        raise ValueError("needs five fields (minute hour day month weekday), such as '0 9 * * mon-fri'")
    try:
        first = next(CronSim(expression, _ANY_TIME), None)
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{str(error).lower()} in {expression!r}") from None
    if first is None:
        raise ValueError(f"{expression!r} never comes")
    return expression


def checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use a name such as America/New_York") from None
    return name


def next_run(expression: str, zone: str, after: datetime) -> datetime | None:
    """The first run later than `after`. A skipped time runs when the clocks change; a repeated one runs once."""
    for local in CronSim(expression, after.astimezone(ZoneInfo(zone))):
        run = local.astimezone(UTC)
        if run > after:  # Started in a repeated hour, cronsim offers that hour's first pass again.
            return run
    return None


def describe(expression: str, zone: str) -> str:
    return f"{CronSim(expression, _ANY_TIME).explain()} ({zone})"
