"""What one piece of work on nodes' text may use, as [budget] in fleetdiff.toml says."""

from collections.abc import Callable
from functools import partial

from fleetdiff.budget.limits import Result, within_megabytes, within_seconds
from fleetdiff.config.tables import Budget

_BYTES_FOR_ONE_MORE = 1_000_000


class Allowance:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def attempt(self, name: str, work: Callable[[], Result], times: float = 1, *, haste: float = 1) -> Result:
        """With `times` the budget, or OverBudget. The same work has the same name. `haste` divides only the time."""
        seconds = self._budget.cpu_seconds * times / haste
        return within_megabytes(self._budget.memory_mb * times, partial(self.within_seconds, name, seconds, work))

    def within_seconds(self, name: str, seconds: float, work: Callable[[], Result]) -> Result:
        return within_seconds(seconds, work)


def times_for(text_bytes: int) -> float:
    """A text is not at fault for being long."""
    return 1 + text_bytes // _BYTES_FOR_ONE_MORE
