from __future__ import annotations

import shlex
from typing import Any, Iterable

from salt.exceptions import SaltInvocationError


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: Iterable[str], raise_exc: bool = True) -> str:
    message = f"These keyword arguments are not valid: {', '.join(invalid_kwargs)}"
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def shlex_split(s: Any, **kwargs: Any) -> Any:
    return shlex.split(s, **kwargs) if isinstance(s, str) else s


def split_input(val: Any, mapper: Any = None) -> list[Any]:
    items = val if isinstance(val, list) else [part.strip() for part in str(val).split(",")]
    return list(map(mapper, items)) if mapper else list(items)
