"""What a process remembers of the evaluation that it saved last, to tell which environments have changed since."""

from datetime import datetime
from weakref import WeakValueDictionary

from fleetdiff.engine.evaluation import Evaluation
from fleetdiff.store.history.records import Stamp


class LastStep:
    def __init__(self, stamp: Stamp, evaluation: Evaluation, rules: object, whole_at: datetime) -> None:
        self.whole_at = whole_at  # when it last went over every environment
        self._stamp, self._rules, self._names = stamp, rules, set(evaluation.comparisons)
        # An environment that is not examined again has the very same comparison.
        self._comparisons = WeakValueDictionary(evaluation.comparisons)

    def is_the(self, latest: Stamp | None) -> bool:
        """It is not once another replica has saved one."""
        return latest is not None and (latest.at, latest.inputs) == (self._stamp.at, self._stamp.inputs)

    def changed_since(self, latest: Stamp | None, evaluation: Evaluation, rules: object) -> set[str] | None:
        """None where any may have."""
        if not self.is_the(latest) or rules != self._rules or self._names - evaluation.comparisons.keys():
            return None
        return {name for name, each in evaluation.comparisons.items() if self._comparisons.get(name) is not each}
