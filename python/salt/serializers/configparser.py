from typing import Any

from . import _built_in

available = True


def serialize(obj: Any, fp: Any = None, **options: Any) -> Any:
    return _built_in.dump("configparser", obj, fp, options)


def deserialize(stream_or_string: Any, **options: Any) -> Any:
    return _built_in.load("configparser", stream_or_string, options)
