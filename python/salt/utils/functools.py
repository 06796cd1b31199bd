from __future__ import annotations

import functools
from typing import Any, Callable


def alias_function(fun: Callable[..., Any], name: str, doc: str | None = None) -> Callable[..., Any]:
    @functools.wraps(fun)
    def alias(*args: Any, **kwargs: Any) -> Any:
        return fun(*args, **kwargs)

    alias.__name__ = name
    alias.__doc__ = doc or f"This function is an alias of ``{fun.__name__}``.\n{fun.__doc__ or ''}"
    return alias
