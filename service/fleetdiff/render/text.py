"""Text from nodes and users, made safe to show, and the small wordings that every format shares."""

import re
from collections.abc import Sequence

# Besides the control characters: those that reorder or hide text, and those that XML forbids.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")


def one_line(text: str) -> str:
    """Control characters as escapes (`\\n`, `\\x1b`): harmless, and still visible where they are the difference."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """Like `one_line`, but line breaks stay."""
    return "\n".join(map(one_line, text.split("\n")))


def spreadsheet_cell(text: str) -> str:
    """What a spreadsheet would take for a formula gets an apostrophe before it."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 3, total: int | None = None) -> str:
    """`a, b, c and 9 more`. `total` counts names that were cut before they came here."""
    shown = names[:most]
    more = (len(names) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more > 0 and shown else "")


def shown_value(value: str | None) -> str:
    return "(absent)" if value is None else value or "(empty)"
