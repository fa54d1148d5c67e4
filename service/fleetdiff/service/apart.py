"""Marks the work that `fleetdiff serve` does in its worker process, where a budget can stop it."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

from fleetdiff.service.context import Context
from fleetdiff.service.worker import Call

Given = ParamSpec("Given")
Result = TypeVar("Result")


def apart(function: Callable[Concatenate[Context, Given], Result]) -> Callable[Concatenate[Context, Given], Result]:
    """Its arguments and its result are copied between the processes. A context without a worker does it itself."""

    @wraps(function)
    def there(context: Context, /, *arguments: Given.args, **options: Given.kwargs) -> Result:
        if context.worker is None:
            return function(context, *arguments, **options)
        return cast(Result, context.worker.run(Call(there, arguments, options)))

    return there
