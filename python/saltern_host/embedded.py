"""Imports from sources that are held in memory. It is run by `exec`, with those as the global `sources`."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class Embedded:
    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        stem = name.replace(".", "/")
        for file in (f"{stem}.py", f"{stem}/__init__.py"):
            if file in self.sources:
                return ModuleSpec(name, self, origin=file, is_package=file != f"{stem}.py")  # type: ignore[arg-type]
        return None

    def leave_out(self, folder: str) -> None:
        for file in [file for file in self.sources if file.startswith(folder)]:
            del self.sources[file]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = vars(module)["__spec__"].origin
        exec(compile(self.sources[file], f"<saltern>/{file}", "exec"), vars(module))


sys.meta_path.insert(0, Embedded(globals()["sources"]))
