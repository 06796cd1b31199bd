#!/usr/bin/python3
"""launchctl, after its manual and, for the output and the statuses, after what `brew services` expects.

It starts no process. A job gets its id only when it is kicked, and outlasts its `bootout` by one `print`.
"""

from __future__ import annotations

import json
import os
import plistlib
import sys
from pathlib import Path
from typing import Any, NoReturn

STORE = Path("/run/launchd/state")
os.umask(0)
state: dict[str, Any] = json.loads(STORE.read_text()) if STORE.exists() else {"jobs": {}, "disabled": {}}
jobs, disabled = state["jobs"], state["disabled"]


def fail(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def loaded(target: str) -> Any:
    return jobs.get(target) or fail(113, f'Bad request.\nCould not find service "{target}" in domain')


def lasting(target: str) -> str:
    return target.replace("gui/", "user/")


def launchctl(verb: str, words: list[str]) -> None:
    target = words[-1] if words else ""
    if verb == "bootstrap":
        plist = plistlib.loads(Path(words[1]).read_bytes())
        target = f"{words[0]}/{plist['Label']}"
        if target in jobs or disabled.get(lasting(target), plist.get("Disabled")):
            fail(5, "Bootstrap failed: 5: Input/output error")
        jobs[target] = {"crashes": plist.get("Program") == "/usr/bin/false", "pid": os.getenv("JOB_PID")}
    elif verb == "kickstart":
        job = loaded(target)
        if not job["crashes"] and (not job["pid"] or "-k" in words):
            job["pid"] = os.getpid()
    elif verb == "bootout":
        loaded(target)["ending"] = True
        fail(36, "Boot-out failed: 36: Operation now in progress")
    elif verb == "print":
        job = loaded(target)
        process = f"running\n\tpid = {job['pid']}" if job["pid"] else "not running"
        print(f"{target} = {{\n\tstate = {process}\n}}")
        if job.get("ending"):
            del jobs[target]
    elif verb in ("enable", "disable"):
        disabled[lasting(target)] = verb == "disable"
    elif verb == "print-disabled":
        print("disabled services = {")
        for known, is_disabled in disabled.items():
            domain, label = known.rsplit("/", 1)
            if domain == lasting(target):
                print(f'\t\t"{label}" => {"disabled" if is_disabled else "enabled"}')
        print("}")
    elif verb == "list" and words:
        print(f'{{\n\t"Label" = "{target}";\n\t"PID" = {loaded("system/" + target)["pid"]};\n}};')
    elif verb == "list":
        print("PID\tStatus\tLabel")
        for known, job in jobs.items():
            if known.startswith("system/"):
                print(job["pid"] or "-", 0, known.split("/")[1], sep="\t")
    else:
        fail(1, f"Unrecognized subcommand: {verb}")


try:
    launchctl(sys.argv[1], sys.argv[2:])
finally:
    STORE.write_text(json.dumps(state))
    with STORE.with_name("calls").open("a") as calls:
        print(*sys.argv[1:], file=calls)
