from __future__ import annotations

from typing import Any, Mapping


def gen_tag(low: Mapping[str, Any]) -> str:
    return "_|-".join(str(low[key]) for key in ("state", "__id__", "name", "fun"))


def check_result(running: object, recurse: bool = False) -> bool:
    """Whether there are results, by tag or by minion and tag, and none of them is a failure."""

    def is_good(item: object) -> bool:
        if not isinstance(item, dict):
            return recurse
        return item["result"] is not False if "result" in item else check_result(item, recurse=True)

    return isinstance(running, dict) and bool(running) and all(map(is_good, running.values()))
