"""The last step before a snapshot leaves the node: redaction first, then the caps, so that no secret is cut in half."""

from __future__ import annotations

import json
from typing import Any

from .redact import Redactor

MAX_TEXT_CHARACTERS = 64 << 10
MAX_SNAPSHOT_BYTES = 4 << 20
MAX_SNAPSHOT_VALUES = 190_000
MAX_REASON_CHARACTERS = 300


def prepare(snapshot: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    for entry in snapshot["sections"].get("files", {}).values():
        if "secret" in entry:
            # With the plain hash, a reader could try passwords until one fits.
            entry["sha256"] = redactor.mark(entry.pop("secret"))
    snapshot = redactor.snapshot(snapshot)
    for entry in snapshot["sections"].get("files", {}).values():
        if len(entry.get("text", "")) > MAX_TEXT_CHARACTERS and "sha256" in entry:
            del entry["text"]
    _fit(snapshot)
    unread = snapshot["unread"].items()
    snapshot["unread"] = {name: " ".join(reason.split())[:MAX_REASON_CHARACTERS] for name, reason in unread}
    return snapshot


def _fit(snapshot: dict[str, Any]) -> None:
    """Gives up the largest sections, by name and with a reason, until the rest fits."""
    encoded = {name: json.dumps(section) for name, section in snapshot["sections"].items()}
    for measure, limit, unit in ((len, MAX_SNAPSHOT_BYTES, "bytes"), (_values, MAX_SNAPSHOT_VALUES, "values")):
        sizes = {name: measure(encoded[name]) for name in snapshot["sections"]}
        while sum(sizes.values()) > limit:
            largest = max(sizes, key=sizes.__getitem__)
            del snapshot["sections"][largest]
            snapshot["unread"][largest] = f"too large: {sizes.pop(largest)} {unit}, and a snapshot holds {limit}"


def _values(encoded: str) -> int:
    """An upper bound, which is enough to stay within what the service accepts."""
    return encoded.count(",") + 1
