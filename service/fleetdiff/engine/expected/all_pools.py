"""What a small pool cannot show and its whole environment can: that a value scatters, or is each node's own."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from math import comb, log
from statistics import fmean

from fleetdiff.engine.expected.case import OWN, Case, Classes, Ruling, distinct, group_of, mapped, sizes, sizes_within
from fleetdiff.engine.expected.numbers import declared, scatter, usual_range
from fleetdiff.engine.expected.ownership import each_nodes_own
from fleetdiff.engine.expected.placeholders import placeholders
from fleetdiff.engine.population import Batch
from fleetdiff.engine.shapes import ID, IPV4, names_an_id, without_ids
from fleetdiff.engine.table import SectionTable
from fleetdiff.sections.numbers import FROM_MEMORY, is_round, numbers_in
from fleetdiff.sections.registry import home

Scope = Callable[[Batch], Hashable]

_SELDOM = 0.3  # of three groups with one setting, a third of the pairs agree though one group is wrong
_MOST = 0.75
_RARE_ELSEWHERE = 0.1
_NO_CHANCE = 1e-4
_DIGITS = re.compile(r"(\d+)")


class AllPools:
    """One fact over all the pools. Nothing is worked out until a pool asks."""

    def __init__(self, case: Case, table: SectionTable) -> None:
        self._case, self._table = case, table

    @property
    def goes_by_node(self) -> bool:
        return self._ruling is not None

    def excuse(self, classes: Classes) -> Ruling | None:
        """Unites classes that one pool could not, if the value goes from node to node in the pools at large."""
        if self._ruling is None:
            return None
        united = {batch: self._ruling.classes.get(batch, value) for batch, value in classes.items()}
        return Ruling(self._ruling.reason, united) if distinct(united) < distinct(classes) else None

    def stuck(self, batches: list[Batch]) -> Classes | None:
        """One pool's classes, if some of its readings are those of a group that holds still across its pools."""
        if self._stuck_groups.isdisjoint(batches) or not self.goes_by_node:
            return None
        readers = (batch for batch in batches if batch in self._numbers)
        return {batch: self._numbers[batch] if batch in self._stuck_groups else OWN for batch in readers}

    @cached_property
    def _column(self) -> Classes:
        text = self._case.key.text
        if len(self._table.pools) == 1 or FROM_MEMORY.fullmatch(text):
            return {}
        return {batch: value for batch, value in self._table.column(text).items() if value}

    @cached_property
    def _numbers(self) -> Classes:
        return {batch: value for batch, value in self._column.items() if value and numbers_in(value)}

    @cached_property
    def _stuck_groups(self) -> set[Batch]:
        """A declared measure is left to its rules."""
        return set() if declared(self._case, {}) else _held_still(self._numbers, group_of)

    @cached_property
    def _ruling(self) -> Ruling | None:
        if not _goes_by_node(self._column):
            return None
        return self._readings() if 2 * len(self._numbers) > len(self._column) else self._tags()

    def _readings(self) -> Ruling | None:
        case, numbers = self._case, self._numbers
        ruling = each_nodes_own(case, numbers) or scatter(case, numbers)
        if ruling is None or ruling.reason != "measure" or (home(case.key).is_set and _are_round(numbers)):
            return None
        still = self._stuck_groups | _held_still(numbers, _pool_of) | _held_still(numbers, _pool_and_group)
        return Ruling("measure", {batch: value if batch in still else OWN for batch, value in numbers.items()})

    def _tags(self) -> Ruling | None:
        """Such as `AT-152147`. Ids and addresses have rules that need no more than one node in a group."""
        case = self._case
        known = sum(ID in without_ids(value) or bool(IPV4.search(value)) for value in self._column.values() if value)
        if names_an_id(case.key) or 2 * known > len(self._column):
            return None
        named = ruling.classes if (ruling := placeholders(case, self._column)) else self._column
        if (ruling := each_nodes_own(case, named)) is None:
            return None
        copied = {value for value in ruling.classes.values() if value and not value.startswith(OWN)}
        shapes = _without_own_digits(named)
        return Ruling("own_value", mapped(named, lambda value: value if value in copied else OWN + shapes[value]))


def _pool_of(batch: Batch) -> str:
    return batch.cohort.pool


def _pool_and_group(batch: Batch) -> Hashable:
    return batch.cohort.pool, batch.cohort.group


def _pool_and_hardware(batch: Batch) -> Hashable:
    return batch.cohort.pool, batch.cohort.hardware


def _goes_by_node(column: Classes) -> bool:
    """Two nodes of a pool seldom agree. Nor do most, where they share a group or a kind of machine as well."""

    def agreement(scope: Scope, if_unknown: float) -> float:
        parts = [counts for counts in sizes_within(column, scope).values() if counts.total() > 1]
        return fmean(_pairs(counts.values()) / comb(counts.total(), 2) for counts in parts) if parts else if_unknown

    closer = _pool_and_group, _pool_and_hardware
    return agreement(_pool_of, 1) < _SELDOM and all(agreement(scope, 0) <= 1 / 2 for scope in closer)


def _pairs(counts: Iterable[int]) -> int:
    return sum(comb(count, 2) for count in counts)


def _are_round(numbers: Classes) -> bool:
    """Two groups may disagree on a setting in every pool, so between two it takes less to look round."""
    is_a_pair = len(set(map(group_of, numbers))) == 2
    firsts = {found[0] for value in numbers.values() if value and (found := numbers_in(value))}
    return sum(is_round(number) or (is_a_pair and number % 5 == 0) for number in firsts) > _MOST * len(firsts)


def _held_still(numbers: Classes, scope: Scope) -> set[Batch]:
    """Those with the value of most nodes in their scope, if it is far from the other readings or beyond chance."""
    parts = sizes_within(numbers, scope)
    tops = {name: counts.most_common(1)[0] for name, counts in parts.items()}
    tops = {name: (value, held) for name, (value, held) in tops.items() if held > max(2, parts[name].total() / 2)}
    if not tops:
        return set()
    suspects = {batch for batch, value in numbers.items() if (top := tops.get(scope(batch))) and top[0] == value}
    others = sizes({batch: value for batch, value in numbers.items() if batch not in suspects})
    if len(others) < 2:
        return suspects
    low, high = usual_range(found[0] for value in others if value and (found := numbers_in(value)))
    two_agree = (_pairs(others.values()) + 1) / (comb(others.total(), 2) + 1)

    def is_still(value: str | None, held: int, among: int) -> bool:
        share = others[value] / others.total()
        surprise = (held - 1) * log(max(two_agree, share)) + log(len(parts) * comb(among, held))
        is_far = not low <= (numbers_in(value or "") or (low,))[0] <= high
        return is_far or (surprise < log(_NO_CHANCE) and (share <= _RARE_ELSEWHERE or scope is not group_of))

    still = {name for name, (value, held) in tops.items() if is_still(value, held, parts[name].total())}
    return {batch for batch in suspects if scope(batch) in still}


def _without_own_digits(column: Classes) -> dict[str, str]:
    """Only the numbers that go by node are left out of each value: a port beside a tag is still a setting."""
    pieces = {value: _DIGITS.split(value) for value in column.values() if value}
    [(usual_length, _)] = Counter(map(len, pieces.values())).most_common(1)
    for place in range(1, usual_length, 2):
        holders = {batch: pieces[value] for batch, value in column.items() if value and place < len(pieces[value])}
        if _goes_by_node({batch: own[place] for batch, own in holders.items()}):
            for own in holders.values():
                own[place] = "#"
    return {value: "".join(own) for value, own in pieces.items()}
