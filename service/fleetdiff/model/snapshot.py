"""Snapshot, format 1: its limits, and the one reader that every file and request goes through."""

import gc
import json
import re
import unicodedata
import zlib
from typing import Any

import orjson

from fleetdiff.model.errors import InputError
from fleetdiff.model.source import COLLECTOR, sources
from fleetdiff.model.times import parse_node_time

Snapshot = dict[str, Any]

FORMAT = 1
MAX_SNAPSHOT_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000
MAX_NAME_LENGTH = 255  # of a node's id, its host name, a section's name and a label's name
MAX_LABEL_LENGTH = 1024
MAX_LABELS = 200
MAX_SECTIONS = 200
MAX_ADDRESSES = 1024
MAX_MEASURES = 500
MAX_KEY_LENGTH = 300  # of a measure or a note
MAX_NOTES = 20
MAX_NOTE_LENGTH = 2000

FROM_HISTORY = "from_history"  # the key under which a past snapshot has what was worked out from its residue

STANDARD_SECTIONS = (
    *("image", "bootstrap", "files", "binaries", "packages", "units", "kernel", "sysctl"),
    *("cgroups", "containers", "counters", "stalls"),
)

_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_GZIP_PIECE = 4096  # At the end of each member, zlib copies all the rest that it was given.
_NOT_PADDING = re.compile(rb"[^\0]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, the limit for one snapshot"
_LARGEST_INTEGER = 2**63 - 1


class SnapshotError(InputError):
    """The input is not a snapshot. The message is one line that names the cause."""


class SnapshotTooLarge(SnapshotError):
    """The input is past the limit on size."""

    status = 413


def parse_snapshot(data: bytes) -> Snapshot:
    return validate(load_json(data))


def gunzip(data: bytes, limit: int = MAX_SNAPSHOT_BYTES) -> bytes:
    """Decompress without ever holding more than `limit` bytes."""
    plain, rest = bytearray(), memoryview(data)
    while rest:
        member = zlib.decompressobj(wbits=31)
        while rest and not member.eof:
            piece = rest[:_GZIP_PIECE]
            try:
                plain += member.decompress(piece, limit + 1 - len(plain))
            except zlib.error as error:
                raise SnapshotError(f"not valid gzip ({error})") from None
            if len(plain) > limit:
                raise SnapshotTooLarge(f"larger than {limit:,} bytes once decompressed")
            rest = rest[len(piece) - len(member.unused_data) :]
        if not member.eof:
            raise SnapshotError("the gzip data is cut short")
        following = _NOT_PADDING.search(rest)
        rest = rest[following.start() if following else len(rest) :]
    return bytes(plain)


def load_json(data: bytes) -> Any:
    """Read JSON within the limits. What a database or a terminal could not hold is replaced, not refused."""
    if len(data) > MAX_SNAPSHOT_BYTES:
        raise SnapshotTooLarge(f"larger than {MAX_SNAPSHOT_BYTES:,} bytes, the limit for one snapshot")
    # Counted before parsing: a few megabytes of `[],[],` would take gigabytes as objects.
    if len(data) > 2 * MAX_VALUES and data.count(b",") > MAX_VALUES < _JSON_STRING.sub(b"", data).count(b","):
        raise SnapshotError(f"more than {MAX_VALUES:,} values, the limit for one snapshot")
    try:
        document, unsafe = orjson.loads(data), b"\\u0000" in data
    except orjson.JSONDecodeError:
        document, unsafe = _load_leniently(data), True
    _check_depth(document)
    return _made_safe(document) if unsafe else document


def validate(document: Any) -> Snapshot:
    """Check the envelope and tidy it in place: a null stands for a missing key, and labels are strings."""
    if not isinstance(document, dict):
        raise SnapshotError(f"a snapshot is a JSON object, not {_described(document)}")
    _check_format(document.get("format"))
    node = _object(document, "node")
    if node.get("id") in (None, ""):
        raise SnapshotError("no node.id; every snapshot needs one")
    if document.get("collected_at") is None:
        raise SnapshotError("no collected_at; every snapshot needs one")
    for name in ("id", "hostname", "boot_id"):
        _check_text(node.get(name), f"node.{name}", MAX_NAME_LENGTH)
    _check_time(document["collected_at"], "collected_at")
    for name in ("booted_at", "launched_at"):
        if node.get(name):
            _check_time(node[name], f"node.{name}")
    _check_addresses(node.get("addresses"))
    _check_text(document.get("collector"), "collector", MAX_NAME_LENGTH)
    for name, choices in (("source", (COLLECTOR, *sources())), ("subject", ("node", "template"))):
        if document.get(name) not in (None, *choices):
            raise SnapshotError(f"{name} is {_described(document[name])}; it must be {' or '.join(choices)}")
    if len(orjson.dumps(_object(document, "redaction"))) > MAX_LABEL_LENGTH:
        raise SnapshotError(f"redaction is longer than {MAX_LABEL_LENGTH:,} bytes")
    _tidy_labels(_object(document, "labels"))
    _tidy_sections(_object(document, "sections"))
    if kept := _object(document, FROM_HISTORY):
        _check_from_history(kept, document)
    unread = _object(document, "unread")
    unread.update({name: orjson.dumps(why).decode() for name, why in unread.items() if not isinstance(why, str)})
    return document


def _load_leniently(data: bytes) -> Any:
    """The slow reader, for byte order marks, UTF-16, bad UTF-8, lone surrogates, NaN and huge numbers."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.strip():
        raise SnapshotError("empty; expected a JSON object")
    try:
        return json.loads(text, parse_constant=str, parse_int=_integer, parse_float=_finite)
    except RecursionError:
        raise SnapshotError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
            raise SnapshotError("the JSON is cut short") from error
        raise SnapshotError(f"not JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}") from error


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and abs(int(digits)) <= _LARGEST_INTEGER else digits


def _finite(digits: str) -> float | str:
    return float(digits) if abs(float(digits)) != float("inf") else digits


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        # The children of a whole level in one call: ten times quicker than a walk in Python.
        if not (level := gc.get_referents(*level)):
            return
    raise SnapshotError(_TOO_DEEP)


def _made_safe(value: Any) -> Any:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value).replace("\0", "\u2400")
    if isinstance(value, dict):
        return {_made_safe(key): _made_safe(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_made_safe(child) for child in value]
    return value


def _described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return orjson.dumps(value).decode()[:40]


def _check_format(version: Any) -> None:
    if version is None:
        raise SnapshotError('no format; every snapshot needs "format": 1')
    if type(version) is int and version > FORMAT:
        raise SnapshotError(f"format {version} is later than this fleetdiff reads ({FORMAT}); upgrade fleetdiff")
    if version != FORMAT or version is True:
        raise SnapshotError(f"format is {_described(version)}; it must be the number {FORMAT}")


def _object(document: Snapshot, name: str) -> dict[str, Any]:
    value = document.get(name)
    if value is None:
        document.pop(name, None)
        return {}
    if not isinstance(value, dict):
        raise SnapshotError(f"{name} must be an object, not {_described(value)}")
    return value


def _check_text(value: Any, name: str, longest: int) -> None:
    if value is not None and not isinstance(value, str):
        raise SnapshotError(f"{name} must be a string, not {_described(value)}")
    if value and len(value) > longest:
        raise SnapshotError(f"{name} is longer than {longest:,} characters")


def _check_time(value: Any, name: str) -> None:
    try:
        parse_node_time(value if isinstance(value, str) else f"<{_described(value)}>")
    except InputError:
        raise SnapshotError(f"{name} is {_described(value)}, not a time such as 2026-03-02T09:15:00Z") from None


def _check_addresses(addresses: Any) -> None:
    if addresses is None:
        return
    if not isinstance(addresses, list) or len(addresses) > MAX_ADDRESSES:
        raise SnapshotError(f"node.addresses must be a list of at most {MAX_ADDRESSES:,} addresses")
    for address in addresses:
        _check_text(False if address is None else address, "each of node.addresses", MAX_NAME_LENGTH)


def _check_from_history(kept: dict[str, Any], document: Snapshot) -> None:
    """It may hold no more than the sections of a whole snapshot could have given."""
    try:
        measures, notes = _object(kept, "measures"), _object(kept, "notes")
        _object(kept, "summaries")
        for name, entries, most in (("measures", measures, MAX_MEASURES), ("notes", notes, MAX_NOTES)):
            if len(entries) > most:
                raise SnapshotError(f"{name} has more than {most} entries")
            if max(map(len, entries), default=0) > MAX_KEY_LENGTH:
                raise SnapshotError(f"{name} has a key longer than {MAX_KEY_LENGTH} characters")
        for key, value in measures.items():
            if type(value) not in (int, float):
                raise SnapshotError(f"measures has {_described(value)} for {key[:60]!r}; it must be a number")
        for key, value in notes.items():
            _check_text(False if value is None else value, f"notes' {key[:60]!r}", MAX_NOTE_LENGTH)
        if kept.get("measured_at") is not None:
            _check_time(kept["measured_at"], "measured_at")
            if parse_node_time(kept["measured_at"]) > parse_node_time(document["collected_at"]):
                raise SnapshotError("measured_at is later than collected_at")
        if not isinstance(kept.get("left"), bool | None):
            raise SnapshotError(f"left must be true or false, not {_described(kept['left'])}")
        if kept.get("left") and (document.get("source") or COLLECTOR) != COLLECTOR:
            raise SnapshotError("left is only for a collector's snapshots")
    except SnapshotError as error:
        raise SnapshotError(f"{FROM_HISTORY}.{error}") from None


def _tidy_labels(labels: dict[str, Any]) -> None:
    if len(labels) > MAX_LABELS:
        raise SnapshotError(f"more than {MAX_LABELS} labels")
    for name, value in list(labels.items()):
        _check_text(name, "a label's name", MAX_NAME_LENGTH)
        if value is None:
            del labels[name]
        elif isinstance(value, int | float):
            labels[name] = orjson.dumps(value).decode()
        else:
            _check_text(value, f"the label {name[:40]!r}", MAX_LABEL_LENGTH)
            # Labels decide who is compared, so two that look the same must be the same.
            labels[name] = unicodedata.normalize("NFC", value.strip())


def _tidy_sections(sections: dict[str, Any]) -> None:
    if len(sections) > MAX_SECTIONS:
        raise SnapshotError(f"more than {MAX_SECTIONS} sections")
    for name, section in list(sections.items()):
        _check_text(name, "a section's name", MAX_NAME_LENGTH)
        if section is None:
            del sections[name]
        elif name in STANDARD_SECTIONS and not isinstance(section, dict):
            raise SnapshotError(f"sections.{name} must be an object, not {_described(section)}")
