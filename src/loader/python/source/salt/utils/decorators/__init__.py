from __future__ import annotations

import functools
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
