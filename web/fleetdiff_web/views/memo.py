"""Work that walks every node is done once for each evaluation, and is forgotten with it."""

import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import wraps
from typing import Concatenate, Generic, ParamSpec, TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

MOST_RESULTS = 128


class Memo(Generic[Result]):
    """Keeps the results of one kind of work while their owner lives. The owner need not be hashable."""

    def __init__(self, most: int = MOST_RESULTS) -> None:
        self._most = most
        self._by_owner: dict[int, dict[Hashable, Result]] = {}

    def recall(self, owner: object, key: Hashable, work: Callable[[], Result]) -> Result:
        if (own := self._by_owner.get(id(owner))) is None:
            own = self._by_owner[id(owner)] = {}
            weakref.finalize(owner, self._by_owner.pop, id(owner), None)
        with suppress(KeyError):
            return own[key]
        if len(own) >= self._most:
            own.clear()
        result = own[key] = work()
        return result


def remembered(
    function: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """A memo for a function whose first argument is the owner."""
    memo = Memo[Result]()

    @wraps(function)
    def remembering(owner: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return memo.recall(owner, (args, tuple(kwargs.items())), lambda: function(owner, *args, **kwargs))

    return remembering
