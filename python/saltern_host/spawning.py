"""Lets a process that `multiprocessing` starts afresh, by spawn or forkserver, import the custom modules."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from . import link, modules

_CHILD = """
exec(sources["saltern_host/embedded.py"])
from saltern_host.spawning import adopt
adopt(packages, call)
"""


class _Inheritance:
    """The child unpickles this before it looks for the function that it is to run."""

    def __reduce__(self) -> tuple[Any, ...]:
        embedded: Any = __spec__.loader
        call = {key: vars(link.current())[key] for key in ("id", "test", "saltenv", "umask", "stage")}
        return exec, (_CHILD, {"sources": embedded.sources, "packages": dict(modules.packages), "call": call})


def extend(spawn: ModuleType) -> None:
    """Adds to what `multiprocessing.spawn` sends each child first."""
    usual = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        data = usual(name)
        # A module may import its neighbours by their bare names.
        folders = [folder for _, folder in modules.packages]
        return {**data, "sys_path": [*data["sys_path"], *folders], "saltern": _Inheritance()}

    vars(spawn)["get_preparation_data"] = get_preparation_data


def adopt(packages: dict[tuple[str, str], str], call: link.Message) -> None:
    """In the child, which like a forked one has no link."""
    modules.packages.update(packages)
    link.inherit(link.Call(call))
    modules.install()
