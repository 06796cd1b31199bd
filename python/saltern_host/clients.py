"""Salt's clients, for a world of one machine. They hold nothing, so they can be kept anywhere."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from . import data, errors, functions, link


def arguments(
    arg: Iterable[Any], kwarg: dict[str, Any] | None, as_yaml: bool = False
) -> tuple[list[Any], dict[str, Any]]:
    """Keywords may come among the positional arguments, as `key=value` or in a marked dict."""
    args: list[Any] = []
    kwargs = {}
    for item in arg:
        if isinstance(item, dict) and item.get("__kwarg__") is True:
            kwargs.update({key: value for key, value in item.items() if key != "__kwarg__"})
        elif isinstance(item, str):
            positional, keyword = link.ask("argument", text=item)
            args.extend(positional if as_yaml or keyword else [item])
            kwargs.update(keyword)
        else:
            args.append(item)
    return args, {**kwargs, **(kwarg or {})}


class _Client:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Salt's arguments say where the master and the config are. Here both are the run's."""
        self.opts = data.opts

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """There is no connection to close."""


class Minion(_Client):
    """The loaders of the run in progress."""

    functions, states, utils = functions.execution, functions.states, functions.utils


class Caller(_Client):
    @property
    def sminion(self) -> Minion:
        return Minion()

    def cmd(self, fun: str, /, *args: Any, **kwargs: Any) -> Any:
        if data.opts.get("__role") == "master":
            return link.ask("call_as_minion", function=fun, args=args, kwargs=kwargs)
        return functions.execution[fun](*args, **kwargs)

    function = cmd


class RunnerClient(_Client):
    functions = functions.runners

    def cmd(
        self,
        fun: str,
        arg: Iterable[Any] | None = None,
        pub_data: object = None,
        kwarg: dict[str, Any] | None = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        if full_return:
            return functions.execution["saltutil.runner"](fun, arg=arg, kwarg=kwarg, full_return=True)
        args, kwargs = arguments(arg or (), kwarg, as_yaml=True)
        return functions.runners[fun](*args, **kwargs)


def _job(
    tgt: Any, tgt_type: str, fun: str, arg: Iterable[Any], kwarg: dict[str, Any] | None
) -> dict[str, Any]:
    """The reply of each minion that the target means. It tells of a failure, and does not raise it."""
    args, kwargs = arguments(arg, kwarg)
    replies: dict[str, Any] = link.ask(
        "publish", target=tgt, kind=tgt_type, function=fun, args=args, kwargs=kwargs
    )
    return replies


class LocalClient(_Client):
    def cmd(
        self,
        tgt: Any,
        fun: str | Sequence[str],
        arg: Sequence[Any] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        full_return: bool = False,
        kwarg: dict[str, Any] | None = None,
        expect_minions: bool = False,
    ) -> dict[str, Any]:
        """`timeout` and `expect_minions` are about minions that do not answer, and this one always does."""
        if ret or jid:
            raise errors.Usage("saltern does not support 'ret' or 'jid' in LocalClient")
        if isinstance(fun, str):
            replies = _job(tgt, tgt_type, fun, arg, kwarg)
        else:
            replies = {}
            for name, its_arg in zip(fun, arg or [()] * len(fun)):
                for minion, reply in _job(tgt, tgt_type, name, its_arg, None).items():
                    for key in ("ret", "retcode"):
                        replies.setdefault(minion, {}).setdefault(key, {})[name] = reply[key]
        return {minion: reply if full_return else reply["ret"] for minion, reply in replies.items()}

    def cmd_full_return(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.cmd(*args, **{**kwargs, "full_return": True})

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
        if returned := self.cmd_full_return(*args, **kwargs):
            yield returned

    cmd_iter_no_block = cmd_iter


def get_local_client(*args: Any, **kwargs: Any) -> LocalClient:
    return LocalClient(*args, **kwargs)
