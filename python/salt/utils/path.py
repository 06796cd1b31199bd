from __future__ import annotations

import os
import shutil
from os import readlink
from os import walk as os_walk
from os.path import islink
from typing import Iterable

from salt.exceptions import CommandNotFoundError

__all__ = ["check_or_die", "islink", "join", "os_walk", "readlink", "which", "which_bin"]

SYSTEM_FOLDERS = (
    [] if os.name == "nt" else ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"]
)


def which(exe: str | None = None) -> str | None:
    folders = [*filter(None, os.environ.get("PATH", "").split(os.pathsep)), *SYSTEM_FOLDERS]
    return shutil.which(exe, path=os.pathsep.join(folders)) if exe else None


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Unlike `os.path.join`, an absolute part does not discard those before it."""
    if not parts:
        return ""
    return os.path.normpath(
        os.path.join(parts[0], *(os.path.normpath(it).lstrip(os.sep) for it in parts[1:]))
    )


def check_or_die(command: str | None) -> None:
    if not which(command):
        raise CommandNotFoundError(f"'{command}' is not in the path")
