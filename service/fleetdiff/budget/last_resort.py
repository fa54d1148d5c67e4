"""Some calls into C heed no signal. The kernel ends those with their worker, whose successor is told why."""

import mmap
import signal
from collections.abc import Callable, Collection

from fleetdiff.budget.allowance import Allowance
from fleetdiff.budget.limits import OverBudget, Result
from fleetdiff.config.tables import Budget

SLATE_BYTES = 64
# What work brings on itself: the timer below, and a library that cannot go on without more memory or stack.
OWN_DOING = frozenset((signal.SIGVTALRM, signal.SIGABRT, signal.SIGSEGV))


class FatalAllowance(Allowance):
    """`slate` outlives the process, and holds the name of the work in hand. `fatal` names what ended earlier ones."""

    def __init__(self, budget: Budget, slate: mmap.mmap, fatal: Collection[str]) -> None:
        super().__init__(budget)
        self._slate, self._fatal = slate, fatal

    def within_seconds(self, name: str, seconds: float, work: Callable[[], Result]) -> Result:
        if name in self._fatal:
            raise OverBudget("a worker process could survive")
        outer, self._slate[:] = self._slate[:], name.encode().ljust(SLATE_BYTES, b"\0")
        left, _ = signal.setitimer(signal.ITIMER_VIRTUAL, 2 * seconds + 1)
        try:
            return super().within_seconds(name, seconds, work)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, left)
            self._slate[:] = outer


def name_on(slate: mmap.mmap) -> str:
    return slate[:].rstrip(b"\0").decode()
