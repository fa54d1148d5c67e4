"""Secrets that a name gives away: assignments, flags, headers, query parameters and fields."""

from __future__ import annotations

import re
from typing import Iterator

from fleetdiff_collector.redact import nested, values
from fleetdiff_collector.redact.names import as_header, holds_headers, secrecy
from fleetdiff_collector.redact.source import DATA, Source, Span

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{2,120})"
_ASSIGNMENT = re.compile(
    _NAME + r"""(?P<close>\\{0,3}["']\]?)?(?P<separator>[ \t]{0,40}(?:=>|:=|[?+]?=(?!=)|:-(?=\w)|:(?!:))[ \t]*)"""
)
_FLAG = re.compile(
    r"""(?<![\w.-])(?P<name>--?[A-Za-z][\w.-]{1,120})"""
    r"""(?:["']?,\s{0,80}|["']?\r?\n[ \t]*- +|["']?[ \t]+(?:\\\r?\n[ \t]*)?)(?=[^\s<>|&;=-])(?!["']-)"""
)
_DIRECTIVE = re.compile(
    r"(?:^[ \t]*(?:(?:ENV|setenv|set)[ \t]+)?|(?:\bset|[_-]header|\blogin[ \t]+\S{1,200})[ \t]+(?:\S{1,200}:)?)"
    r"(?P<name>[A-Za-z_][\w.-]{2,120})"
    r"""[ \t]+(?=(?:[^\s"'=:]\S{0,4096}|"[^"\n]{1,4096}"|'[^'\n]{1,4096}');?[ \t]*(?:\r?$|--|&&))""",
    re.M,
)
_PAIR = re.compile(
    r"""\b(?:[Nn]ame|[Kk]ey)["']?[ \t]*[:=][ \t]*["']?(?P<name>[\w./-]{2,120})["']?"""
    r""",?\s{1,80}?["']?[Vv]alue["']?[ \t]*[:=][ \t]*"""
    r"""|"(?:[Nn]ame|[Kk]ey)":"(?P<packed>[\w./-]{2,120})","[Vv]alue":"""
)
_ELEMENT = re.compile(r"<(?P<name>[\w.:-]{2,120})>(?P<value>[^<]{1,4096})</")
_CALL = re.compile(r"""(?:define|setenv|putenv|setProperty|\.set|\.put)\([ ]?["']([\w.-]{2,120})["'],[ ]?(?=["'])""")
_SUBSTITUTION = re.compile(r"""(?<![\w/])s([/|#])[<{@%]{0,2}([A-Z_]{4,80})[>}@%]{0,2}\1((?:(?!\1)[^\s"']){1,512})\1""")
_STATEMENT_START = re.compile(r"""[ \t]*(?:#[ \t]*)?(?:- +)*(?:(?:export|local|readonly|declare -\w+)[ \t]+)?["']?""")
_YAML_PROPERTIES = re.compile(r"(?:(?:&[\w-]+|!![a-z]+)[ \t]+)*")
_YAML_BLOCK = re.compile(r"[|>][-+0-9]{0,2}[ \t]*(?:#.*)?\r?$", re.M)
_NOTHING_MORE = re.compile(r"(?:&[\w-]+[ \t]*)?(?:#|\r?$)", re.M)
_YAML_REFERENCE = re.compile(r"\*[a-z_-]+\r?$|![A-Za-z]+ ", re.M)
_ENCLOSED = {quote: re.compile(rf"[^\n=;&\\{quote}]{{1,256}}=*(?={quote})") for quote in "\"'"}
_ENCLOSED_WHOLE = {quote: re.compile(rf"(?:(?! [A-Z_]+=)[^\n\\\"']){{1,512}}(?={quote})") for quote in "\"'"}
_HEADER_FLAG = re.compile(r"""(?:(?<!\S)-[A-Za-z]{0,6}H|-header)["']?[ \t=,]{0,8}\\?["']?\Z""")
_LIST = re.compile(rf"(?:&[\w-]+[ \t]+)?(?={nested.OPENING.pattern})")
_LIST_OF_STRINGS = re.compile(r"""(?=[\[{][\s"'\\\[]|\[\{|\{[\w-]{1,80} ?= ?["'])""")
_ON_A_LATER_LINE = re.compile(r"""\s+(?=[\[{]|"[^"\n]*"[ \t]*[,}\r\n])""")
_SIGNATURES = ("sig", "signature", "-signature", "hmac")


def assignments(source: Source) -> Iterator[Span]:
    """`NAME=value`, `name: value`, `"name": "value"`, `--name=value` and `?name=value`."""
    text = source.text
    done = 0
    for match in _ASSIGNMENT.finditer(text):
        name, start = match.group("name"), match.start()
        if start < done:
            continue
        before = text[start - 1 : start]
        if match.group("separator") == "=" and (before in ("?", "&") or text.endswith("&amp;", 0, start)):
            signs = name.lower().endswith(_SIGNATURES)
            spans = list(values.word(source, match.end(), "" if signs else name, query=True))
        else:
            if before in ("'", '"', " ", "=") and match.group("separator").startswith(":"):
                name = as_header(name) if _HEADER_FLAG.search(text, max(0, start - 24), start) else name
            if not (secrecy(name) or holds_headers(name) or name.lower().endswith("id")):
                continue
            spans, end = _under(source, match, name)
            yield from spans  # Names among these are still read, so `done` stays.
            if nested.is_spent(source):
                return
            spans = [] if end is not None else list(_assigned(source, match, name))
        yield from spans
        done = max((span.end for span in spans), default=done)


def _under(source: Source, match: re.Match[str], name: str) -> nested.Found:
    """The secrets in a list, a table or a block that is given to the name."""
    text, separator, start = source.text, match.group("separator"), match.end()
    if not secrecy(name) and not holds_headers(name):
        return nested.Found([], None)
    if separator in ("=", "+=") and text.startswith("(", start) and (source.is_script or name.isupper()):
        return nested.brackets(source, start, name)
    if match.group("close") == '"' and (later := _ON_A_LATER_LINE.match(text, start)):
        start = later.end()
        if text[start] == '"':
            return nested.Found(list(values.word(source, start, name)), start)
    if opening := (_LIST_OF_STRINGS if separator == "=" else _LIST).match(text, start):
        return nested.brackets(source, opening.end(), name)
    if separator.strip() == ":" and _NOTHING_MORE.match(text, start):
        line = source.line_before(match.start())
        if source.context(start) == DATA and _STATEMENT_START.fullmatch(line):
            return nested.Found(list(nested.leaves(source, start, len(line.rstrip("\"'")), name)), start)
    return nested.Found([], None)


def _assigned(source: Source, match: re.Match[str], name: str) -> Iterator[Span]:
    text = source.text
    separator, start = match.group("separator"), match.end()
    line = source.line_before(match.start())
    opener = line[-1:] if line[-1:] in _ENCLOSED and not match.group("close") else ""
    if separator == ":" and line.endswith(("/", ":", "${")):
        return  # an image's tag, a part of an ARN or of a URL, `${TOKEN:?}`
    if name.startswith("-") and separator.startswith("= "):
        return  # an empty flag
    if opener:  # Environment="PASSWORD=two words", -H "Authorization: Bearer x"
        is_whole = name.isupper() or name.lower().endswith(("authorization", "cookie"))
        enclosed = (_ENCLOSED_WHOLE if is_whole else _ENCLOSED)[opener].match(text, start)
        if enclosed and not name.startswith("-") and not text.startswith(("'", '"', "$"), start):
            yield from values.secret_part(source, start, enclosed.end(), name, opener)
        elif not text.startswith(opener, start):
            yield from values.word(source, start, name)
        return
    is_data = source.context(start) == DATA
    is_statement = is_data and not name.startswith("-") and bool(_STATEMENT_START.fullmatch(line))
    is_json_member = match.group("close") == '"' and text[start : start + 1].isdigit()
    if is_statement and separator.strip() == ":" and not is_json_member:
        yield from _yaml_value(source, start, line, name)
    elif is_statement and "=" in separator and (separator != "=" or _is_phrase(source, start, name)):
        yield from _lines(source, start, line, name, needs_quotes=True)
    else:
        for span in values.word(source, start, name, whole=is_statement and separator == "="):
            quoted = text[span.start - 1] in "\"'" or span.start != start
            yield span._replace(needs_quotes=True) if match.group("close") == '"' and not quoted else span


def _is_phrase(source: Source, start: int, name: str) -> bool:
    """`db.password=two words` in a properties file, unlike `PGPASSWORD=x psql` or `token=x other=y`."""
    return not name.isupper() and "=" not in source.text[start : source.line_end(start)].rstrip("=\r")


def _yaml_value(source: Source, start: int, before: str, name: str) -> Iterator[Span]:
    text = source.text
    properties = _YAML_PROPERTIES.match(text, start)
    start = properties.end() if properties else start
    if _YAML_BLOCK.match(text, start):
        yield from values.secret_part(source, *values.block(source, start, len(before.rstrip("\"'"))), name)
    elif not _YAML_REFERENCE.match(text, start):
        yield from _lines(source, start, before, name, needs_quotes=False)


def _lines(source: Source, start: int, before: str, name: str, *, needs_quotes: bool) -> Iterator[Span]:
    """`before` is what precedes the name on its line."""
    spans = list(values.rest_of_line(source, start, name, needs_quotes=needs_quotes))
    yield from spans
    if "#" not in before and secrecy(name) and (spans or not source.text[start : source.line_end(start)].strip()):
        yield from nested.further_lines(source, start, len(before.rstrip("\"'")), name)


def separated(source: Source) -> Iterator[Span]:
    """`--name value`, `name value` alone on a line, and `name:` with `value:` in a list of variables."""
    for pattern in (_FLAG, _DIRECTIVE, _PAIR):
        done = 0
        for match in pattern.finditer(source.text):
            name = match.group("name") or match.group("packed")
            is_command = name in ("passwd", "chpasswd", "htpasswd", "gpasswd") or name.endswith(".sh")
            if match.start() < done or (pattern is _DIRECTIVE and is_command):
                continue
            if secrecy(name) or name.lower().endswith("id"):
                for span in values.word(source, match.end(), name):
                    done = span.end
                    yield span


def elements(source: Source) -> Iterator[Span]:
    """`<password>value</password>`."""
    for match in _ELEMENT.finditer(source.text):
        yield from values.secret_part(source, *match.span("value"), match.group("name"))


def calls(source: Source) -> Iterator[Span]:
    """`define('DB_PASSWORD', 'value')`."""
    for match in _CALL.finditer(source.text):
        yield from values.word(source, match.end(), match.group(1))


def placeholders(source: Source) -> Iterator[Span]:
    """`sed s/__DB_PASSWORD__/value/`."""
    for match in _SUBSTITUTION.finditer(source.text):
        yield from values.secret_part(source, *match.span(3), match.group(2))
