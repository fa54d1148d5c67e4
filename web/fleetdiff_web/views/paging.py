"""One page of a long list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")
Drawn = TypeVar("Drawn")

MOST_ITEMS = 100
MOST_BYTES = 170_000


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    start: int
    total: int

    @property
    def next(self) -> int | None:
        end = self.start + len(self.items)
        return end if end < self.total else None


def page_of(items: Sequence[Item], start: int, size: int = MOST_ITEMS) -> Page[Item]:
    start = start if start < len(items) else 0
    return Page(items[start : start + size], start, len(items))


def page_within(
    items: Sequence[Item],
    start: int,
    draw: Callable[[Item], Drawn],
    weigh: Callable[[Drawn], int],
    budget: int = MOST_BYTES,
) -> Page[Drawn]:
    """As many items as fit in a number of bytes, and at least one."""
    page = page_of(items, start, 2 * MOST_ITEMS)
    drawn: list[Drawn] = []
    for item in map(draw, page.items):
        budget -= weigh(item)
        if drawn and budget < 0:
            break
        drawn.append(item)
    return Page(drawn, page.start, page.total)
