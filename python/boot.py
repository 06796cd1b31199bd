"""The first code that the host runs. It takes the pipes for itself and makes the rest importable."""

import marshal
import os
import sys


def main() -> None:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    # A duplicate is not inherited, so neither a module nor its subprocesses meet the protocol.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", 0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    setup = marshal.loads(incoming.read(int.from_bytes(incoming.read(4), "little")))
    sources = setup["sources"]

    class Embedded:
        @staticmethod
        def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
            stem = name.replace(".", "/")
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                if file in sources:
                    return ModuleSpec(name, Embedded, origin=file, is_package=file != f"{stem}.py")  # type: ignore[arg-type]
            return None

        @staticmethod
        def leave_out(folder: str) -> None:
            for file in [file for file in sources if file.startswith(folder)]:
                del sources[file]

        @staticmethod
        def create_module(spec: ModuleSpec) -> None:
            return None

        @staticmethod
        def exec_module(module: ModuleType) -> None:
            file = vars(module)["__spec__"].origin
            exec(compile(sources[file], f"<saltern>/{file}", "exec"), vars(module))

    sys.meta_path.insert(0, Embedded)
    from saltern_host.main import serve

    serve(incoming, outgoing, setup)


main()
