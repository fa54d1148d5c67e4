"""Units and files that are named for their node. They were made for that one, so its neighbours need not have any."""

from collections import Counter
from collections.abc import Iterable
from math import comb
from statistics import fmean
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
_NODES_TO_SPEAK_FOR_A_POOL = 9
_NO_CHANCE = 0.01


class OwnEntries(NamedTuple):
    """By the key of each one's presence."""

    scattered: dict[str, dict[str, list[Batch]]]  # its holders, in each pool where only they are compared
    lone: set[str]  # on one node, of too few to show whether others would have it


class _Share(NamedTuple):
    """Nodes, by group."""

    having: Counter[str]
    sizes: Counter[str]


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
            shares = {pool: _Share(_by_group(own), _by_group(pools[pool])) for pool, own in holders.items()}
            found.scattered[key.text] = {pool: holders[pool] for pool in _where_scattered(shares)}
    return found


def _where_scattered(pools: dict[str, _Share]) -> list[str]:
    """If it is due in the pools at large, only a pool of some size in which few have it is an exception."""
    scattered = [pool for pool, share in pools.items() if _is_scattered(share, len(pools))]
    if not scattered or not _is_due_at_large(pools.values()):
        return scattered
    counts = ((pool, pools[pool].having.total(), pools[pool].sizes.total()) for pool in scattered)
    return [pool for pool, having, size in counts if size >= _NODES_TO_SPEAK_FOR_A_POOL and 2 * having < size]


def _is_due_at_large(pools: Iterable[_Share]) -> bool:
    compared = [each for each in pools if len(each.sizes) > 1]
    if len(compared) < 2:
        return False
    # These pools were picked for having a holder, so the first one proves nothing.
    if fmean((having.total() - 1) / (sizes.total() - 1) for having, sizes in compared) >= _MOST:
        return True
    having, sizes = (sum(counts, Counter[str]()) for counts in zip(*compared, strict=True))
    return _chance_of_full_groups(_Share(having, sizes)) < _NO_CHANCE / len(compared)


def _chance_of_full_groups(share: _Share) -> float:
    """That so many of the holders would fall in the groups that they nearly fill, if they fell anywhere."""
    having, sizes = share
    full = [group for group, count in having.items() if count >= _NEARLY_ALL * sizes[group]]
    inside, room = (sum(counts[group] for group in full) for counts in share)
    ways = comb(room, inside) * comb(sizes.total() - room, having.total() - inside)
    return ways / comb(sizes.total(), having.total())


def _is_scattered(share: _Share, pools: int) -> bool:
    """Not where most nodes have it, or whole groups do and the rest have few or none."""
    having, sizes = share
    fills_its_groups = all(count >= _NEARLY_ALL * sizes[group] for group, count in having.items())
    by_group = fills_its_groups and having.total() >= _NODES_TO_SHOW_A_GROUP_HAS_IT
    if by_group or having.total() >= _MOST * sizes.total():
        return False
    return _chance_of_full_groups(share) >= _NO_CHANCE / pools


def _by_group(batches: Iterable[Batch]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in batches:
        counts[batch.cohort.group] += len(batch.nodes)
    return counts
