"""`__opts__`, `__grains__`, `__pillar__` and their kin: mappings that follow the call in progress."""

from __future__ import annotations

import copy
import os
from typing import TYPE_CHECKING, Any, Iterator, MutableMapping, cast

from . import link, process

# The last of each that the worker sent, with its version. It is sent again only once it differs.
_held: dict[str, tuple[int, dict[Any, Any]]] = {}

context: dict[Any, Any] = {}


def fetch(name: str) -> tuple[int, dict[Any, Any]]:
    fetched = link.current().fetched
    found: tuple[int, dict[Any, Any]] | None = fetched.get(name)
    if found is None:
        held = _held.get(name)
        answer = link.ask("data", name=name, held=held and held[0])
        found = fetched[name] = _held[name] = held if held and answer is None else tuple(answer)
    return found


if TYPE_CHECKING:
    Disguise = object
else:
    Disguise = dict


class View(MutableMapping[Any, Any], Disguise):
    """It is a `dict` underneath, so that `isinstance` and `json` take it for one."""

    def __init__(self, name: str) -> None:
        # Were that dict empty, `json` would write "{}" without asking.
        dict.__setitem__(cast(Any, self), "view", name)
        self._name = name

    def value(self) -> dict[Any, Any]:
        return fetch(self._name)[1]

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.value()[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __or__(self, other: Any) -> Any:
        return {**self, **other}

    def __ror__(self, other: Any) -> Any:
        return {**other, **self}

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        return copy.deepcopy(self.value(), memo)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (self.value(),)

    def copy(self) -> dict[Any, Any]:
        return dict(self.value())


class Grains(View):
    """Some grains cost a DNS look-up, so they are fetched one by one until something needs them all."""

    def __getitem__(self, key: Any) -> Any:
        if "grains" in _held or not isinstance(key, str):
            return self.value()[key]
        fetched = link.current().fetched
        found = fetched.get(("grain", key))
        if found is None:
            found = fetched["grain", key] = link.ask("grain", key=key)
        return found[key]


def _unread_options(given: dict[Any, Any]) -> dict[str, Any]:
    """Salt's defaults for options that modules index, and that saltern has no use for."""
    root, role = given.get("root_dir") or "/", given.get("__role") or "minion"
    return {
        "user": process.user(),
        "extension_modules": os.path.join(given.get("cachedir") or root, "extmods"),
        "pki_dir": os.path.join(root, "etc", "salt", "pki", role),
        "log_file": os.path.join(root, "var", "log", "salt", role),
    }


class Opts(View):
    """Each call has its own copy, since `test` differs between them and a module may set it."""

    def value(self) -> dict[Any, Any]:
        call = link.current()
        if call.opts is None:
            given = super().value()
            call.opts = {**_unread_options(given), **given, "test": call.test}
        return call.opts

    def __getitem__(self, key: Any) -> Any:
        if key in ("grains", "pillar"):
            return grains if key == "grains" else pillar
        return self.value()[key]


opts, grains, pillar = Opts("opts"), Grains("grains"), View("pillar")
low, running = View("low"), View("running")


def is_test() -> bool:
    call = link.current()
    return call.test if call.opts is None else bool(call.opts.get("test"))
