"""Finds where the value that starts at a position ends, in the quoting of shells, JSON, YAML and TOML."""

from __future__ import annotations

import re
from typing import Iterator

from fleetdiff_collector.redact.names import is_literal, is_secret, secrecy
from fleetdiff_collector.redact.source import BARE, Source, Span

# A word is first weighed on this many characters, so that a long line of harmless words costs linear time.
_GLANCE = 256
_OPENING = re.compile(r"""\$?(\"\"\"|'''|\\{0,3}["'])""")
_STRING_BODIES = {
    '"': re.compile(r'(?:[^"\\]+|\\.)*', re.S),
    "'": re.compile(r"(?:[^']+|''(?=\w)|'\\''|'\"'\"')*"),
}
_SHELL_WORD = re.compile(r"""(?:\$\{[^{}\s]*\}|\$\(|[^\s"'\\;&|<>()]|\\[^\s"']|(?<=\w)(?:"\w[^\s"]*"|'\w[^\s']*'))*""")
_QUERY_VALUE = re.compile(r"""[^\s"'\\&#;)]*""")
# Elsewhere, punctuation belongs to the word unless it plainly separates two things.
_LOOSE_WORD = re.compile(
    r"""(?:\$\{[^{}\s]*\}|[^\s"'\\;&|,)\]}]|\\[^\s"'nrt\\]|[;&|,)\]}](?![\s"'\\;&|,)\]}]|$|[\w.-]{1,40}[=:]))*"""
)
_WHOLE_WORD = re.compile(r"""(?:[^\s"']|["'](?=\w))*""")
_SCHEME = re.compile(r"(?:bearer|basic|token|digest|apikey|splunk)[ \t]+(?=\S)", re.I)
_LITERAL_IN_EXPANSION = re.compile(
    r"""\$\{\w+:?[-=]["']?([^{}"'\n]{1,256})["']?\}|\$\((?:echo|printf)(?: -n)? ["']?([^\s"'|)]{1,4096})["']? ?[|)]"""
)
_COMMENT = re.compile(r"[ \t]#")


def word(source: Source, start: int, name: str, *, query: bool = False, whole: bool = False) -> Iterator[Span]:
    """One quoted string or one word. `whole` says that it is all that a line assigns."""
    text = source.text
    if opening := _OPENING.match(text, start):
        if not query:
            yield from _quoted(source, opening.end(), opening.group(1), name)
        return
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    if query:
        pattern = _QUERY_VALUE
    elif source.context(start) == BARE:
        pattern = _SHELL_WORD
    else:
        pattern = _WHOLE_WORD if whole else _LOOSE_WORD
    if text.startswith("<redacted", start):
        return
    for span in secret_part(source, start, _end(pattern, text, start, start + _GLANCE), name):
        yield Span(start, _end(pattern, text, start, len(text)), whole) if span.start == start else span


def rest_of_line(source: Source, start: int, name: str, *, needs_quotes: bool) -> Iterator[Span]:
    """A value that may hold spaces without quotes, as in YAML and INI files."""
    if _OPENING.match(source.text, start):
        yield from word(source, start, name)
        return
    value = _COMMENT.split(source.text[start : source.line_end(start)], maxsplit=1)[0].rstrip()
    for span in secret_part(source, start, start + len(value), name):
        yield span._replace(needs_quotes=needs_quotes and span.start == start)


def block(source: Source, start: int, indent: int) -> tuple[int, int]:
    """The extent of the lines after `start` that are indented past `indent`, or are list items at it."""
    text = source.text
    first = last = position = source.line_end(start)
    while position < len(text):
        end = source.line_end(position + 1)
        line = text[position + 1 : end].rstrip()
        depth = len(line) - len(line.lstrip())
        if line:
            if depth < indent or (depth == indent and not line.startswith("- ", depth)):
                break
            if first == last:
                first = position + 1 + depth
            last = position + 1 + len(line)
        position = end
    return first, last


def string_at(text: str, start: int) -> tuple[int, int, str] | None:
    """The extent of what is between the quotes that open at `start`, and the quote. None if they never close."""
    opening = _OPENING.match(text, start)
    end = _string_end(text, opening.end(), opening.group(1)) if opening else -1
    return (opening.end(), end, opening.group(1)) if opening and 0 <= end < len(text) else None


def _string_end(text: str, start: int, quote: str) -> int:
    return _end(_STRING_BODIES[quote], text, start, len(text)) if quote in _STRING_BODIES else text.find(quote, start)


def secret_part(source: Source, start: int, end: int, name: str, quote: str = "") -> Iterator[Span]:
    """The part of a value that is secret: all of it, what follows `Bearer`, a variable's default, or nothing."""
    text = source.text
    if scheme := _SCHEME.match(text, start, end):
        start, name = scheme.end(), "" if secrecy(name) else name
    if inner := _LITERAL_IN_EXPANSION.match(text, start):
        start, end = inner.span(inner.lastindex or 0)
    elif quote != "'" and (command := text.find("$(", start + 2, end)) > 0:
        end = command
    value = text[start:end]
    expands = quote != "'" and (source.is_script or not any(character.isdigit() for character in value))
    if is_secret(name, value, expands=expands) if name else is_literal(value, expands=expands):
        yield Span(start, end)


def _quoted(source: Source, start: int, quote: str, name: str) -> Iterator[Span]:
    text = source.text
    if quote in _STRING_BODIES and source.is_script and source.context(start) == BARE:
        return  # the quote closes a string, as in `read -p "Password: " x`
    end = _string_end(text, start, quote)
    if end < 0 or end == len(text):
        end = _end(_WHOLE_WORD, text, start, len(text))  # never closed
    elif text[start:end][:1].isspace() and len(quote) == 1 and source.line_before(start - 1).count(quote) % 2:
        return
    yield from secret_part(source, start, end, name, quote)


def _end(pattern: re.Pattern[str], text: str, start: int, limit: int) -> int:
    match = pattern.match(text, start, limit)
    return match.end() if match else start
