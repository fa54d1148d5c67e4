"""Follows a name into what stands under it: lists, tables, YAML's blocks, and the further lines of a value."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from fleetdiff_collector.redact import values
from fleetdiff_collector.redact.names import inherited, names_a_table
from fleetdiff_collector.redact.source import Source, Span

OPENING = re.compile(r"\[|\{(?![{%])")
_KEY = r"""(?:\\{0,3}["'](?P<quoted>[^\n"'\\]{1,200})\\{0,3}["']|(?P<bare>[\w./-]{1,200}))"""
_GAP = re.compile(r"(?:\s|\\[nrt\n]|(?<=\s)(?:#|//).*)*")
_COMMENTED_OUT = re.compile(r'"([^"\n]+)"')
_MEMBER = re.compile(_KEY + r"""[ \t]{0,40}(?:=>?|:(?=[\s"'\\\[{])|(?<=["']):)""")
_NOT_A_VALUE = re.compile(r"\{\{[^{}\n]*\}\}|[&*][a-z_-]+(?![^\s,\]}])|!![a-z]+")  # a template, anchor, alias or tag
_LETTER = r"\$\{[^{}\s]*\}|\$\([^()\n]*\)|[^\s,\[\]{}()]"
_SHELL_WORD = re.compile(rf"(?:{_LETTER})+")
_PHRASE = re.compile(rf"(?:{_LETTER}| (?=[\w<]))+")
_AFTER_BRACKETS = re.compile(r"""[\s,;\]})"'\\]|\Z""")
_LEAF = re.compile(rf"[ \t]*(?:- +)*(?P<entry>{_KEY}:(?:[ \t]+|\r?$))?(?:(?:&[\w-]+|!![a-z]+)[ \t]+)*", re.M)
_TABLE = re.compile(r"^([ \t]*)\[\[?([^\]\n]{1,300})\]\]?[ \t]*(?:[#;].*)?\r?$", re.M)
_SETTING = re.compile(rf"[ \t]*{_KEY}[ \t]{{0,40}}=[ \t]*")
_NO_CONTINUATION = re.compile(r"""[\[#;]|- |[\w./ "'-]{1,200}(?::(?:\s|$)|=[ \t]*[^\s=])""")
_READINGS = 16


class Found(NamedTuple):
    spans: list[Span]
    end: int | None  # of the value; None if it is not what it began as: `{SSHA}abc` is no table


def _key(match: re.Match[str]) -> str:
    return match.group("quoted") or match.group("bare") or ""


def brackets(source: Source, start: int, name: str) -> Found:
    """The secrets in the list or table that opens at `start`."""
    text = source.text
    spans: list[Span] = []
    opened: list[tuple[str, str | None]] = []  # each bracket, and the name of what is in it
    current: str | None = name
    position, expects_value = start, True
    while position < len(text):
        gap = _GAP.match(text, position)
        assert gap is not None  # it may be empty
        for quoted in _COMMENTED_OUT.finditer(text, position, gap.end()) if current else ():
            spans += values.secret_part(source, *quoted.span(1), current or "", '"')
        position = gap.end()
        character = text[position : position + 1]
        if opened and (other := _NOT_A_VALUE.match(text, position)):
            position = other.end()
        elif character in ("[", "{", "("):
            opened.append((character, current))
            position, expects_value = position + 1, True
        elif character in ("]", "}", ")"):
            opened.pop()
            if not opened:
                end = position + 1 if _AFTER_BRACKETS.match(text, position + 1) else None
                return Found(spans + _past_budget(source, start, position), end)
            current, position, expects_value = opened[-1][1], position + 1, False
        elif character == ",":
            position, expects_value = position + 1, True
        elif opened[-1][0] == "{" and (member := _MEMBER.match(text, position)):
            current, position, expects_value = inherited(name, _key(member)), member.end(), True
        elif not character or ("\n" in gap.group() and not expects_value and opened[-1][0] != "("):
            break  # never closed
        else:
            in_shell = opened[-1][0] == "("
            is_flag = in_shell and character == "-"
            found, position = _scalar(
                source, position, None if is_flag else current, _SHELL_WORD if in_shell else _PHRASE
            )
            spans += found
            expects_value = False
    return Found(spans + _past_budget(source, start, position), None)


def _scalar(source: Source, start: int, name: str | None, unquoted: re.Pattern[str]) -> tuple[list[Span], int]:
    if string := values.string_at(source.text, start):
        first, last, quote = string
        return list(values.secret_part(source, first, last, name, quote)) if name else [], last + len(quote)
    word = unquoted.match(source.text, start)
    end = word.end() if word else start + 1
    spans = values.secret_part(source, start, end, name) if name else ()
    return [span._replace(needs_quotes=span.start == start) for span in spans], end


def _past_budget(source: Source, start: int, end: int) -> list[Span]:
    """Each name reads what is under it. Where that is the same text over and over, the rest is hidden unread."""
    source.read_under_names += end - start
    return [Span(start, len(source.text))] if is_spent(source) else []


def is_spent(source: Source) -> bool:
    return source.read_under_names > _READINGS * len(source.text)


def leaves(source: Source, start: int, indent: int, name: str) -> Iterator[Span]:
    """The scalars of the YAML block that follows `start`."""
    text = source.text
    start, end = values.block(source, start, indent)
    yield from _past_budget(source, start, end)
    parents: list[tuple[int, str | None]] = [(-1, name)]  # the column of each key above, and its values' name
    while start < end and not is_spent(source):
        leaf = _LEAF.match(text, start)
        assert leaf is not None  # every part of the pattern is optional
        is_entry, start = bool(leaf.group("entry")), leaf.end()
        column = len(source.line_before(leaf.start("entry") if is_entry else start))
        if is_entry or text[start : start + 1] not in "#\r\n":
            while parents[-1][0] >= column:
                parents.pop()
        if is_entry:
            parents.append((column, inherited(name, _key(leaf))))
        current = name if text.startswith("{", start) else parents[-1][1]  # A table's fields speak for themselves.
        if current and text.startswith(("|", ">"), start):
            first, start = values.block(source, start, column if is_entry else column - 1)
            yield from values.secret_part(source, first, start, current)
        elif current and not text.startswith(("#", "&", "*", "!"), start):
            spans, start = _value(source, start, current, needs_quotes=False)
            yield from spans
        start = source.line_end(start) + 1


def _value(source: Source, start: int, name: str, *, needs_quotes: bool) -> tuple[list[Span], int]:
    """Also gives a place on the value's last line."""
    spans, end = brackets(source, start, name) if OPENING.match(source.text, start) else Found([], None)
    if end is None:
        spans += values.rest_of_line(source, start, name, needs_quotes=needs_quotes)
    return spans, max([end or start, *(span.end for span in spans)])


def tables(source: Source) -> Iterator[Span]:
    """The settings under `[secrets]` or `[host."a".header]`, in TOML and INI files."""
    text = source.text
    position = 0
    while table := _TABLE.search(text, position):
        position = table.end()
        name = names_a_table(table.group(2))
        while name and position < len(text):
            line = text[position + 1 : source.line_end(position + 1)]
            if setting := _SETTING.match(text, position + 1):
                if field := inherited(name, _key(setting)):
                    spans, end = _value(source, setting.end(), field, needs_quotes=True)
                    spans += further_lines(source, setting.end(), len(line) - len(line.lstrip()), field)
                    yield from spans
                    position = max([end, *(span.end for span in spans)]) - 1
            elif line.strip()[:1] not in "#;]}\"'" and (
                _TABLE.match(line) or not line[len(table.group(1)) :][:1].isspace()
            ):
                break  # the next table, or the end of a here-document
            position = source.line_end(position + 1)


def further_lines(source: Source, start: int, indent: int, name: str) -> Iterator[Span]:
    """An unquoted value goes on in lines that are indented further, or after a backslash that ends a word."""
    text = source.text
    end = source.line_end(start)
    line = text[start:end].rstrip()
    if line.startswith(("'", '"', "[", "{", "$", "`")):
        return
    while end < len(text) and not line.endswith(" \\"):
        is_joined = line.endswith("\\")
        start, end = end + 1, source.line_end(end + 1)
        line = text[start:end].strip()
        depth = text.find(line, start) - start
        if not line or _NO_CONTINUATION.match(line) or (depth <= indent and not is_joined):
            return
        yield from values.rest_of_line(source, start + depth, name, needs_quotes=False)
