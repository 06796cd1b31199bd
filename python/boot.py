"""The first code that the host runs. It takes the pipes for itself and makes the rest importable."""

import marshal
import os


def main() -> None:
    # A duplicate is not inherited, so neither a module nor its subprocesses meet the protocol.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", 0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    setup = marshal.loads(incoming.read(int.from_bytes(incoming.read(4), "little")))
    exec(setup["sources"]["saltern_host/embedded.py"], {"sources": setup["sources"]})
    from saltern_host.main import serve

    serve(incoming, outgoing, setup)


main()
