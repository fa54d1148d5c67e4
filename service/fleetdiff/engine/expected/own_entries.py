"""Units and files that are named for their node. They were made for that one, so its neighbours need not have any."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from fleetdiff.engine.population import Batch
from fleetdiff.engine.table import SectionTable
from fleetdiff.model.marks import NODE_MARK
from fleetdiff.sections.files import Files
from fleetdiff.sections.registry import parse_key
from fleetdiff.sections.units import Units

_RARE = 0.04
_MOST = 0.75
_NEARLY_ALL = 0.9
_NODES_TO_SHOW_A_GROUP_HAS_IT = 3


class OwnEntries(NamedTuple):
    """By the key of each one's presence."""

    scattered: dict[str, dict[str, list[Batch]]]  # its holders, in each pool where only they are compared
    lone: set[str]  # on one node, of too few to show whether others would have it


def own_entries(table: SectionTable) -> OwnEntries:
    found, pools = OwnEntries({}, set()), table.pools
    for key in (parse_key(text) for text in table.changes if NODE_MARK in text):
        if not (key.is_presence and key.section in (Units.name, Files.name)):
            continue
        holders: dict[str, list[Batch]] = {}
        for batch in table.holders(key.text):
            holders.setdefault(batch.cohort.pool, []).append(batch)
        having, among = (sum(_by_group(batches[pool]).total() for pool in holders) for batches in (holders, pools))
        if having < _RARE * among:
            continue
        if having == 1:
            found.lone.add(key.text)
        else:
            found.scattered[key.text] = {pool: own for pool, own in holders.items() if _is_scattered(own, pools[pool])}
    return found


def _is_scattered(holders: list[Batch], pool: list[Batch]) -> bool:
    """Not where most nodes have it, or whole groups do and the rest do not."""
    having, sizes = _by_group(holders), _by_group(pool)
    fills_its_groups = all(count >= _NEARLY_ALL * sizes[group] for group, count in having.items())
    by_group = fills_its_groups and having.total() >= _NODES_TO_SHOW_A_GROUP_HAS_IT
    return not by_group and having.total() < _MOST * sizes.total()


def _by_group(batches: Iterable[Batch]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in batches:
        counts[batch.cohort.group] += len(batch.nodes)
    return counts
