"""Work that walks every node is done once for each evaluation, and is forgotten with it."""

import weakref
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

MOST_RESULTS = 128

_results: dict[int, dict[Hashable, Any]] = {}


def recall(owner: object, key: Hashable, work: Callable[[], Result]) -> Result:
    """Keeps the result of the work while the owner lives. The owner need not be hashable."""
    if (own := _results.get(id(owner))) is None:
        own = _results[id(owner)] = {}
        weakref.finalize(owner, _results.pop, id(owner), None)
    try:
        result: Result = own[key]
    except KeyError:
        result = work()
        if len(own) >= MOST_RESULTS:
            own.clear()
        own[key] = result
    return result


def remembered(
    function: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """`recall` for a function whose first argument is the owner."""

    @wraps(function)
    def remembering(owner: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return recall(owner, (function, args, tuple(kwargs.items())), lambda: function(owner, *args, **kwargs))

    return remembering
