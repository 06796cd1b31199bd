from __future__ import annotations

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from typing import IO, Any, Iterator

from .files import fopen, get_umask


@contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[IO[Any]]:
    """The file is replaced when the block ends well, and keeps its owner and mode."""
    if "w" not in mode:
        raise TypeError("a file can be replaced only in a mode with 'w'")
    descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(os.path.abspath(filename)))
    try:
        with fopen(descriptor, mode) as stream:
            yield stream
        if os.path.exists(filename):
            if sys.platform != "win32":
                old = os.stat(filename)
                os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(filename, draft)
        else:
            os.chmod(draft, 0o666 & ~get_umask())
        os.replace(draft, filename)
    except BaseException:
        os.remove(draft)
        raise
