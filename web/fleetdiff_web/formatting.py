"""Numbers, times and names as the pages write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from markupsafe import Markup, escape


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def field_time(time: datetime | None) -> str:
    """The value of a `datetime-local` field."""
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" if time else ""


def duration(length: timedelta | float) -> str:
    seconds = abs(length.total_seconds() if isinstance(length, timedelta) else length)
    for least, size, unit in ((2 * 86400, 86400, "day"), (2 * 3600, 3600, "hour"), (60, 60, "minute")):
        if seconds >= least:
            return counted(round(seconds / size), unit)
    return counted(int(seconds), "second") if seconds >= 1 else "a moment"


def relative(time: datetime, now: datetime) -> str:
    if abs(now - time) < timedelta(seconds=5):
        return "just now"
    return f"{duration(now - time)} ago" if time < now else f"in {duration(time - now)}"


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def sentence(message: str) -> str:
    first, _, rest = message.partition(" ")
    # A leading field name or fact key keeps its spelling.
    return f"{first.capitalize() if first.isalpha() and first.islower() else first} {rest}".rstrip(" .") + "."


def short_names(groups: Iterable[str]) -> dict[str, str]:
    """Each group by its zone alone, where that is enough to tell them apart."""
    zones = {group: group.rpartition("/")[2] or group for group in groups}
    return zones if len(set(zones.values())) == len(zones) else {group: group for group in zones}


def breakable(key: str) -> Markup:
    """A fact's key, which may wrap after a slash or a colon and before a dot, not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:])|(?=\.)", clip(key, 400))) if len(key) > 26 else escape(key)


def at_slashes(text: str) -> Markup:
    """A piece of a value, which may wrap after a slash."""
    return Markup("/<wbr>").join(text.split("/")) if len(text) <= 400 else escape(text)


def with_code(text: str) -> Markup:
    """Words between backticks in monospace."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))
