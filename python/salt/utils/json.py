import json
from json import load, loads
from typing import IO, Any

__all__ = ["dump", "dumps", "find_json", "load", "loads"]


def dumps(obj: Any, **kwargs: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, **kwargs})


def dump(obj: Any, fp: IO[str], **kwargs: Any) -> None:
    fp.write(dumps(obj, **kwargs))


def find_json(raw: str) -> Any:
    """The first object or array that begins a line of `raw`."""
    offset = 0
    for line in raw.splitlines(keepends=True):
        if line.lstrip().startswith(("{", "[")):
            try:
                return json.JSONDecoder().raw_decode(raw, offset + len(line) - len(line.lstrip()))[0]
            except ValueError:
                pass
        offset += len(line)
    raise ValueError("the text holds no JSON")
