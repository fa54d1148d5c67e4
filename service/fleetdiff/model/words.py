"""The small wordings that titles, pages, messages and errors all share."""

import re
from collections.abc import Iterable, Sequence

# Besides the control characters: those that reorder or hide text, and those that XML forbids.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def one_line(text: str) -> str:
    """Control characters as escapes (`\\n`, `\\x1b`): harmless, and still visible where they are the difference."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """Like `one_line`, but line breaks stay."""
    return "\n".join(map(one_line, text.split("\n")))


def clip(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def cut(text: str, longest: int) -> str:
    """Clipped, with single spaces for all its white space."""
    return clip(" ".join(text[: 4 * longest].split()), longest)


def cut_line(text: str, longest: int = 1000) -> str:
    """Cut, and safe to show whatever a node sent."""
    return clip(one_line(" ".join(text.split())), longest)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def number_range(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(map(number, (min(values), max(values)))))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 3, total: int | None = None) -> str:
    """`a, b and c`, or `a, b and 9 more`: at most `most` parts. `total` counts names that were cut before."""
    total = total or len(names)
    parts = list(names if total <= most else names[: most - 1])
    if parts and total > len(parts):
        parts.append(f"{total - len(parts):,} more")
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def some(names: Iterable[str], most: int = 12) -> str:
    """A set of names to choose from, in order."""
    ordered = sorted(set(names))
    return listed(ordered, most + 1) if len(ordered) > most else ", ".join(ordered) or "none"


def shown_value(value: str | None, longest: int | None = None) -> str:
    """A long value loses its middle, since a URL or a path is told by its end."""
    if value and longest and len(value) > longest:
        return f"{value[: 2 * longest // 3]}…{value[-longest // 3 :]}"
    return "(absent)" if value is None else value or "(empty)"


def short_names(groups: Iterable[str]) -> dict[str, str]:
    """`train-use1b/us-east-1b` is `us-east-1b`, or else `train-use1b`, wherever that tells the groups apart."""
    whole = {group: group for group in groups}
    for part in (-1, 0):
        names = {group: group.split("/")[part] or group for group in whole}
        if len(set(names.values())) == len(names):
            return names
    return whole


_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")


def spreadsheet_cell(text: str) -> str:
    """What a spreadsheet would take for a formula gets an apostrophe before it."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text


def verb(singular: str, plural: bool) -> str:
    return {"has": "have", "does": "do"}.get(singular, singular.removesuffix("s")) if plural else singular
