"""The loaders of the run in progress."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Mapping

from saltern_host import data, functions, link

MATCHERS = (
    "compound",
    "glob",
    "grain",
    "grain_pcre",
    "ipcidr",
    "list",
    "nodegroup",
    "pcre",
    "pillar",
    "pillar_pcre",
    "pillar_exact",
)


def _match(
    kind: str,
    own: Mapping[str, Any],
    tgt: Any,
    opts: Mapping[str, Any] | None = None,
    minion_id: str | None = None,
) -> bool:
    other = minion_id or (opts or own).get("id")
    if other not in (None, data.opts["id"]):
        raise NotImplementedError(f"saltern can match this machine only, and not {other}")
    return bool(link.ask("matches", kind=kind, target=tgt))


def matchers(opts: Mapping[str, Any], **ignored: Any) -> dict[str, Callable[..., bool]]:
    return {f"{kind}_match.match": partial(_match, kind, opts) for kind in MATCHERS}


def minion_mods(opts: object, *args: Any, **kwargs: Any) -> functions.Functions:
    return functions.execution


def states(opts: object, *args: Any, **kwargs: Any) -> functions.Functions:
    return functions.states


def runner(opts: object, *args: Any, **kwargs: Any) -> functions.Functions:
    return functions.runners


def utils(opts: object, *args: Any, **kwargs: Any) -> functions.Functions:
    return functions.utils


def grains(opts: object, *args: Any, **kwargs: Any) -> dict[str, Any]:
    return data.grains.copy()
