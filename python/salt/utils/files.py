from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from typing import IO, Any, Iterator

from saltern_host.process import umask as set_umask

__all__ = [
    "flopen",
    "fopen",
    "fpopen",
    "get_umask",
    "is_binary",
    "is_empty",
    "is_text",
    "mkstemp",
    "normalize_mode",
    "remove",
    "rm_rf",
    "safe_filename_leaf",
    "safe_rm",
    "set_umask",
    "st_mode_to_octal",
]


def fopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    """As `open`, but text is UTF-8 and its line ends are left alone."""
    if "b" not in mode:
        kwargs = {"encoding": "utf-8", "newline": "", **kwargs}
    return open(file, mode, *args, **kwargs)


@contextmanager
def flopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[IO[Any]]:
    # A file opened for writing is emptied only once the lock is held.
    def without_truncating(path: str, flags: int) -> int:
        return os.open(path, flags & ~os.O_TRUNC, 0o666)

    with fopen(file, mode, *args, opener=without_truncating, **kwargs) as stream:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(stream, fcntl.LOCK_EX if set(mode) & set("wax+") else fcntl.LOCK_SH)
        if "w" in mode:
            stream.truncate()
        yield stream


@contextmanager
def fpopen(
    file: Any, flags: str = "r", uid: int = -1, gid: int = -1, mode: int | None = None, **kwargs: Any
) -> Iterator[IO[Any]]:
    with fopen(file, flags, **kwargs) as stream:
        if sys.platform != "win32" and (uid, gid) != (-1, -1):
            os.chown(file, uid, gid)
        if mode is not None:
            os.chmod(file, mode)
        yield stream


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        os.remove(path)
    else:
        shutil.rmtree(path)


def is_empty(filename: str) -> bool:
    return os.path.exists(filename) and os.path.getsize(filename) == 0


def is_binary(path: str) -> bool:
    from .stringutils import is_binary

    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        return is_binary(stream.read(2048))


def is_text(path: str) -> bool:
    return os.path.isfile(path) and not is_binary(path)


def get_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def normalize_mode(mode: object) -> str | None:
    return None if mode is None else str(mode).strip("'\"").replace("0o", "").lstrip("0").zfill(4)


def st_mode_to_octal(mode: int) -> str:
    return f"{mode & 0o7777:04o}"


def safe_filename_leaf(file_basename: str) -> str:
    return re.sub(r'[\\/:*?"<>|]', lambda it: f"%{ord(it[0]):02X}", file_basename)
