"""Salt's clients, for a world of one machine. They hold nothing, so they can be kept anywhere."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from . import data, errors, functions, link


def _arguments(arg: Iterable[Any], kwarg: dict[str, Any] | None) -> tuple[list[Any], dict[str, Any]]:
    """Keywords may come among the positional arguments, as `key=value` or in a marked dict."""
    args, kwargs = [], {}
    for item in arg:
        if isinstance(item, dict) and item.get("__kwarg__") is True:
            kwargs.update({key: value for key, value in item.items() if key != "__kwarg__"})
        elif isinstance(item, str) and (keyword := link.ask("keyword", text=item)):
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


class Caller(_Client):
    def cmd(self, fun: str, /, *args: Any, **kwargs: Any) -> Any:
        return functions.execution[fun](*args, **kwargs)

    function = cmd


class RunnerClient(_Client):
    def cmd(
        self,
        fun: str,
        arg: Iterable[Any] | None = None,
        pub_data: object = None,
        kwarg: dict[str, Any] | None = None,
        print_event: bool = True,
    ) -> Any:
        args, kwargs = _arguments(arg or (), kwarg)
        return functions.runners[fun](*args, **kwargs)


def _job(fun: str, arg: Iterable[Any], kwarg: dict[str, Any] | None) -> dict[str, Any]:
    """A minion reports a failure as text, and does not raise it in the client."""
    try:
        args, kwargs = _arguments(arg, kwarg)
        value = functions.execution[fun](*args, **kwargs)
        return {"ret": value, "retcode": data.context.pop("retcode", 0)}
    except errors.Unavailable as error:
        return {"ret": str(error), "retcode": 254}
    except Exception as error:
        return {"ret": f"ERROR: {errors.describe(error)['message']}", "retcode": 1}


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
        if ret:
            raise errors.Usage("saltern has no returners")
        if not link.ask("matches", kind=tgt_type, target=tgt):
            return {}
        if isinstance(fun, str):
            job = _job(fun, arg, kwarg)
        else:
            jobs = {name: _job(name, its, None) for name, its in zip(fun, arg or [()] * len(fun))}
            job = {key: {name: it[key] for name, it in jobs.items()} for key in ("ret", "retcode")}
        return {data.opts["id"]: job if full_return else job["ret"]}

    def cmd_full_return(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.cmd(*args, **{**kwargs, "full_return": True})

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
        if returned := self.cmd_full_return(*args, **kwargs):
            yield returned

    cmd_iter_no_block = cmd_iter


def get_local_client(*args: Any, **kwargs: Any) -> LocalClient:
    return LocalClient(*args, **kwargs)
