from __future__ import annotations

import shlex
from typing import Any, Iterable

from salt.exceptions import SaltInvocationError
from saltern_host import clients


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


def yamlify_arg(arg: Any) -> Any:
    return clients.arguments([f"it={arg}"], None)[1].get("it", arg) if isinstance(arg, str) else arg


def parse_input(args: Iterable[Any], condition: bool = True) -> Any:
    positional, keywords = clients.arguments(args, None, as_yaml=True)
    if not condition:
        return positional, keywords
    return [*positional, {**keywords, "__kwarg__": True}] if keywords else positional
