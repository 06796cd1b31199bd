"""Imports custom modules, asks their `__virtual__`, and lists their functions."""

from __future__ import annotations

import functools
import importlib
import inspect
import linecache
import os
import sys
import threading
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence

from . import data, errors, link
from .errors import CUSTOM

_SPAWN = "multiprocessing.spawn"

# Each folder is a package, so that a module can import its neighbour with `from . import`.
packages: dict[tuple[str, str], str] = {}
_executed: list[ModuleType] = []
_accepted: dict[tuple[str, str], ModuleType] = {}
_in_progress: set[tuple[str, str, int]] = set()
_utils_folders: list[str] = []
_import_lock = threading.Lock()
_import_turn: object = None


class Withheld(Exception):
    """`__virtual__` said no."""


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from .functions import dunders

        names = dunders(module.__name__.split(".")[1].rstrip("0123456789"))
        vars(module).update(names)
        super().exec_module(module)
        # Many modules declare the dunders themselves, to quiet a linter.
        vars(module).update(names)
        _executed.append(module)


class _SpawnLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _extend_spawn()


def _extend_spawn() -> None:
    """Only once it is imported, as few runs need it."""
    if spawn := sys.modules.get(_SPAWN):
        from . import spawning

        spawning.extend(spawn)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name == CUSTOM:
            return ModuleSpec(name, None, is_package=True)
        if name != _SPAWN and not name.startswith(f"{CUSTOM}."):
            return None
        for (_, folder), package in packages.items():
            if name == package:
                folder_spec = ModuleSpec(name, None, is_package=True)
                folder_spec.submodule_search_locations = [folder]
                return folder_spec
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = (_SpawnLoader if name == _SPAWN else _Loader)(name, spec.loader.path)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder)
    _extend_spawn()


def is_importing() -> bool:
    return _import_turn is not None and link.lineage.import_turn is _import_turn


@contextmanager
def _turn() -> Iterator[None]:
    """One import at a time. What it calls, and the threads that it starts, share its turn."""
    global _import_turn
    if is_importing():
        yield
        return
    with _import_lock:
        _import_turn = link.lineage.import_turn = object()
        try:
            yield
        finally:
            _import_turn = None


def expose_utils() -> None:
    for folder in link.ask("utils_folders"):
        if folder not in sys.path:
            _utils_folders.append(folder)
            sys.path.append(folder)


def _import(form: str, path: str) -> ModuleType:
    folder, name = os.path.split(os.path.dirname(path) if path.endswith("__init__.py") else path[:-3])
    package = packages.setdefault((form, folder), f"{CUSTOM}.{form}{len(packages)}")
    expose_utils()
    sys.path.append(folder)
    try:
        return importlib.import_module(f"{package}.{name}")
    finally:
        if folder in sys.path:
            del sys.path[-1 - sys.path[::-1].index(folder)]


def _names(form: str, module: ModuleType) -> list[str]:
    """Runs the module's hooks, and returns the names that it goes by."""
    if inspect.isfunction(initialise := vars(module).get("__init__")):
        initialise(data.opts)
    name = module.__name__.rpartition(".")[2]
    if form != "provider" and (virtual := vars(module).get("__virtual__")):
        verdict = virtual()
        verdict, *reasons = verdict if isinstance(verdict, tuple) and verdict else (verdict,)
        if not verdict:
            reason = f": {reasons[0]}" if reasons and reasons[0] else ""
            raise Withheld(f"__virtual__ returned False{reason}", virtual)
        name = getattr(module, "__virtualname__", verdict if isinstance(verdict, str) else name)
    return [str(it) for it in (name, *getattr(module, "__virtual_aliases__", ()))]


def functions_of(form: str, module: ModuleType) -> dict[str, Callable[..., Any]]:
    aliases = getattr(module, "__func_alias__", {})
    found: dict[str, Callable[..., Any]] = {}
    for attribute in getattr(module, "__load__", getattr(module, "__all__", dir(module))):
        item = getattr(module, attribute, None)
        if attribute.startswith("_") or not (inspect.isfunction(item) or isinstance(item, functools.partial)):
            continue
        origin = getattr(item, "func", item).__module__ or ""
        if form == "utils" or origin.startswith(CUSTOM):
            found[aliases.get(attribute, attribute)] = item
    return found


def signature(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    return {
        "named": [it.name for it in named],
        "required": [it.name for it in named if it.default is it.empty],
        "collects": any(it.kind is it.VAR_KEYWORD for it in parameters),
    }


def examine(form: str, path: str) -> dict[str, Any] | None:
    """What the file offers, or why it offers nothing. `None` to a module that asks about itself."""
    # A `__virtual__` that reads the pillar may be needed again, to render that pillar.
    key = (form, path, link.current().stage)
    with _turn():
        if key in _in_progress:
            return None
        _in_progress.add(key)
        try:
            module = _import(form, path)
            names = _names(form, module)
            functions = {name: signature(it) for name, it in functions_of(form, module).items()}
            _accepted[form, path] = module
            return {"names": names, "functions": functions}
        except Withheld as refusal:
            message, virtual = refusal.args
            line = getattr(getattr(inspect.unwrap(virtual), "__code__", None), "co_firstlineno", 1)
            return {"problem": {"message": message, "file": path, "line": line}, "withheld": True}
        except BaseException as error:
            return {"problem": errors.describe(error)}
        finally:
            _in_progress.remove(key)


def load(form: str, path: str) -> ModuleType:
    """Another worker may have examined the file, and its `__virtual__` has to run here as well."""
    with _turn():
        if (form, path) not in _accepted:
            report = examine(form, path) or {"problem": {"message": "it is needed for its own import"}}
            if "problem" in report:
                raise errors.Unavailable(f"{path} did not load: {report['problem']['message']}")
        return _accepted[form, path]


def function(form: str, address: dict[str, Any]) -> Callable[..., Any]:
    key = (address.get("form", form), address["path"])
    found = functions_of(form, _accepted.get(key) or load(*key)).get(address["name"])
    if found is None:
        raise errors.Unavailable(f"{address['path']} no longer has a function '{address['name']}'")
    return found


def set_saltenv(saltenv: str) -> None:
    """`__env__` has to be a real string, so it can't follow the call by itself as the other dunders do."""
    for module in _executed:
        vars(module)["__env__"] = saltenv


def forget() -> None:
    """The next use of a module imports it afresh. `__context__` stays."""
    utils = tuple(os.path.join(folder, "") for folder in _utils_folders)
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if name.startswith(CUSTOM) or str(file).startswith(utils):
            del sys.modules[name]
    _accepted.clear()
    _executed.clear()
    linecache.clearcache()
    importlib.invalidate_caches()
