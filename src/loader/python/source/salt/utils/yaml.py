"""YAML as saltern reads and writes it, so that no module needs PyYAML for this."""

from __future__ import annotations

from typing import IO, Any

from salt.exceptions import SaltException
from saltern_host import link

from .stringutils import to_str


class YAMLError(Exception): ...


def safe_load(stream: Any) -> Any:
    try:
        return link.ask("load_yaml", text=to_str(stream.read() if hasattr(stream, "read") else stream))
    except SaltException as error:
        raise YAMLError(str(error)) from None


def safe_dump(
    data: Any,
    stream: IO[str] | None = None,
    default_flow_style: bool | None = None,
    allow_unicode: bool = True,
    sort_keys: bool = True,
    indent: int | None = None,
    width: int | None = None,
    explicit_start: bool = False,
) -> str | None:
    style = {"flow": default_flow_style, "unicode": allow_unicode, "sort_keys": sort_keys}
    text: str = link.ask("dump_yaml", data=data, indent=indent, width=width, **style)
    text = f"---\n{text}" if explicit_start else text
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
