from typing import Any

from salt.utils import yaml

from . import DeserializationError, SerializationError

available = True


def serialize(obj: Any, **options: Any) -> str:
    try:
        text = yaml.safe_dump(obj, **{"allow_unicode": False, **options}) or ""
    except Exception as error:
        raise SerializationError(error) from error
    return text[:-1]


def deserialize(stream_or_string: Any) -> Any:
    try:
        return yaml.safe_load(stream_or_string)
    except yaml.YAMLError as error:
        raise DeserializationError(error) from error
