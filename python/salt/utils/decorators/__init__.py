from __future__ import annotations

import functools
import sys
from typing import Any, Callable


def memoize(func: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[str, Any] = {}

    @functools.wraps(func)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in known:
            known[key] = func(*args, **kwargs)
        return known[key]

    return remembering


def depends(*dependencies: bool | str, fallback_function: Callable[..., Any] | None = None) -> Any:
    """Withholds a function unless each dependency is true, or a name that its module has imported."""
    names = sys._getframe(1).f_globals
    is_met = all(it if isinstance(it, bool) else it in names for it in dependencies)
    return lambda function: function if is_met else fallback_function
