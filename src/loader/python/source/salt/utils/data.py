from __future__ import annotations

from typing import Any, Mapping

from . import stringutils


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    steps = key.split(delimiter) if isinstance(key, str) else [key] if isinstance(key, int) else key
    for step in steps:
        number = int(step) if str(step).lstrip("-").isdigit() else None
        holders = data if isinstance(data, list) else [data]
        found = [
            it[k] for it in holders if isinstance(it, Mapping) for k in (step, number or step) if k in it
        ]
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


def decode(data: Any, encoding: str | None = None, errors: str = "strict") -> Any:
    if isinstance(data, Mapping):
        return {decode(key, encoding, errors): decode(item, encoding, errors) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [decode(item, encoding, errors) for item in data]
    return stringutils.to_unicode(data, encoding, errors) if isinstance(data, (bytes, bytearray)) else data


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: object) -> bool:
    return isinstance(value, list)


def is_dictlist(data: object) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)
