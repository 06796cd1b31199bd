"""Serves the functions that saltern lacks from an installed Salt, with loaders built from the context."""

from __future__ import annotations

import copy
import importlib
import inspect
import os
import sys
import warnings
from contextlib import suppress
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, Callable, Sequence

from . import clients, data, errors, functions, link, modules

_built: dict[object, Loaders] = {}
# How many contexts keep their loaders. Test mode and real runs alternate under `prereq`.
KEPT = 4


class _ClientLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for name in ("Caller", "LocalClient", "get_local_client"):
            setattr(module, name, getattr(clients, name))


class _Finder:
    """Salt's own clients would look for a master."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "salt.client" else None
        if spec and spec.origin:
            spec.loader = _ClientLoader(name, spec.origin)
        return spec


def install() -> None:
    """Where Salt is installed, its library takes the place of ours."""
    if PathFinder.find_spec("salt"):
        embedded: Any = __spec__.loader
        embedded.leave_out("salt/")
        sys.meta_path.insert(0, _Finder)


def _salt(name: str) -> Any:
    if not PathFinder.find_spec("salt"):
        raise errors.Unavailable(f"salt_fallback is on, but Salt is not installed for {sys.executable}")
    return importlib.import_module(f"salt.{name}")


class Loaders:
    def __init__(self, test: bool) -> None:
        self._loader = _salt("loader")
        # Salt asks to be shown the deprecations in its own code, which no user can mend.
        warnings.filterwarnings("ignore", module=r"salt(\.|$)")
        given = copy.deepcopy(data.fetch("opts")[1])
        self._opts = {**copy.deepcopy(_salt("config").DEFAULT_MINION_OPTS), **given}
        self._opts.update(test=test, grains=data.grains.value(), pillar=data.pillar.value())
        self._opts.update(file_client="local", local=True, __role="minion")
        # Custom modules are imported once, by us.
        self._opts.update({f"{tag}_dirs": [] for tag in ("module", "states", "runner", "utils")})
        self._opts["extension_modules"] = os.path.join(self._opts["cachedir"], "fallback")

    @cached_property
    def utils(self) -> Any:
        return self._loader.utils(self._opts, context=data.context)

    @cached_property
    def modules(self) -> Any:
        loader = self._loader.minion_mods(self._opts, utils=self.utils, context=data.context)
        for name in link.ask("custom_names", form="modules"):
            loader[name] = functions.execution[name]
        return loader

    @cached_property
    def states(self) -> Any:
        serializers = self._loader.serializers(self._opts)
        return self._loader.states(self._opts, self.modules, self.utils, serializers, context=data.context)

    @cached_property
    def runners(self) -> Any:
        opts = {**copy.deepcopy(_salt("config").DEFAULT_MASTER_OPTS), **self._opts}
        return self._loader.runner(opts, utils=self.utils, context=data.context)


def _loader(form: str) -> Any:
    _salt("loader")
    key = (data.is_test(), *(data.fetch(name)[0] for name in ("opts", "grains", "pillar")))
    loaders = _built.get(key)
    if loaders is None:
        for stale in list(_built)[: 1 - KEPT]:
            del _built[stale]
        loaders = _built[key] = Loaders(data.is_test())
    return getattr(loaders, form)


def _unwrapped(loaded: Any) -> Any:
    return inspect.unwrap(getattr(loaded, "func", loaded))


def examine(form: str, function: str) -> dict[str, Any]:
    loader = _loader(form)
    if function not in loader:
        raise errors.Unavailable(f"the installed Salt says: {loader.missing_fun_string(function)}")
    # Asking for a function that is not there would make Salt import every module that it has.
    hooks = [it for it in ("mod_init", "mod_watch") if f"{function.split('.')[0]}.{it}" in loader._dict]
    return {**modules.signature(_unwrapped(loader[function])), "hooks": hooks}


def documents(form: str) -> dict[str, str]:
    loader = _loader(form)
    return {name: _unwrapped(loader[name]).__doc__ or "" for name in list(loader)}


def function(form: str, name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        loader = _loader(form)
        outer = loader.inject_globals
        # Salt masks what `pillar.get` returns, unless told that it is not for the screen.
        with suppress(ImportError, AttributeError):
            _salt("utils.secret").mask_pillar.set(False)
        if form == "states":
            loader.inject_globals = {
                "__low__": data.low,
                "__running__": data.running,
                "__env__": link.current().saltenv,
                "__lowstate__": [],
                "__instance_id__": str(os.getpid()),
                "__user__": data.opts.get("user"),
            }
        try:
            return loader[name](*args, **kwargs)
        finally:
            loader.inject_globals = outer

    vars(call)["__wrapped__"] = _unwrapped(_loader(form)[name])
    return call


def forget() -> None:
    _built.clear()
