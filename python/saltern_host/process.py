"""Keeps this process's environment and umask the same as the run's."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager
from typing import Any, Iterator

_agreed = dict(os.environ)
_lock = threading.Lock()


def set_variables(variables: dict[Any, bytes | None]) -> None:
    with _lock:
        # Removals go first: on Windows, `Path` may be making way for `PATH`.
        for raw_name, value in sorted(variables.items(), key=lambda entry: entry[1] is not None):
            name = os.fsdecode(raw_name).upper() if os.name == "nt" else os.fsdecode(raw_name)
            if value is None:
                os.environ.pop(name, None)
                _agreed.pop(name, None)
            else:
                os.environ[name] = _agreed[name] = os.fsdecode(value)


def changed_variables() -> dict[str, str | None]:
    """What modules have done to `os.environ` since the last look."""
    global _agreed
    with _lock:
        before, _agreed = _agreed, dict(os.environ)
        return {name: _agreed.get(name) for name, _ in before.items() ^ _agreed.items()}


@contextmanager
def umask(mask: int | None) -> Iterator[None]:
    before = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if before is not None:
            os.umask(before)


def user() -> str:
    if sys.platform == "win32":
        return os.environ.get("USERNAME", "")
    else:
        import pwd

        try:
            return pwd.getpwuid(os.geteuid()).pw_name
        except KeyError:
            return str(os.geteuid())
