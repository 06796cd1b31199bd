from typing import Any

from . import _built_in

available = True


def serialize(obj: Any, file_out: Any = None, **options: Any) -> Any:
    return _built_in.dump("toml", obj, file_out, options)


def deserialize(stream_or_string: Any, **options: Any) -> Any:
    return _built_in.load("toml", stream_or_string, options)
