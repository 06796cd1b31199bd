from __future__ import annotations

import codecs
import difflib
import fnmatch
import re
from contextlib import suppress
from typing import Any, Iterable


def to_bytes(s: object, encoding: str | None = None, errors: str = "strict") -> bytes:
    if isinstance(s, (bytes, bytearray)):
        return bytes(s)
    return to_str(s).encode(encoding or "utf-8", errors)


def to_str(s: object, encoding: str | None = None, errors: str = "strict") -> str:
    if isinstance(s, (bytes, bytearray)):
        return s.decode(encoding or "utf-8", errors)
    if not isinstance(s, str):
        raise TypeError(f"expected text or bytes, found {type(s).__name__}")
    return s


to_unicode = to_str


def to_num(text: Any) -> Any:
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return text


def to_none(text: Any) -> Any:
    return None if str(text).lower() == "none" else text


def to_bool(text: Any) -> Any:
    return {"true": True, "false": False}.get(str(text).strip().lower(), text)


def is_quoted(value: object) -> str:
    return value[0] if isinstance(value, str) and value[:1] in ("'", '"') and value[0] == value[-1] else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def is_binary(data: str | bytes) -> bool:
    try:
        # The sample may end in the middle of a character.
        return "\0" in (
            data if isinstance(data, str) else codecs.getincrementaldecoder("utf-8")().decode(data)
        )
    except UnicodeDecodeError:
        return True


def expr_match(line: str, expr: str) -> bool:
    with suppress(re.error):
        return fnmatch.fnmatch(line, expr) or re.fullmatch(expr, line) is not None
    return False


def check_whitelist_blacklist(value: str, whitelist: Any = None, blacklist: Any = None) -> bool:
    def is_in(patterns: Any) -> bool:
        return any(expr_match(value, it) for it in ([patterns] if isinstance(patterns, str) else patterns))

    return not is_in(blacklist or ()) and (not whitelist or is_in(whitelist))


def is_hex(value: Any) -> bool:
    try:
        int(value, 16)
    except (TypeError, ValueError):
        return False
    return True


def contains_whitespace(text: str) -> bool:
    return any(map(str.isspace, text))


def get_diff(a: Iterable[str | bytes], b: Iterable[str | bytes], *args: Any, **kwargs: Any) -> str:
    return "".join(difflib.unified_diff(list(map(to_str, a)), list(map(to_str, b)), *args, **kwargs))
