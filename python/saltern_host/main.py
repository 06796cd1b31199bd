"""Sets the process up, and serves the worker until it hangs up."""

from __future__ import annotations

import atexit
import faulthandler
import io
import logging
import os
import sys
from functools import partialmethod
from typing import Any, BinaryIO

from . import link, modules, operations


class Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            link.send({"type": "log", "level": record.levelno, "text": self.format(record)})
        except link.Forked:
            print(self.format(record), file=sys.stderr)
        except Exception:
            self.handleError(record)


class Printer(io.RawIOBase):
    """Under `sys.stdout`. The descriptor itself leads to stderr, as only two pipes leave the process."""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, chunk: Any) -> int:
        call = link.lineage.call
        try:
            link.send({"type": "print", "call": call and call.id, "bytes": bytes(chunk)})
        except link.Forked:
            return os.write(1, chunk)
        return len(chunk)


def forward_logs(level: int) -> None:
    for name, number in (("garbage", 1), ("trace", 5), ("profile", 15)):
        logging.addLevelName(number, name.upper())
        setattr(logging, name.upper(), number)
        setattr(logging.Logger, name, partialmethod(logging.Logger.log, number))
    logging.root.addHandler(Forward())
    logging.root.setLevel(level)


def serve(incoming: BinaryIO, outgoing: BinaryIO, setup: dict[str, Any]) -> None:
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n"}
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(Printer()), line_buffering=True, **text)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(**text)
    faulthandler.enable(all_threads=False)
    forward_logs(setup["log_level"])
    modules.install()
    if setup["fallback"]:
        from . import fallback

        fallback.install()
    link.serve(incoming, outgoing, operations.perform)
    # The run is over, and a thread that a module left behind must not keep the process.
    atexit._run_exitfuncs()
    os._exit(0)
