"""What the collector remembers between snapshots: in memory, and on disk where it has a state directory."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any


class State:
    """Each value is kept with a `scope` (a node, a boot, a file's identity) and is forgotten when that changes.

    That is why a state directory that was baked into an image tells a clone nothing.
    """

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self._kept: dict[str, Any] = {}

    def get(self, name: str, scope: str) -> Any:
        if name not in self._kept and self._directory:
            with suppress(OSError, ValueError):
                self._kept[name] = json.loads((self._directory / f"{name}.json").read_bytes())
        kept = self._kept.get(name)
        return kept.get("value") if isinstance(kept, dict) and kept.get("scope") == scope else None

    def put(self, name: str, scope: str, value: Any) -> None:
        if self.get(name, scope) == value:
            return
        self._kept[name] = {"scope": scope, "value": value}
        if self._directory is None:
            return
        draft = self._directory / f"{name}.draft"
        # A full or read-only disk must not cost a snapshot.
        with suppress(OSError):
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "w") as file:
                file.write(json.dumps(self._kept[name]))
            draft.replace(self._directory / f"{name}.json")
