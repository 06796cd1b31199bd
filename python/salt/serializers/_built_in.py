"""Serializers that saltern has in Rust, so that a module writes what `file.serialize` would."""

from typing import Any

from salt.exceptions import SaltException
from salt.utils.stringutils import to_str
from saltern_host import functions

from . import DeserializationError, SerializationError


def dump(name: str, obj: Any, stream: Any, options: Any) -> Any:
    try:
        text = functions.execution["slsutil.serialize"](name, obj, **options)
    except SaltException as error:
        raise SerializationError(error) from error
    if stream is not None:
        stream.write(text)
    return text


def load(name: str, source: Any, options: Any) -> Any:
    try:
        text = to_str(source.read() if hasattr(source, "read") else source)
        return functions.execution["slsutil.deserialize"](name, text, **options)
    except (SaltException, UnicodeError) as error:
        raise DeserializationError(error) from error
