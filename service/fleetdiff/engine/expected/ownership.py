"""Opaque values that every node, or every group, has its own of. Using another's is a difference."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from fleetdiff.engine.expected.addresses import own_addresses
from fleetdiff.engine.expected.case import OWN, Case, Classes, Ruling, commonest, group_of, mapped, sizes, sizes_within
from fleetdiff.engine.expected.hardware import each_kind_has_one
from fleetdiff.engine.expected.placeholders import ACCOUNT, SUBNET
from fleetdiff.engine.expected.readings import look_chosen
from fleetdiff.engine.population import Batch
from fleetdiff.engine.shapes import ID, IPV4, name_of, names_a_version, names_an_id, outlines, words
from fleetdiff.model.keys import Key
from fleetdiff.sections.files import HASH
from fleetdiff.sections.image import Image
from fleetdiff.sections.knowledge import known
from fleetdiff.sections.numbers import numbers_in
from fleetdiff.sections.registry import home

_OWNERS: tuple[Callable[[Batch], str], ...] = (
    lambda batch: batch.cohort.names.cluster,
    lambda batch: batch.cohort.names.zone,
    group_of,
    lambda batch: batch.cohort.names.region,
    lambda batch: batch.cohort.names.account,
    lambda batch: batch.cohort.names.zone_id,
    lambda batch: (names := batch.cohort.names).side and f"{names.side} {names.cluster} {names.zone}",
)
_IN_SUBNET = re.compile(rf"{SUBNET}\+\d+")
_IPV6 = re.compile(r"(?<![\w:])[0-9a-f]{2,4}(?::[0-9a-f]{0,4}){2,7}(?![\w:])")
_NEVER_SHARED = known("own", "each_node", re.IGNORECASE)
_ONE_PER_CLUSTER = known("own", "each_cluster", re.IGNORECASE)
_NAMES_ITS_CLUSTER = known("own", "each_clusters_daemonsets", re.IGNORECASE)
_CHOSEN_BY_THE_PLATFORM = known("chosen_by_the_platform", "keys")
_TOKEN = re.compile(r"[^\s,;&?]{4,}")
_LONGEST_READ = 4000
_ENOUGH_OWNERS = 3
_STRAYS = 0.1


def is_chosen_by_the_platform(key: Key) -> bool:
    return _CHOSEN_BY_THE_PLATFORM.search(key.text) is not None


def chosen_by_the_platform(case: Case, classes: Classes) -> Ruling | None:
    return Ruling("platform", dict.fromkeys(classes, OWN)) if is_chosen_by_the_platform(case.key) else None


def each_nodes_own(case: Case, classes: Classes) -> Ruling | None:
    counts = sizes(classes)
    unique = {value for value, count in counts.items() if count == 1 and value is not None}
    if 2 * len(unique) < counts.total() or len(unique) < 2:
        return None
    if case.key.detail != HASH and any(names_a_version(case.key, value) for value in unique):
        return None
    groups, never_shared = sizes_within(classes, group_of).values(), _NEVER_SHARED.search(case.key.text)
    # Groups of one node cannot show that a value is each node's own rather than each group's.
    within_groups = sum(count for each in groups if (count := len(unique & each.keys())) > 1)
    shapes = _outlines(value for value in counts if value is not None)
    numbers = all(map(numbers_in, unique))
    opaque = names_an_id(case.key) or all(ID in shapes[value] for value in unique)
    if not never_shared and within_groups < (2 if opaque and case.key.detail != HASH else 4):
        return None
    if numbers and not (opaque or never_shared or each_kind_has_one(classes)) and look_chosen(case.key, counts):
        return None
    if not opaque:
        shapes = {value: re.sub(r"\d+", "#", shape) for value, shape in shapes.items()}
    if numbers or 2 * len({shapes[value] for value in unique}) > len(unique):
        shapes = dict.fromkeys(shapes, "")
    shapes = _with_shared_tokens(shapes)
    copied = {
        value
        for each in groups
        for value, count in each.items()
        if counts[value] > 1 and (never_shared or (count > 2 and 2 * count > each.total()))
    }
    reason = "measure" if numbers else "own_value"
    return Ruling(reason, mapped(classes, lambda value: value if value in copied else OWN + shapes[value]))


def each_groups_own(case: Case, classes: Classes) -> Ruling | None:
    values = {value for value in classes.values() if value is not None and not value.startswith(OWN)}
    if any(ACCOUNT in value for value in values) and not all(ACCOUNT in value for value in values):
        return None  # an account's number looks opaque, but we know whose it is
    regional = all(re.search(r"\bami-[0-9a-f]{8}", value) for value in values) and case.key.section != Image.name
    if len(values) < 2 or (not regional and any(names_a_version(case.key, value) for value in values)):
        return None
    if _follows_hardware(classes):
        return None  # such as the partition's id in each architecture's image
    shapes, least_owners = _shapes(case, classes, values)
    if len(set(shapes.values())) == len(values):
        return None
    rulings = (_owned(case, classes, shapes, owner, least_owners) for owner in (_OWNERS[3:4] if regional else _OWNERS))
    found = []
    for ruling in filter(None, rulings):
        if not _strays(ruling):
            return Ruling("own_value", ruling)
        found.append(ruling)
    if not found and _rotates(case, list(sizes_within(classes, group_of).values())):
        found = [mapped(classes, lambda value: OWN + shapes[value] if value in shapes else value)]
    return Ruling("own_value", min(found, key=_strays)) if found else None


def _shapes(case: Case, classes: Classes, values: set[str]) -> tuple[dict[str, str], int]:
    """Each value less its opaque parts, and how many owners it takes to believe that each has its own."""
    if _names_its_cluster(case.key) and len({"⟦cluster⟧" in value for value in values}) == 1:
        return dict.fromkeys(values, ID), 2
    shapes = _outlines(values)
    if len(set(shapes.values())) < len(values) and len(set(shapes.values())) <= 2:
        return shapes, 2
    locations = any("://" in value or value.startswith("/") for value in values)
    amounts = all(map(numbers_in, values)) and words(name_of(case.key))[-1:] != ["id"]
    if names_an_id(case.key) and not (locations or amounts):
        return _with_shared_tokens(dict.fromkeys(values, ID)), 2
    if len(set(shapes.values())) < len(values):
        return shapes, 2
    marks = own_addresses(case, classes)
    shapes = {value: IPV4.sub(lambda match: marks.get(match[0], match[0]), shape) for value, shape in shapes.items()}
    return {value: _IPV6.sub(ID, shape) for value, shape in shapes.items()}, _ENOUGH_OWNERS


def _names_its_cluster(key: Key) -> bool:
    return home(key).belongs_to_the_cluster and _NAMES_ITS_CLUSTER.search(key.text) is not None


def _with_shared_tokens(shapes: dict[str, str]) -> dict[str, str]:
    """An own token excuses only itself. Those that many of the values share are settings, and stay in the shape."""
    tokens = {value: set(_TOKEN.findall(value[:_LONGEST_READ])) for value in shapes}
    holders = Counter(token for found in tokens.values() for token in found)
    shared = {token for token, count in holders.items() if count > max(1, len(shapes) / 5) and not numbers_in(token)}
    return {value: " ".join([shape, *sorted(tokens[value] & shared)]) for value, shape in shapes.items()}


def _follows_hardware(classes: Classes) -> bool:
    """Each architecture or type has one value, and some group has several of them."""
    if all(len(counts) == 1 for counts in sizes_within(classes, group_of).values()):
        return False
    return each_kind_has_one(classes)


def _owned(
    case: Case, classes: Classes, shapes: dict[str, str], owner_of: Callable[[Batch], str], least_owners: int
) -> Classes | None:
    by_owner = sizes_within(classes, owner_of)
    usual = {owner: commonest(counts) for owner, counts in by_owner.items()}
    holders = Counter(value for value in usual.values() if value is not None)
    alone = {value for value, count in holders.items() if count == 1}
    if holders.total() < least_owners or not alone:
        return None
    if len(alone) < holders.total():
        # Some owners share a value. Is it the fleet's value, or one that was copied from a neighbour?
        inherently_own = owner_of is _OWNERS[0] and _ONE_PER_CLUSTER.search(case.key.text)
        if not inherently_own and (len(alone) < 2 or 2 * len(alone) < holders.total()):
            return None
    rotating = _rotates(case, list(by_owner.values()))

    def class_of(batch: Batch, value: str | None) -> str | None:
        own = value == usual[owner_of(batch)] and value in alone
        return OWN + shapes[value] if value in shapes and (own or (rotating and value not in holders)) else value

    return {batch: class_of(batch, value) for batch, value in classes.items()}


def _rotates(case: Case, owners: list[Counter[str | None]]) -> bool:
    """Tokens are replaced as time passes, so a group's nodes may hold several."""
    others = [counts.total() - max(counts.values()) for counts in owners]
    if "token" in words(name_of(case.key)) and max(others) > 1:
        return True
    several = sum(len(counts) > 2 for counts in owners)
    return 2 * several > len(owners) and sum(others) > _STRAYS * sum(counts.total() for counts in owners)


def _strays(classes: Classes) -> int:
    return sum(count for value, count in sizes(classes).items() if not (value or "").startswith(OWN))


def _outlines(values: Iterable[str]) -> dict[str, str]:
    return {value: _IN_SUBNET.sub(ID, outline) for value, outline in outlines(values).items()}
