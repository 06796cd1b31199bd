"""A module that reads the config, usually to make a client, gets the options of the run."""

from __future__ import annotations

import copy
import os
from typing import Any

from saltern_host import data


def minion_config(path: str | None = None, **ignored: Any) -> dict[str, Any]:
    ours = os.path.dirname(data.opts.get("conf_file") or "")
    if path and os.path.dirname(path) not in (ours, "/etc/salt"):
        raise NotImplementedError(f"saltern gives a module the config of its run, and can't read {path}")
    return copy.deepcopy(data.opts.value())


master_config = client_config = minion_config
