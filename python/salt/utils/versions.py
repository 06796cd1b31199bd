from __future__ import annotations

import functools
import operator
import re

OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@functools.total_ordering
class LooseVersion:
    """Runs of digits compare as numbers, and come before runs of letters."""

    def __init__(self, vstring: object) -> None:
        self.vstring = str(vstring)
        parts = re.findall(r"\d+|[^\d.]+", self.vstring)
        self.version = [int(part) if part.isdigit() else part for part in parts]
        self._key = [(isinstance(part, str), part) for part in self.version]

    def __str__(self) -> str:
        return self.vstring

    def __eq__(self, other: object) -> bool:
        return self._key == LooseVersion(other)._key

    def __lt__(self, other: object) -> bool:
        return self._key < LooseVersion(other)._key

    def __hash__(self) -> int:
        return hash(tuple(self._key))


def version_cmp(pkg1: object, pkg2: object) -> int:
    return (LooseVersion(pkg1) > pkg2) - (LooseVersion(pkg1) < pkg2)


def compare(ver1: object = "", oper: str = "==", ver2: object = "") -> bool:
    return bool(OPERATORS[oper](version_cmp(ver1, ver2), 0))
