"""`__salt__`, `__states__` and `__utils__`: functions by name, wherever they are written."""

from __future__ import annotations

import importlib
import sys
from typing import Any, Callable, Iterator, Mapping

from . import data, errors, link, modules, process

Function = Callable[..., Any]


def share_variables() -> None:
    if variables := process.changed_variables():
        link.ask("set_variables", variables=variables)


def locate(form: str, address: dict[str, Any]) -> Function:
    """The Python function at an address that the worker gave."""
    if "path" in address:
        return modules.function(form, address)
    from . import fallback

    return fallback.function(form, address["function"])


def _built_in(form: str, name: str) -> Function:
    def function(*args: Any, **kwargs: Any) -> Any:
        share_variables()
        try:
            return link.ask("call", form=form, function=name, args=args, kwargs=kwargs, test=data.is_test())
        finally:
            link.current().fetched.clear()

    function.__name__ = function.__qualname__ = name.partition(".")[2]
    return function


class Functions(Mapping[str, Function]):
    """One Python function calls another directly, so live objects and exceptions pass between them."""

    def __init__(self, form: str) -> None:
        self._form = form

    def _address(self, name: object) -> Any:
        fetched, key = link.current().fetched, (self._form, name)
        address = fetched.get(key)
        if address is None:
            details = {"form": self._form, "function": str(name), "importing": modules.is_importing()}
            address = link.ask("find", **details)
            if not details["importing"]:
                fetched[key] = address
        return address

    def __getitem__(self, name: str) -> Function:
        address = self._address(name)
        if "missing" in address:
            raise errors.Unavailable(address["missing"])
        return locate(self._form, address) if address else _built_in(self._form, name)

    def __contains__(self, name: object) -> bool:
        return "missing" not in self._address(name)

    def __iter__(self) -> Iterator[str]:
        yield from link.ask("names", form=self._form)

    def __len__(self) -> int:
        return len(link.ask("names", form=self._form))

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def value(self) -> Functions:
        return self


class _Module:
    """The `cmd` of `__salt__.cmd.run`."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Function:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError as error:
            raise AttributeError(str(error)) from None


class WithLibrary(Functions):
    """Custom functions, and then those of a package of Salt's library."""

    def __getitem__(self, name: str) -> Function:
        if self._form == "utils" and super().__contains__(name):
            return super().__getitem__(name)
        module, _, attribute = name.partition(".")
        if (self._form, module) == ("serializers", "toml"):
            module = "tomlmod"
        try:
            found: Function = getattr(importlib.import_module(f"salt.{self._form}.{module}"), attribute)
        except (ImportError, AttributeError):
            if self._form == "utils":
                return super().__getitem__(name)
            raise errors.Unavailable(f"'{name}' is not available") from None
        return found

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None


execution, states, runners = Functions("modules"), Functions("states"), Functions("runners")
utils, serializers = WithLibrary("utils"), WithLibrary("serializers")


class Progress:
    """A runner's `__jid_event__`. There is no event bus, so what it fires is shown beside its result."""

    def fire_event(self, data: Any, tag: str = "", timeout: object = None) -> bool:
        print(data.get("message", data) if isinstance(data, Mapping) else data, file=sys.stderr)
        return True


def dunders(form: str) -> dict[str, Any]:
    """The names that the loader puts into a module."""
    return {
        "__salt__": runners if form == "runners" else execution,
        "__states__": states,
        "__utils__": utils,
        "__serializers__": serializers,
        "__opts__": data.opts,
        "__grains__": data.grains,
        "__pillar__": data.pillar,
        "__context__": data.context,
        "__low__": data.low,
        "__running__": data.running,
        "__env__": link.current().saltenv,
        "__user__": process.user(),
        **({"__jid_event__": Progress()} if form == "runners" else {}),
    }
