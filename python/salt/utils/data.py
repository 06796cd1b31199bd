from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping

from . import stringutils


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    steps = key.split(delimiter) if isinstance(key, str) else [key] if isinstance(key, int) else key
    for step in steps:
        number = int(step) if str(step).lstrip("-").isdigit() else None
        holders = data if isinstance(data, list) else [data]
        spellings = [step] if number is None else [step, number]
        found = [it[k] for it in holders if isinstance(it, Mapping) for k in spellings if k in it]
        if found:
            data = found[0]
        elif isinstance(data, list) and number is not None and -len(data) <= number < len(data):
            data = data[number]
        else:
            return default
    return data


def traverse_dict(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    try:
        for step in key.split(delimiter):
            data = data[step]
    except (KeyError, IndexError, TypeError):
        return default
    return data


def compare_dicts(
    old: Mapping[Any, Any] | None = None, new: Mapping[Any, Any] | None = None
) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    differing = [key for key in {**old, **new} if key not in old or key not in new or old[key] != new[key]]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def compare_lists(old: list[Any] | None = None, new: list[Any] | None = None) -> dict[str, list[Any]]:
    old, new = old or [], new or []
    sides = {"new": [it for it in new if it not in old], "old": [it for it in old if it not in new]}
    return {side: items for side, items in sides.items() if items}


def _recode(data: Any, convert: Callable[[Any], Any], keep: bool, preserve_tuples: bool) -> Any:
    def walk(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {walk(key): walk(value) for key, value in item.items()}
        if isinstance(item, (list, tuple)):
            return (tuple if preserve_tuples and isinstance(item, tuple) else list)(map(walk, item))
        try:
            return convert(item) if isinstance(item, (str, bytes, bytearray)) else item
        except UnicodeError:
            if keep:
                return item
            raise

    return walk(data)


def decode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    *,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
    to_str: bool = False,
) -> Any:
    return _recode(data, lambda it: stringutils.to_str(it, encoding, errors), keep, preserve_tuples)


def encode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
) -> Any:
    return _recode(data, lambda it: stringutils.to_bytes(it, encoding, errors), keep, preserve_tuples)


decode_dict = decode_list = decode
encode_dict = encode_list = encode


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: object) -> bool:
    return isinstance(value, list)


def is_dictlist(data: object) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def is_iter(thing: Any, ignore: Any = (str,)) -> bool:
    return isinstance(thing, Iterable) and not (ignore and isinstance(thing, ignore))


def repack_dictlist(data: Any, strict: bool = False, recurse: bool = False) -> dict[Any, Any]:
    """A list of one-key mappings and bare keys, as one mapping. Any other list gives an empty one."""
    if isinstance(data, str):
        from .yaml import safe_load

        data = safe_load(data)
    packed: dict[Any, Any] = {}
    for item in data if isinstance(data, list) else ():
        if isinstance(item, (str, int, float)) and not strict:
            item = {item: None}
        if not is_dictlist([item]):
            return {}
        for key, value in item.items():
            packed[key] = repack_dictlist(value, recurse=True) if recurse and is_dictlist(value) else value
    return packed


def exactly_n(iterable: Iterable[Any], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


def exactly_one(iterable: Iterable[Any]) -> bool:
    return exactly_n(iterable)


def sorted_ignorecase(to_sort: Iterable[str]) -> list[str]:
    return sorted(to_sort, key=str.lower)


def stringify(data: Iterable[Any]) -> list[str]:
    return [str(item) for item in data]
