import json
from typing import Any

from . import DeserializationError, SerializationError

available = True


def serialize(obj: Any, **options: Any) -> str:
    try:
        return json.dumps(obj, **{"ensure_ascii": False, **options})
    except (TypeError, ValueError) as error:
        raise SerializationError(error) from error


def deserialize(stream_or_string: Any, **options: Any) -> Any:
    try:
        text = stream_or_string.read() if hasattr(stream_or_string, "read") else stream_or_string
        return json.loads(text, **options)
    except (TypeError, ValueError) as error:
        raise DeserializationError(error) from error
