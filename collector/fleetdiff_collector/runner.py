"""Runs probes one at a time, so that one that fails or hangs costs only its own section."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from .commands import GRACE_SECONDS
from .errors import Unreadable, describe
from .host import Host


class Outcome(NamedTuple):
    value: Any = None
    problem: str | None = None


class Runner:
    def __init__(self, root: str, seconds: float) -> None:
        self._root = root
        self._seconds = seconds
        self._threads: dict[str, threading.Thread] = {}

    def run(self, name: str, probe: Callable[[Host], Any]) -> Outcome:
        # A read of a dead mount cannot be interrupted. It is left behind, and never joined by a second one.
        if name in self._threads and self._threads[name].is_alive():
            return Outcome(problem="still stuck since an earlier snapshot")
        outcomes: list[Outcome] = []

        def work() -> None:
            try:
                outcomes.append(Outcome(probe(Host(self._root, self._seconds))))
            except Exception as error:
                outcomes.append(Outcome(error.partial if isinstance(error, Unreadable) else None, describe(error)))

        thread = self._threads[name] = threading.Thread(target=work, name=f"probe {name}", daemon=True)
        thread.start()
        thread.join(self._seconds + 2 * GRACE_SECONDS)  # A probe that can stop by itself has the better message.
        return outcomes[0] if outcomes else Outcome(problem=f"timed out after {self._seconds:g} s")
