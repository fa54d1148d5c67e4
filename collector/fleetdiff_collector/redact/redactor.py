"""Applies the rules to a text, and to every value of a snapshot."""

from __future__ import annotations

import hashlib
import hmac
import re
from typing import Any

from fleetdiff_collector.redact import commands, encoded, named, names, nested, shapes
from fleetdiff_collector.redact.names import MARK, Secrecy
from fleetdiff_collector.redact.source import BARE, DATA, Source, Span

# Raise this whenever a rule hides more or less than before: hashes then compare only among equal versions.
RULES_VERSION = 2

# A unit's, a package's or a sysctl's name: nothing is assigned in it, and no token is made of such short runs.
_ONE_NAME = re.compile(r"[a-z0-9_./@-]*")
_LONG_RUN = re.compile(r"[a-z0-9]{12}")
_NAME_HINT = re.compile(names.NAME_HINTS)
# Most values have none of the hints, and cost one search.
_RULES = (
    (
        re.compile(rf"{names.NAME_HINTS}|curl"),
        (named.assignments, named.separated, named.elements, named.calls, named.placeholders, nested.tables),
    ),
    (re.compile(shapes.HINTS), (shapes.tokens, shapes.url_credentials, shapes.pem_blocks)),
    (
        re.compile(rf"{names.NAME_HINTS}|{commands.HINTS}|:(?:\d{{4,5}}|\*):|\]:\d"),
        (commands.arguments, commands.standard_input, commands.written_files, commands.account_lists),
    ),
    (commands.LOGIN_HINT, (commands.login_options,)),
)
# Their keys are the names of things, not of fields: the package `passwd` has a version, not a password.
_CATALOGUES = frozenset({"packages", "units", "files", "binaries", "containers", "counters"})
_PAIR_NAMES = ("name", "Name", "key", "Key")


def key_id(key: bytes) -> str:
    """Says which key made a hash, and nothing about the key."""
    return hmac.new(key, b"fleetdiff key id", "sha256").hexdigest()[:16]


class Redactor:
    """With a key, a secret becomes `<redacted:HEX>` and equal secrets stay equal. Without one, `<redacted>`."""

    def __init__(self, key: bytes | None) -> None:
        self._key = key or None
        self.key_id = key_id(key) if key else None

    def text(self, text: str) -> str:
        return self._redact(text, encoded.Decoder(self._redact, self._mark))

    def snapshot(self, snapshot: dict[str, Any]) -> dict[str, Any]:
        """A copy with every value redacted, and `redaction` set."""
        walk = _Walk(self)
        result: dict[str, Any] = {}
        for field, value in snapshot.items():
            if field == "sections" and isinstance(value, dict):
                result[field] = {name: walk.section(name, section) for name, section in value.items()}
            elif field == "unread":
                result[field] = walk.catalogue(value)
            else:
                result[field] = value if field == "node" else walk.value(value)
        result["redaction"] = {"rules": RULES_VERSION}
        if self.key_id:
            result["redaction"]["key_id"] = self.key_id
        return result

    def mark(self, secret: str) -> str:
        # A key that spans lines is the same key however it is indented or escaped.
        lines = secret.replace("\\n", "\n") if secret.startswith("----") else secret
        return self._mark("\n".join(line.strip() for line in lines.strip().split("\n")).encode("utf-8", "replace"))

    def _mark(self, secret: bytes) -> str:
        if self._key is None:
            return "<redacted>"
        return f"<redacted:{hmac.new(self._key, b'secret:' + secret, 'sha256').hexdigest()[:16]}>"

    def _redact(self, text: str, decoder: encoded.Decoder) -> str:
        if _ONE_NAME.fullmatch(text) and not _LONG_RUN.search(text):
            return text
        lowered = text.lower()
        rules = [rule for hint, group in _RULES if hint.search(lowered) for rule in group]
        if encoded.HINT.search(text):
            rules.append(decoder.spans)
        if not rules:
            return text
        source = Source(text)
        pieces, position = [], 0
        for span in _merged([span for rule in rules for span in rule(source)]):
            pieces += [text[position : span.start], span.replacement or self._placed_mark(source, span)]
            position = span.end
        return "".join(pieces) + text[position:]

    def _placed_mark(self, source: Source, span: Span) -> str:
        mark = self.mark(source.text[span.start : span.end])
        context = source.context(span.start)
        return f'"{mark}"' if context == BARE or (context == DATA and span.needs_quotes) else mark


def _merged(spans: list[Span]) -> list[Span]:
    """Overlapping spans become one mark, so that no rule can leave a part of what another found."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, bool(span.replacement), not span.needs_quotes)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end or merged[-1].replacement:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end), replacement=None)
    return merged


class _Walk:
    """One pass over a snapshot, in which each distinct string is read once."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._seen: dict[str, str] = {}

    def section(self, name: str, section: Any) -> Any:
        if name == "files" and isinstance(section, dict):
            return {self._text(path): self._file(path, entry) for path, entry in section.items()}
        if name == "kernel" and isinstance(section, dict) and "modules" in section:
            return {**self.value({**section, "modules": None}), "modules": self.catalogue(section["modules"])}
        return self.catalogue(section) if name in _CATALOGUES else self.value(section, name)

    def catalogue(self, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return self.value(entries)
        return {self._text(name): self.value(entry) for name, entry in entries.items()}

    def value(self, value: Any, name: str = "") -> Any:
        """`name` is the field that holds the value, or the secret field that it stands under."""
        if isinstance(value, dict):
            return {self._text(key): self.value(item, _field(value, key, name)) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.value(item, _flag_before(value, index) or name) for index, item in enumerate(value)]
        if value is None or isinstance(value, bool):
            return value
        if name and _NAME_HINT.search(name.lower()) and names.is_secret(name, str(value)):
            return self._redactor.mark(str(value))
        return self._text(value)

    def _text(self, text: Any) -> Any:
        if not isinstance(text, str) or len(text) < 6:
            return text
        if text not in self._seen:
            self._seen[text] = self._redactor.text(text)
        return self._seen[text]

    def _file(self, path: str, entry: Any) -> Any:
        """A hash of the real content would let a reader test guesses at the secret, so it is never kept."""
        redacted = self.value(entry)
        if not isinstance(entry, dict):
            return redacted
        text, checksum = entry.get("text"), entry.get("sha256")
        if not isinstance(text, str):
            if isinstance(checksum, str) and names.names_secret_file(path) and not MARK.match(checksum):
                redacted["sha256"] = self._redactor.mark(checksum)
            return redacted
        if names.names_secret_file(path) and commands.is_bare_secret(text):
            redacted["text"] = self._redactor.mark(text) + "\n"
        if redacted["text"] != text and checksum is not None:
            redacted["sha256"] = hashlib.sha256(redacted["text"].encode("utf-8", "replace")).hexdigest()
        return redacted


def _field(fields: dict[Any, Any], key: Any, parent: str) -> str:
    name = str(key)
    if name in ("value", "Value"):
        name = next((fields[label] for label in _PAIR_NAMES if isinstance(fields.get(label), str)), name)
    if names.holds_headers(parent):
        return names.as_header(name)
    inherits = parent and _NAME_HINT.search(parent.lower()) and names.secrecy(parent) == Secrecy.ALWAYS
    return parent if inherits and not names.describes(str(key)) else name


def _flag_before(items: list[Any] | tuple[Any, ...], index: int) -> str:
    """The flag that an item of a command line is the value of."""
    previous = items[index - 1] if index else None
    is_flag = isinstance(previous, str) and previous.startswith("-") and "=" not in previous
    return str(previous) if is_flag and not str(items[index]).startswith("-") else ""
