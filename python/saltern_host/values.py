"""Reduces what a module hands over to the plain data that can leave the process."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Mapping, MappingView, Sequence, Set
from contextlib import suppress
from typing import Any

MAX_DEPTH = 190
MAX_INTEGER = 2**127
# Types of these modules mean the same as their text.
TEXTUAL = {"datetime", "decimal", "ipaddress", "uuid"}


class Unsendable(Exception):
    def __init__(self, what: str) -> None:
        self.what = what
        self.keys: list[object] = []
        self.root = ""

    def __str__(self) -> str:
        steps = [f"[{key!r}]" for key in reversed(self.keys)]
        place = self.root + "".join(steps[:12]) + ("..." if steps[12:] else "")
        return f"cannot send {self.what} out of Python, at {place}"


def plain(value: object, name: str) -> Any:
    try:
        return _plain(value, 0)
    except Unsendable as error:
        error.root = name
        raise


def _plain(value: object, depth: int) -> Any:
    if value is None or type(value) in (str, bool, float, bytes):
        return value
    if isinstance(value, int):
        if not -MAX_INTEGER < value < MAX_INTEGER:
            raise Unsendable("an 'int' of more than 127 bits")
        return int(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, (Mapping, Sequence, Set, MappingView, deque)):
        if depth >= MAX_DEPTH:
            raise Unsendable(f"a '{type(value).__name__}' that holds itself or is nested too deeply")
        return _collection(value, depth + 1)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value).__module__ in TEXTUAL:
        return str(value)
    raise Unsendable(f"a value of type '{type(value).__name__}'")


def _collection(value: Any, depth: int) -> Any:
    key: object = None
    try:
        if isinstance(value, Mapping):
            entries = {}
            for key, item in value.items():
                entries[_hashable(_plain(key, depth))] = _plain(item, depth)
            return entries
        if isinstance(value, (set, frozenset)):
            # Otherwise the order would differ from run to run.
            with suppress(TypeError):
                value = sorted(value)
        items = []
        for key, item in enumerate(value):  # noqa: B007
            items.append(_plain(item, depth))
        return items
    except Unsendable as error:
        error.keys.append(key)
        raise


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key
