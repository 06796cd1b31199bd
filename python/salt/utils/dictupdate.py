from __future__ import annotations

import copy
from typing import Any, Mapping


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    if not (isinstance(dest, Mapping) and isinstance(upd, Mapping)):
        raise TypeError("only mappings can be merged")
    target: Any = dest
    for key, value in list(upd.items()):
        old = target.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            value = update(old, value, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(value, list):
            value = copy.deepcopy(old) + [item for item in value if item not in old]
        target[key] = value
    return dest


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge(
    obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False
) -> Any:
    from saltern_host import functions

    return functions.execution["slsutil.merge"](obj_a, obj_b, strategy, renderer, merge_lists)


def _holder(in_dict: Any, keys: str, delimiter: str) -> tuple[Any, str]:
    """The mapping that the last of the keys belongs in, made if need be, and that key."""
    *parents, last = keys.split(delimiter)
    place = in_dict
    for key in parents:
        if not isinstance(place.get(key), dict):
            place[key] = {}
        place = place[key]
    return place, last


def set_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    place, last = _holder(in_dict, keys, delimiter)
    place[last] = value
    return in_dict


def update_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    place, last = _holder(in_dict, keys, delimiter)
    if place.get(last) is None:
        place[last] = {}
    place[last].update(value)
    return in_dict


def extend_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    place, last = _holder(in_dict, keys, delimiter)
    if place.get(last) is None:
        place[last] = []
    place[last].extend(value)
    return in_dict


def append_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    return extend_dict_key_value(in_dict, keys, [value], delimiter)
