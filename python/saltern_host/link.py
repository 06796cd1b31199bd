"""The conversation with the worker: its calls, our questions, and which call a thread works for.

A call that the worker makes while it answers a question runs on the thread that asked, as it would in one
process. Any other runs on the main thread if that is free, as only there can a module set a signal handler.
"""

from __future__ import annotations

import itertools
import marshal
import os
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, Callable, Dict

from . import errors
from .values import plain

Message = Dict[str, Any]

GREETING = b"\0saltern\n"
# The frames that must be left for a question, so that a call which it causes can always be answered.
HEADROOM = 100


class Forked(RuntimeError):
    """This is a child of the host, which has no link."""


class Call:
    """One call by the worker, with what has been fetched of its context."""

    def __init__(self, message: Message) -> None:
        self.id: int = message["id"]
        self.test: bool = message["test"]
        self.saltenv: str = message["saltenv"]
        self.umask: int | None = message["umask"]
        # Whether the grains or the pillar are still being worked out.
        self.stage: int = message["stage"]
        self.thread = threading.get_ident()
        self.opts: dict[str, Any] | None = None
        # Emptied whenever the worker has run a function, which may have changed any of it.
        self.fetched: dict[object, Any] = {}


class Lineage(threading.local):
    """What a thread works for. It begins as that of the thread that started it."""

    def __init__(self) -> None:
        self.call: Call | None = None
        self.import_turn: object = None
        vars(self).update(getattr(threading.current_thread(), "saltern_lineage", {}))


lineage = Lineage()
_running: list[Call] = []
_running_changed = threading.Condition()
_questions: dict[int, SimpleQueue[Message]] = {}
_numbers = itertools.count()
_for_main: SimpleQueue[Message | None] = SimpleQueue()
_main_is_free = threading.Lock()
# A signal handler or a finaliser may print while its thread holds this.
_writing = threading.RLock()
_outgoing: BinaryIO | None = None
_output = os.dup(2)
_perform: Callable[[Call, str, Message], Any]


def current() -> Call:
    """A thread that has outlived its call works for the latest one, and waits if there is none."""
    call = lineage.call
    if call is not None and call in _running:
        return call
    with _running_changed:
        _running_changed.wait_for(lambda: _running)
        return _running[-1]


def inherit(call: Call) -> None:
    """For a process that the host has spawned: it works for this call to its end."""
    _running.append(call)


def send(message: Message) -> None:
    if _outgoing is None:
        raise Forked("saltern can't be reached from a forked or spawned process; use a thread")
    body = marshal.dumps(message, 2)
    rest = memoryview(len(body).to_bytes(4, "little") + body)
    with _writing:
        while rest:
            rest = rest[_outgoing.write(rest) :]


def ask(question: str, **details: Any) -> Any:
    """Asks the worker, and serves the calls that it makes meanwhile."""
    with suppress(ValueError):
        sys._getframe(sys.getrecursionlimit() - HEADROOM)
        raise RecursionError("calls are nested too deeply")
    details = {key: plain(value, key) for key, value in details.items()}
    number = next(_numbers)
    inbox = _questions[number] = SimpleQueue()
    try:
        # Under the lock, the question can't arrive after the end of the call that it names.
        with _running_changed:
            call = current()
            aside = call.thread != threading.get_ident() or call is not lineage.call
            asked = {"type": "question", "id": number, "call": call.id, "aside": aside}
            send({**asked, "question": question, "details": details})
        while (message := inbox.get())["type"] == "call":
            _run(message)
    finally:
        del _questions[number]
    if "error" in message:
        raise errors.rebuild(message["error"])
    return message["value"]


def _run(message: Message, holds_main: bool = False) -> None:
    call, outer = Call(message), lineage.call
    lineage.call = call
    with _running_changed:
        _running.append(call)
        _running_changed.notify_all()
    process = os.getpid()
    try:
        outcome = {"value": _perform(call, message["operation"], message["details"])}
    except BaseException as error:
        outcome = {"error": errors.describe(error)}
    if os.getpid() != process:
        os._exit(0)
    lineage.call = outer
    with _running_changed:
        _running.remove(call)
    if holds_main:
        _main_is_free.release()
    send({"type": "return", "call": call.id, **outcome})
    # The worker waits for this mark, so that what a call printed is shown before its result.
    os.write(_output, b"\0saltern %d\n" % call.id)


def _read(incoming: BinaryIO, set_variables: Callable[[Message], None]) -> None:
    try:
        while header := incoming.read(4):
            message = marshal.loads(incoming.read(int.from_bytes(header, "little")))
            inbox = _questions.get(message.get("question"))
            if message["type"] == "environment":
                set_variables(message["variables"])
            elif inbox is not None:
                inbox.put(message)
            elif message["type"] != "call":
                pass  # The answer to a question that a signal handler broke off.
            elif _main_is_free.acquire(blocking=False):
                _for_main.put(message)
            else:
                threading.Thread(target=_run, args=(message,), daemon=True).start()
    except Exception as error:
        print(f"cannot read from saltern: {error}", file=sys.stderr)
        os._exit(1)
    _for_main.put(None)


def _pass_lineage_to_threads() -> None:
    start = threading.Thread.start

    def start_with_lineage(self: threading.Thread) -> None:
        vars(self)["saltern_lineage"] = dict(vars(lineage))
        start(self)

    threading.Thread.start = start_with_lineage  # type: ignore[method-assign]


def _hang_up() -> None:
    """A forked child that kept the pipe could write into a message, and would hide the host's death."""
    global _outgoing, _running_changed
    if _outgoing is not None:
        _outgoing.close()
    _outgoing, _running_changed = None, threading.Condition()


def serve(incoming: BinaryIO, outgoing: BinaryIO, perform: Callable[[Call, str, Message], Any]) -> None:
    from .process import set_variables

    global _outgoing, _perform
    _outgoing, _perform = outgoing, perform
    outgoing.write(GREETING)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_hang_up)
    threading.Thread(target=_read, args=(incoming, set_variables), name="saltern", daemon=True).start()
    _pass_lineage_to_threads()
    while (message := _for_main.get()) is not None:
        _run(message, holds_main=True)
