"""Numbers that may differ: limits derived from the size of memory, and measures."""

from collections import Counter
from collections.abc import Iterable

from fleetdiff.engine.expected.case import OWN, Case, Classes, Ruling, distinct, group_of, mapped, sizes, sizes_within
from fleetdiff.engine.expected.hardware import each_kind_has_one
from fleetdiff.engine.expected.readings import look_chosen
from fleetdiff.engine.shapes import names_a_version
from fleetdiff.model.globs import matches
from fleetdiff.sections.base import Custom
from fleetdiff.sections.numbers import ABOUT, FROM_MEMORY, measure_in, numbers_in, rounded
from fleetdiff.sections.registry import home
from fleetdiff.sections.sysctl import Sysctl

_ROUNDING = 0.004  # how much further apart two values may seem once both are rounded
ANY = "⟦any⟧"
_NODES_TO_SHOW_MANY_VALUES = 9
_LARGE = 10_000
_MOST_ALIKE = 0.8


def memory_sized(case: Case, classes: Classes) -> Ruling | None:
    """Machines of one type boot with slightly different amounts of memory."""
    known = FROM_MEMORY.fullmatch(case.key.text) is not None
    if not known and case.key.section != Sysctl.name:
        return None
    # Of a limit that we do not know, a round value was chosen by someone, not derived.
    values = {value for value in classes.values() if value and (known or rounded(value) != value)}
    numbers = {value: found for value in values if (found := numbers_in(value))}
    leaders: dict[str | None, str] = {}
    previous = None
    tolerance = case.config.thresholds.memory_tolerance + _ROUNDING * any(value.startswith(ABOUT) for value in numbers)
    for value in sorted(numbers, key=numbers.__getitem__):
        near = previous is not None and _near(numbers[previous], numbers[value], tolerance, known)
        leaders[value] = leaders[previous] if near else value
        previous = value
    return Ruling("memory_size", {batch: leaders.get(value, value) for batch, value in classes.items()})


def declared(case: Case, classes: Classes) -> Ruling | None:
    """The config says that it moves. That it is missing, or an error in place of a number, still differs."""
    if matches(case.key.text, case.config.measures):
        return Ruling("measure", mapped(classes, lambda value: value if measure_in(value) is None else ANY))
    return Ruling("moves", mapped(classes, lambda value: ANY)) if matches(case.key.text, case.config.moves) else None


def scatter(case: Case, classes: Classes) -> Ruling | None:
    """An error in place of a number still differs, and does not make each reading beside it a value of its own."""
    words: Classes = {batch: value for batch, value in classes.items() if value is not None and not numbers_in(value)}
    rest = {batch: value for batch, value in classes.items() if batch not in words}
    ruling = _scatter(case, rest) if distinct(rest) > distinct(words) else None
    return ruling and Ruling(ruling.reason, ruling.classes | words)


def _scatter(case: Case, classes: Classes) -> Ruling | None:
    """A group that holds still, well outside the range in which the others scatter, still differs."""
    numbers = {value: numbers_in(value) for value in sizes(classes) if value is not None}
    section = home(case.key)
    # Three values among many nodes are three settings.
    fewest = 3 if not section.is_written and sizes(classes).total() < _NODES_TO_SHOW_MANY_VALUES else 4
    if len(numbers) < fewest or names_a_version(case.key, ""):
        return None
    groups = [counts for counts in sizes_within(classes, group_of).values() if counts.total() > 1]
    most_alike = 1.0 if isinstance(section, Custom) else _MOST_ALIKE
    scattering = [counts for counts in groups if len(counts) > 1 and _top_share(counts) <= most_alike]
    if not scattering or 2 * len(scattering) <= len(groups):
        return None
    if look_chosen(case.key, sizes(classes)):
        return Ruling("hardware", dict.fromkeys(classes, OWN)) if each_kind_has_one(classes) else None
    seen = (found[0] for counts in scattering for value in counts if value and (found := numbers[value]))
    low, high = usual_range(seen)
    pinned = {
        value
        for counts in groups
        if len(counts) == 1 and counts.total() > 2
        for value in counts
        if value and (found := numbers[value]) and not low <= found[0] <= high
    }
    return Ruling("measure", {batch: value if value in pinned else OWN for batch, value in classes.items()})


def usual_range(readings: Iterable[float]) -> tuple[float, float]:
    """With a wide margin on both sides."""
    seen = list(readings)
    low, high = min(seen), max(seen)
    margin = max(high - low, abs(high) / 10)
    return low - margin, high + margin


def _near(one: tuple[float, ...], other: tuple[float, ...], tolerance: float, known: bool) -> bool:
    """For a limit that we do not know, only large, uneven numbers pass: 100 and 101 were chosen by someone."""
    return len(one) == len(other) and all(
        a == b
        or (abs(a - b) <= tolerance * max(abs(a), abs(b)) and (known or (min(a, b) >= _LARGE and a % 100 and b % 100)))
        for a, b in zip(one, other, strict=True)
    )


def _top_share(counts: Counter[str | None]) -> float:
    return max(counts.values()) / counts.total()
