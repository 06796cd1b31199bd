"""What the worker may ask of the host."""

from __future__ import annotations

import inspect
import linecache
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any, Callable

from . import data, errors, functions, link, modules, process
from .values import Unsendable, plain

# The state modules whose `mod_init` has asked not to be called again.
_initialised: set[str] = set()


def _invoke(function: Callable[..., Any], name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except TypeError:
        # Only a misfit of these very arguments is the caller's fault.
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as misfit:
            raise errors.Usage(f"wrong arguments for {name}: {misfit}") from None
        raise


def call(form: str, address: dict[str, Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    return _invoke(functions.locate(form, address), address["function"], args, kwargs)


def state(address: dict[str, Any], mod_init: dict[str, Any] | None, kwargs: dict[str, Any]) -> Any:
    module, _, name = address["function"].partition(".")
    if mod_init and module not in _initialised:
        chunk = data.low.copy() or {"state": module, "fun": name, **kwargs}
        if functions.locate("states", mod_init)(chunk):
            _initialised.add(module)
    return call("states", address, [], kwargs)


def grains(address: dict[str, Any], so_far: dict[str, Any]) -> Any:
    function = functions.locate("grains", address)
    wanted = inspect.signature(function).parameters
    offered: dict[str, Any] = {"proxy": None}
    if "grains" in wanted:
        offered["grains"] = {**data.grains, **so_far}
    found = function(**{name: value for name, value in offered.items() if name in wanted})
    return found if isinstance(found, dict) else {}


def render(path: str, text: str, variables: dict[str, Any]) -> Any:
    module = ModuleType(f"{errors.CUSTOM}.rendered")
    names = {**functions.dunders("modules"), "__file__": path, "__sls__": variables.get("sls", "")}
    names["__env__"] = variables.get("saltenv") or names["__env__"]
    bare = {name: names[f"__{name}__"] for name in ("salt", "opts", "grains", "pillar")}
    vars(module).update({**bare, "context": variables, "saltenv": names["__env__"], **variables, **names})
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    modules.expose_utils()
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    if not callable(vars(module).get("run")):
        raise errors.Usage(f"{path} has no function run()")
    # As in Salt, a variable wins over a default that the file gives it.
    vars(module).update({name: value for name, value in variables.items() if name != "run"})
    return module.run()


def documents(form: str, path: str) -> dict[str, str]:
    found = modules.functions_of(form, modules.load(form, path))
    return {name: function.__doc__ or "" for name, function in found.items()}


def argspec(form: str, address: dict[str, Any]) -> dict[str, Any]:
    def sendable(default: object) -> object:
        try:
            return plain(default, "default")
        except Unsendable:
            return repr(default)

    parameters = inspect.signature(functions.locate(form, address)).parameters.values()
    named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    return {
        "args": [it.name for it in named] or None,
        "defaults": [sendable(it.default) for it in named if it.default is not it.empty] or None,
        "varargs": any(it.kind is it.VAR_POSITIONAL for it in parameters) or None,
        "kwargs": any(it.kind is it.VAR_KEYWORD for it in parameters) or None,
    }


def forget() -> None:
    modules.forget()
    _initialised.clear()
    if fallback := sys.modules.get("saltern_host.fallback"):
        fallback.forget()


def _of_fallback(name: str) -> Callable[..., Any]:
    return lambda **details: getattr(sys.modules["saltern_host.fallback"], name)(**details)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": call,
    "state": state,
    "grains": grains,
    "render": render,
    "examine": modules.examine,
    "documents": documents,
    "argspec": argspec,
    "forget": forget,
    "examine_in_salt": _of_fallback("examine"),
    "documents_of_salt": _of_fallback("documents"),
}
_saltenv = "base"


def perform(call: link.Call, operation: str, details: dict[str, Any]) -> Any:
    global _saltenv
    outer, _saltenv = _saltenv, call.saltenv
    modules.set_saltenv(call.saltenv)
    try:
        with process.umask(call.umask):
            return plain(OPERATIONS[operation](**details), "return")
    finally:
        _saltenv = outer
        modules.set_saltenv(outer)
        with suppress(link.Forked, RecursionError):
            functions.share_variables()
            if operation == "call" and isinstance(retcode := data.context.pop("retcode", None), int):
                link.ask("set_retcode", retcode=int(retcode))
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
