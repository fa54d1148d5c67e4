"""Splits a snapshot under the budget. A section that exceeds it is left out, and listed as unread."""

from collections.abc import Callable
from functools import partial

import orjson

from fleetdiff.budget.allowance import Allowance, times_for
from fleetdiff.budget.limits import OverBudget, Result
from fleetdiff.model.finding import short_hash
from fleetdiff.model.node import OVER_BUDGET
from fleetdiff.model.snapshot import Snapshot, SnapshotError


def split_within(allowance: Allowance, split: Callable[[Snapshot], Result], snapshot: Snapshot) -> Result:
    """The snapshot must have passed `validate`."""
    name = partial(short_hash, snapshot["node"]["id"], str(snapshot["collected_at"]))
    try:
        return allowance.attempt(name(), partial(split, snapshot))
    except OverBudget:
        pass
    sections, reasons = snapshot.get("sections", {}), {}
    for section, raw in sections.items():
        try:
            alone = {**snapshot, "sections": {section: raw}}
            allowance.attempt(name(section), partial(split, alone), times_for(len(orjson.dumps(raw))))
        except OverBudget as used:
            reasons[section] = f"{OVER_BUDGET}taking it in took more than {used}"
    kept = {section: raw for section, raw in sections.items() if section not in reasons}
    rest = {**snapshot, "sections": kept, "unread": snapshot.get("unread", {}) | reasons}
    try:
        return allowance.attempt(name(*kept), partial(split, rest), len(kept) + times_for(len(orjson.dumps(kept))))
    except OverBudget as used:
        raise SnapshotError(f"taking this snapshot in took more than {used}") from None
