"""A process of the service's own that does one call at a time. It starts when it is first needed, and after it dies."""

import logging
import mmap
import os
import pickle
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedRWPair
from typing import Any, NamedTuple

from fleetdiff.budget.last_resort import OWN_DOING, SLATE_BYTES, name_on
from fleetdiff.model.errors import Unavailable
from fleetdiff.service.keeper import Keeper

_MOST_DEATHS = 5  # in one call

log = logging.getLogger("fleetdiff.worker")


class Call(NamedTuple):
    function: Callable[..., Any]  # It gets the worker's context first.
    arguments: tuple[Any, ...]
    options: dict[str, Any]


class Worker:
    """`work` reads the names of fatal work from its line. Then it answers each call with a result and an error."""

    def __init__(self, work: Callable[[mmap.mmap, socket.socket], None]) -> None:
        self._slate = mmap.mmap(-1, SLATE_BYTES)
        self._keeper = Keeper(partial(work, self._slate))
        self._turn = threading.Lock()
        self._line: BufferedRWPair | None = None
        self._fatal: set[str] = set()
        self._is_closed = False

    def run(self, call: Call) -> Any:
        """If the process dies, another begins the call again: it must be safe to repeat."""
        request = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        with self._turn:
            result, error = self._answer(request)
        if error:
            raise error
        return result

    def close(self) -> None:
        self._is_closed = True
        self._keeper.close()

    def _answer(self, request: bytes) -> Any:
        for _ in range(_MOST_DEATHS):
            try:
                line = self._line or self._start()
                line.write(request)
                line.flush()
                return pickle.load(line)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._bury()
            except BaseException:
                self._bury()  # The rest of its answer would be taken for the next.
                raise
        raise Unavailable("the worker process keeps dying; the service's log says how")

    def _start(self) -> BufferedRWPair:
        self._slate[:] = bytes(SLATE_BYTES)
        with self._keeper.start() as connection:
            line = self._line = connection.makefile("rwb")
        pickle.dump(self._fatal, line)
        return line

    def _bury(self) -> None:
        line, self._line = self._line, None
        try:
            cause = self._keeper.end() if line else None
        except OSError:
            cause = None
        if line:
            with suppress(OSError):
                line.close()
        if cause is None:
            if not self._is_closed:
                log.error("no worker process can be started any more, so the service stops")
                self._is_closed = True
                os.kill(os.getpid(), signal.SIGTERM)
            raise Unavailable("the service is stopping")
        if cause in OWN_DOING and (name := name_on(self._slate)):
            self._fatal.add(name)
        log.error("the worker process ended by signal %d; starting another", cause, extra={"signal": cause})
