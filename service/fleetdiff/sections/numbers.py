"""Numbers in sections. Limits that follow the size of memory differ a little, so templates hold them rounded."""

import math
import re
from functools import lru_cache
from typing import Any

from fleetdiff.sections.knowledge import known

ABOUT = "~"  # begins a rounded value; the node's residue has the exact one


SIZED_SYSCTL, SIZED_PROPERTY = known("follows_memory", "sysctls"), known("follows_memory", "unit_properties")
FROM_MEMORY = re.compile(
    rf"sysctl\.({SIZED_SYSCTL.pattern})|units\..*\.({SIZED_PROPERTY.pattern})"
    rf"|{known('follows_memory', 'keys').pattern}",
    re.DOTALL,
)
_WITH_A_UNIT = re.compile(r"~?([-+]?\d{1,30}(?:\.\d+)?(?:[eE][-+]?\d+)?)\D{0,12}")
_WHOLE_NUMBERS = re.compile(r"[0-9]{1,15}(\s+[0-9]{1,15}){0,5}")
_SMALLEST_ROUNDED = 2000
_SMALLEST_ROUND = 100  # among smaller numbers, too many are round by chance


@lru_cache(maxsize=4096)
def rounded(value: str) -> str:
    """To within a quarter of a percent. A number that a person would choose is left as it is."""
    if not _WHOLE_NUMBERS.fullmatch(value):
        return value
    numbers = [int(word) for word in value.split()]
    if all(number < _SMALLEST_ROUNDED or number % 1000 == 0 or _is_binary(number) for number in numbers):
        return value
    return ABOUT + " ".join(str(_about(number)) for number in numbers)


def is_round(number: float) -> bool:
    """As a person would choose it: 128, 1450, 65535."""
    whole = int(number)
    return (
        whole == number
        and whole >= _SMALLEST_ROUND
        and (whole % 50 == 0 or whole.bit_count() == 1 or _is_binary(whole))
    )


def _is_binary(number: int) -> bool:
    """Such as 65536, 67584 or 65535."""
    return (number % 1024 == 0 and number.bit_count() <= 3) or (number + 1).bit_count() == 1


def _about(number: int) -> int:
    unit: int = 10 ** max(0, len(str(number)) - 4)
    step = unit * (5 if number < 2000 * unit else 10 if number < 4000 * unit else 20)
    return (number + step // 2) // step * step


_LARGEST = 1e18


def measure_in(value: str) -> float | None:
    """The number of `21.5`, `21.5 °C` or `40 MB/s`."""
    return as_number(match[1]) if (match := _WITH_A_UNIT.fullmatch(value)) else None


def as_number(value: Any) -> float | None:
    """A finite number, however it was written."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        result = float(value)
    except ValueError:
        return None
    return max(-_LARGEST, min(result, _LARGEST)) if math.isfinite(result) else None


_NUMBERS = re.compile(
    r"-?\d{1,30}(?:\.\d+)?(?:e[-+]?\d{1,2})? ?[a-z%]{0,3}(?:,?\s+-?\d{1,30}(?:\.\d+)?)*", re.IGNORECASE
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


@lru_cache(maxsize=8192)
def numbers_in(value: str) -> tuple[float, ...] | None:
    """The numbers of a value that holds nothing else, but perhaps a unit."""
    if len(value) > 200 or not _NUMBERS.fullmatch(value.removeprefix(ABOUT)):
        return None
    return tuple(map(float, _NUMBER.findall(value)))
