"""YAML as saltern reads and writes it, so that no module needs PyYAML for this."""

from __future__ import annotations

from collections import OrderedDict
from contextlib import suppress
from typing import IO, Any, Mapping

from salt.exceptions import SaltException
from saltern_host import link

from .stringutils import to_str


class YAMLError(Exception): ...


def safe_load(stream: Any) -> Any:
    try:
        return link.ask("load_yaml", text=to_str(stream.read() if hasattr(stream, "read") else stream))
    except SaltException as error:
        raise YAMLError(str(error)) from None


def _sorted(data: Any) -> Any:
    """An `OrderedDict` keeps its order, and so does a mapping whose keys can't be compared."""
    if isinstance(data, (list, tuple)):
        return list(map(_sorted, data))
    if not isinstance(data, Mapping):
        return data
    keys = list(data)
    if not isinstance(data, OrderedDict):
        with suppress(TypeError):
            keys = sorted(keys)
    return {key: _sorted(data[key]) for key in keys}


def safe_dump(
    data: Any,
    stream: IO[str] | None = None,
    default_flow_style: bool | None = None,
    allow_unicode: bool = True,
    sort_keys: bool = True,
    indent: int | None = None,
    width: int | None = None,
    explicit_start: bool = False,
    explicit_end: bool = False,
) -> str | None:
    style = {"flow": default_flow_style, "unicode": allow_unicode, "sort_keys": False}
    text: str = link.ask(
        "dump_yaml", data=_sorted(data) if sort_keys else data, indent=indent, width=width, **style
    )
    text = f"---\n{text}" if explicit_start else text
    if explicit_end and not text.endswith("\n...\n"):
        text += "...\n"
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
