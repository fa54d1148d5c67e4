"""Numbers, times and names as the pages write them."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle
from typing import Any

from markupsafe import Markup, escape

from fleetdiff.model.change import ChangeInProgress
from fleetdiff.model.times import duration
from fleetdiff.model.words import clip, short_names

_MOST_GROUPS = 24


def progress_rows(change: ChangeInProgress) -> list[tuple[str, int, int]]:
    """Each group, with the nodes that a change has reached, and all its nodes. Of many, those furthest behind."""
    names = short_names(each.group for each in change.groups)
    behind = sorted(change.groups, key=lambda each: each.new / (each.new + each.old))[:_MOST_GROUPS]
    return [(names[each.group], each.new, each.new + each.old) for each in change.groups if each in behind]


def field_time(time: datetime | None) -> str:
    """The value of a `datetime-local` field."""
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" if time else ""


def as_fields(document: Mapping[str, Any]) -> dict[str, str]:
    """What is stored, as a form holds it."""

    def text(value: Any) -> str:
        if isinstance(value, datetime):
            return field_time(value)
        return ", ".join(value) if isinstance(value, list) else str(value)

    return {name: text(value) for name, value in document.items() if value}


def relative(time: datetime, now: datetime) -> str:
    if abs(now - time) < timedelta(seconds=5):
        return "just now"
    return f"{duration(now - time)} ago" if time < now else f"in {duration(time - now)}"


def sentence(message: str) -> str:
    first, _, rest = message.partition(" ")
    # A leading field name or fact key keeps its spelling.
    return f"{first.capitalize() if first.isalpha() and first.islower() else first} {rest}".rstrip(" .") + "."


def breakable(key: str) -> Markup:
    """A fact's key, which may wrap after a slash or a colon and before a dot, not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:])|(?=\.)", clip(key, 400))) if len(key) > 26 else escape(key)


def at_slashes(text: str) -> Markup:
    """A piece of a value, which may wrap after a slash."""
    return Markup("/<wbr>").join(text.split("/")) if len(text) <= 400 else escape(text)


def with_headings(rows: Markup, headings: Sequence[str]) -> Markup:
    """Gives each cell its column's heading, to show where a phone has no room for columns."""
    names = cycle(headings)
    return Markup(re.sub(r"<t[dh](?=[ >])", lambda cell: f'{cell[0]} data-heading="{escape(next(names))}"', rows))


def with_code(text: str) -> Markup:
    """Words between backticks in monospace."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))
