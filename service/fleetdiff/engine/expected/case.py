"""What a rule is given, and what it gives back."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from fleetdiff.config.model import Config
from fleetdiff.engine.population import Batch, Population
from fleetdiff.model.keys import Key

T = TypeVar("T", bound=Hashable)
Classes = dict[Batch, str | None]  # batches with one class do not differ; None is absent

OWN = "⟦own⟧"  # begins the class of those who rightly have a value of their own


@dataclass(frozen=True, slots=True)
class Case:
    """One fact, among nodes that should agree on it."""

    key: Key
    population: Population
    config: Config


class Ruling(NamedTuple):
    reason: str
    classes: Classes


Rule = Callable[[Case, Classes], Ruling | None]


def distinct(classes: Classes) -> int:
    return len(set(classes.values()))


def sizes(classes: Classes) -> Counter[str | None]:
    """Nodes in each class."""
    counts: Counter[str | None] = Counter()
    for batch, value in classes.items():
        counts[value] = counts.get(value, 0) + len(batch.nodes)
    return counts


def sizes_within(classes: Classes, scope: Callable[[Batch], T]) -> dict[T, Counter[str | None]]:
    counts: dict[T, Counter[str | None]] = {}
    for batch, value in classes.items():
        name = scope(batch)
        own = counts.get(name) or counts.setdefault(name, Counter())
        own[value] = own.get(value, 0) + len(batch.nodes)
    return counts


def group_of(batch: Batch) -> str:
    return batch.cohort.group


def commonest(counts: Counter[str | None]) -> str | None:
    return max(counts, key=lambda value: (counts[value], value is not None, value or ""))


def mapped(classes: Classes, change: Callable[[str], str]) -> Classes:
    changed = {value: None if value is None else change(value) for value in set(classes.values())}
    return {batch: changed[value] for batch, value in classes.items()}
