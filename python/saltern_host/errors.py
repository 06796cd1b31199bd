"""Exceptions to and from the worker's errors, which have a kind, a message and perhaps a place."""

from __future__ import annotations

import linecache
import logging
import sys
import traceback
from typing import Any

from .values import Unsendable

# The package that holds all custom code.
CUSTOM = "saltern_custom"

log = logging.getLogger(__name__)


class Unavailable(KeyError):
    """There is no such function. It is a `KeyError` because `__salt__` is a mapping."""

    def __str__(self) -> str:
        return str(self.args[0])


class Usage(TypeError):
    """The arguments do not fit the function."""


def rebuild(error: dict[str, Any]) -> Exception:
    from salt.exceptions import CommandExecutionError, SaltInvocationError

    classes = {"failed": CommandExecutionError, "usage": SaltInvocationError, "unavailable": Unavailable}
    exception: Exception = classes[error["kind"]](error["shown"])
    vars(exception)["saltern_error"] = error
    return exception


def describe(error: BaseException) -> dict[str, Any]:
    if "saltern_error" in vars(error):
        return dict(error.saltern_error)  # type: ignore[attr-defined]
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = "(its text can't be shown)"
    # By name, as the classes may be ours or those of an installed Salt, and need not be imported at all.
    ancestry = {base.__name__ for base in type(error).__mro__ if base.__module__ == "salt.exceptions"}
    if isinstance(error, Usage) or "SaltInvocationError" in ancestry:
        return {"kind": "usage", "message": text}
    if ancestry or isinstance(error, Unsendable):
        return {"kind": "failed", "message": text or type(error).__name__}
    if isinstance(error, Unavailable):
        return {"kind": "unavailable", "message": text, **_place(error)}
    log.debug("A Python function raised an exception", exc_info=error)
    if isinstance(error, ImportError) and _is_left_out_of_salt(error):
        text += " (saltern provides a part of Salt's library; 'salt_fallback: True' uses an installed Salt)"
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return {"kind": "failed", "message": message, **_place(error)}


def _is_left_out_of_salt(error: ImportError) -> bool:
    return (error.name or "").split(".")[0] == "salt" and not hasattr(sys.modules.get("salt"), "__file__")


def _place(error: BaseException) -> dict[str, Any]:
    """The innermost line of custom code, since a line of a library would tell the user less."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno and error.filename[0] != "<":
        return {"file": error.filename, "line": error.lineno, "text": (error.text or "").rstrip()}
    frames = list(traceback.walk_tb(error.__traceback__))
    custom = [it for it in frames if str(it[0].f_globals.get("__name__")).startswith(CUSTOM)]
    others = [it for it in frames if not it[0].f_code.co_filename.startswith("<")]
    if not (custom or others):
        return {}
    frame, line = (custom or others)[-1]
    file = frame.f_code.co_filename
    return {"file": file, "line": line, "text": linecache.getline(file, line).rstrip()}
