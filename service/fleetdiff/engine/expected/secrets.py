"""Secrets' hashes compare only under one redaction key, and nodes hold several while that is being rotated.

So the nodes of each key are judged as a fleet of their own. Where those of a rarer key differ among themselves, their
classes are laid over those of the commonest key, to make one finding. Otherwise they say nothing of the secret.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import product

import orjson

from fleetdiff.engine.expected.case import Classes, Ruling, distinct
from fleetdiff.parsers.encodings import unwrapped
from fleetdiff_collector.redact.hashes import without_hashes

SECRET = re.compile(r"<redacted(?::\w+)?>")
REASON = "redaction_key"
_MOST_PAIRED = 50


def has_secret(value: str | None) -> bool:
    return value is not None and (SECRET.search(value) is not None or without_hashes(value) != value)


def around_secrets(value: str | None) -> str | None:
    """All of a value that means the same under any key."""
    return value and without_hashes(value)


def are_mixed(column: Classes) -> bool:
    return len({batch.cohort.redaction for batch in column}) > 1 and any(map(has_secret, set(column.values())))


def key_by_key(column: Classes, excuse: Callable[[Ruling], Ruling]) -> Ruling:
    """`excuse` unites the classes that may rightly differ."""
    counts: Counter[str] = Counter()
    for batch in column:
        counts[batch.cohort.redaction] += len(batch.nodes)
    commonest, *rarer = sorted(counts, key=lambda redaction: (-counts[redaction], redaction))
    seen = _comparable_with(commonest, column)
    reason, classes = excuse(Ruling(REASON, seen))
    for redaction in rarer:
        unseen = {batch for batch in column if batch.cohort.redaction == redaction and batch not in seen}
        if len({column[batch] for batch in unseen}) > 1:
            judged = excuse(Ruling(REASON, _comparable_with(redaction, column))).classes
            own = {batch: name for batch, name in judged.items() if batch in unseen}
            if distinct(own) > 1:
                classes = classes | _laid_over(own, classes, column)
    return Ruling(reason, classes)


def _comparable_with(redaction: str, column: Classes) -> Classes:
    """The batches with that key, and the others whose value differs from theirs whatever its secrets are."""
    values = {value for batch, value in column.items() if batch.cohort.redaction == redaction and value}
    outlines = {around_secrets(value) for value in values if has_secret(value)}
    hidden = set(map(_count_secrets, values))

    def comparable(value: str | None, own: str) -> bool:
        if value is None or not values:
            return True
        if not has_secret(value):
            return not outlines  # other rules may not have taken it for a secret
        if _count_secrets(value) not in hidden and _rules(own) != _rules(redaction):
            return False  # they may also hide more of one value, or less
        return bool(outlines) and around_secrets(value) not in outlines

    return {
        batch: value
        for batch, value in column.items()
        if batch.cohort.redaction == redaction or comparable(value, batch.cohort.redaction)
    }


def _count_secrets(value: str) -> int:
    return len(SECRET.findall(unwrapped(value) or value))


def _rules(redaction: str) -> object:
    return orjson.loads(redaction or "{}").get("rules")


@dataclass
class _Whereabouts:
    """What can be said of a class without reading its secrets."""

    outlines: set[str | None] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    machines: set[Hashable] = field(default_factory=set)
    nodes: int = 0

    def likeness(self, other: "_Whereabouts") -> tuple[int, ...]:
        reads_alike = not self.outlines.isdisjoint(other.outlines)
        return (
            reads_alike,
            len(self.groups & other.groups),
            len(self.machines & other.machines),
            self.nodes + other.nodes,
        )


def _whereabouts(classes: Classes, column: Classes) -> dict[str, _Whereabouts]:
    found: dict[str, _Whereabouts] = {}
    for batch, name in classes.items():
        if name is not None:
            each = found.setdefault(name, _Whereabouts())
            each.outlines.add(around_secrets(column[batch]))
            each.groups.add(batch.cohort.group)
            each.machines.add((batch.cohort.group, batch.cohort.hardware))
            each.nodes += len(batch.nodes)
    return {name: found[name] for name in sorted(found, key=lambda name: -found[name].nodes)[:_MOST_PAIRED]}


def _laid_over(own: Classes, classes: Classes, column: Classes) -> Classes:
    """Each class takes the name of the one that is found where it is. No two take the same: they do differ."""
    ours, theirs = _whereabouts(own, column), _whereabouts(classes, column)
    names: dict[str | None, str | None] = {name: name for name in ours if name in theirs}
    pairs = sorted(product(ours, theirs), key=lambda pair: ours[pair[0]].likeness(theirs[pair[1]]), reverse=True)
    for one, other in pairs:
        is_free = one not in names and other not in names.values()
        if is_free and (not names or not ours[one].groups.isdisjoint(theirs[other].groups)):
            names[one] = other
    return {batch: names.get(name, name) for batch, name in own.items()}
