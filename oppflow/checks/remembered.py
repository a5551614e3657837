"""Results that are kept as long as the object that they are about."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Like `functools.cache`, but the results are stored on the first argument.

    So all that was read for one op is freed with that op. Arguments are passed by position.
    """

    @wraps(function)
    def once(owner: Any, *arguments: Hashable) -> Any:
        results = owner.__dict__.setdefault(name, {})
        if arguments not in results:
            results[arguments] = function(owner, *arguments)
        return results[arguments]

    name = f"{function.__module__}.{function.__qualname__}"
    return cast(Function, once)
