"""Stops work that uses too much CPU time or memory. Waiting costs nothing, so a busy machine stops no work.

A signal does it, which Python's regular expressions heed too. Signals reach only a process's main thread.
"""

import gc
import math
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

_TICK_SECONDS = 0.05
_SECONDS_TO_UNWIND = 0.5


class OverBudget(BaseException):
    """No `Exception`, or a parser would take it for a flaw in its text and go on. It says what was used up."""


@dataclass(slots=True)
class _Limit:
    seconds: float
    ends_at: float  # by the thread's CPU time


_limit: _Limit | None = None  # the innermost


def within_seconds(seconds: float, work: Callable[[], Result]) -> Result:
    """What the work spends under a limit of its own does not count."""
    global _limit
    if threading.current_thread() is not threading.main_thread():
        raise RuntimeError("only the main thread can be stopped")
    outer, started = _limit, time.thread_time()
    if outer is None:
        _handle_ticks()
        signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)
    try:
        _limit = _Limit(seconds, started + seconds)
        return work()
    finally:
        _limit = None  # first, so that no tick ends this block
        if outer is None:
            signal.setitimer(signal.ITIMER_PROF, 0)
        else:
            outer.ends_at += time.thread_time() - started
        _limit = outer


def within_megabytes(megabytes: float, work: Callable[[], Result]) -> Result:
    """More than the process has now. Its other threads share the limit, and only Linux enforces it."""
    if sys.platform != "linux":
        return work()
    before = resource.getrlimit(resource.RLIMIT_AS)
    ceiling = math.inf if before[1] == resource.RLIM_INFINITY else before[1]
    # Looking for cycles costs what the whole process holds, which is not this work's doing.
    collecting = gc.isenabled()
    try:
        gc.disable()
        resource.setrlimit(resource.RLIMIT_AS, (int(min(_bytes_mapped() + megabytes * 1e6, ceiling)), before[1]))
        return work()
    except MemoryError:
        pass  # Its traceback holds on to the memory.
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
        if collecting:
            gc.enable()
    raise OverBudget(f"{megabytes:,.0f} MB of memory")


def _bytes_mapped() -> int:
    file = os.open("/proc/self/statm", os.O_RDONLY)
    try:
        return int(os.read(file, 100).split()[0]) * resource.getpagesize()
    finally:
        os.close(file)


@cache
def _handle_ticks() -> None:
    signal.signal(signal.SIGPROF, _tick)


def _tick(*_: object) -> None:
    if _limit and (now := time.thread_time()) > _limit.ends_at:
        _limit.ends_at = now + _SECONDS_TO_UNWIND
        raise OverBudget(f"{_limit.seconds:.3g} s of CPU time")
