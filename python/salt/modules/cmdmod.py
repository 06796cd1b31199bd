"""Grains modules import this to run commands, since Salt gives them no `__salt__`."""

from typing import Any, Callable

from saltern_host import functions


def _forward(name: str, **fixed: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: functions.execution[f"cmd.{name}"](*args, **{**fixed, **kwargs})


run, run_all, run_stdout, run_stderr = map(_forward, ("run", "run_all", "run_stdout", "run_stderr"))
retcode, shell = _forward("retcode"), _forward("shell")
_run_quiet = _forward("run", output_loglevel="quiet")
_run_all_quiet = _forward("run_all", output_loglevel="quiet")
_retcode_quiet = _forward("retcode", output_loglevel="quiet")
