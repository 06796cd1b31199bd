from __future__ import annotations

from typing import Any, Collection, Mapping


class DictDiffer:
    def __init__(self, current_dict: Mapping[Any, Any], past_dict: Mapping[Any, Any]) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict

    def added(self) -> set[Any]:
        return set(self.current_dict) - set(self.past_dict)

    def removed(self) -> set[Any]:
        return set(self.past_dict) - set(self.current_dict)

    def unchanged(self) -> set[Any]:
        return {
            key
            for key in set(self.past_dict) - self.removed()
            if self.past_dict[key] == self.current_dict[key]
        }

    def changed(self) -> set[Any]:
        return set(self.current_dict) - self.added() - self.unchanged()


diff = DictDiffer


def deep_diff(old: Any, new: Any, ignore: Collection[Any] | None = None) -> dict[str, Any]:
    def own(side: Mapping[Any, Any], other: Mapping[Any, Any]) -> dict[Any, Any]:
        left = {}
        for key, value in side.items():
            if key in (ignore or ()) or (key in other and other[key] == value):
                continue
            nests = isinstance(value, Mapping) and isinstance(other.get(key), Mapping)
            left[key] = own(value, other[key]) if nests else value
        return left

    sides = {"old": own(old or {}, new or {}), "new": own(new or {}, old or {})}
    return {name: side for name, side in sides.items() if side}
