#!/usr/bin/python3
"""dscl, dseditgroup and dscacheutil, with the messages and statuses of their source in Apple's DSTools.

The C library sees a change only once the cache is flushed, which here writes /etc/passwd and /etc/group.
"""

from __future__ import annotations

import json
import plistlib
import sys
from pathlib import Path
from typing import Dict, List, NoReturn

Record = Dict[str, List[str]]
STORE = Path("/run/directory.json")
FILES = {"Users": Path("/etc/passwd"), "Groups": Path("/etc/group")}
FIELDS = {
    "Users": "RecordName Password UniqueID PrimaryGroupID RealName NFSHomeDirectory UserShell",
    "Groups": "RecordName Password PrimaryGroupID GroupMembership",
}


def from_file(kind: str) -> list[Record]:
    rows = (zip(FIELDS[kind].split(), line.split(":")) for line in FILES[kind].read_text().splitlines())
    return [{key: [value] for key, value in row} for row in rows]


node: dict[str, list[Record]] = (
    json.loads(STORE.read_text()) if STORE.exists() else {kind: from_file(kind) for kind in FILES}
)


def fail(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status % 256)


def find(kind: str, name: str) -> Record | None:
    return next((it for it in node[kind] if it["RecordName"][0].lower() == name.lower()), None)


def typed() -> list[str]:
    print("Password: ", end="", file=sys.stderr)
    return [sys.stdin.readline().rstrip("\n")[:128]]


def dscl(words: list[str]) -> None:
    if words[:3] == ["-plist", ".", "-readall"]:
        records = node[words[3].strip("/")]
        shown = [{f"dsAttrTypeStandard:{key}": it[key] for key in words[4:] if key in it} for it in records]
        sys.stdout.buffer.write(plistlib.dumps(shown))
        return
    _, verb, path, *rest = words
    kind, name = ("Users", path) if verb == "-authonly" else path.split("/")[1:]
    if verb == "-create" and not find(kind, name):
        node[kind].append({"RecordName": [name]})
    record = find(kind, name) or fail(14136, "<dscl_cmd> DS Error: -14136 (eDSRecordNotFound)")
    if verb == "-create":
        record.update({rest[0]: rest[1:]} if rest else {})
    elif verb == "-change":
        record[rest[0]][record[rest[0]].index(rest[1])] = rest[2]
    elif verb == "-delete" and rest:
        record[rest[0]].remove(rest[1])
    elif verb == "-delete":
        node[kind].remove(record)
    elif verb == "-passwd":
        record.update(Password=["********"], ShadowHashData=rest or typed())
    elif verb != "-authonly":
        fail(64, f"dscl: the stand-in has no {verb}")
    elif record.get("ShadowHashData") != (rest or typed()):
        fail(14090, "<dscl_cmd> DS Error: -14090 (eDSAuthFailed)")


def dseditgroup(words: list[str]) -> None:
    *flags, name = (word for word in words if word != "-q")
    given = dict(zip(flags[::2], flags[1::2]))
    taken = [gid for it in node["Groups"] for gid in it.get("PrimaryGroupID", [])]
    if given["-o"] == "create":
        if find("Groups", name):
            fail(73, "Operation cancelled because record could not be replaced")
        node["Groups"].append({"RecordName": [name]})
        given.setdefault("-i", next(str(gid) for gid in range(501, 999) if str(gid) not in taken))
    group = find("Groups", name) or fail(64, "Group not found.")
    if given["-o"] == "delete":
        node["Groups"].remove(group)
    if user := given.get("-a") or given.get("-d"):
        if not find("Users", user):
            fail(-14136, "Record was not found.")
        others = [it for it in group.get("GroupMembership", []) if it != user]
        group["GroupMembership"] = [*others, user] if "-a" in given else others
    if given.get("-i") in taken:
        fail(64, "GID already exists")
    if "-i" in given:
        group["PrimaryGroupID"] = [given["-i"]]


def dscacheutil(words: list[str]) -> None:
    assert words == ["-flushcache"]
    for kind, file in FILES.items():
        whole = [it for it in node[kind] if ("UniqueID" if kind == "Users" else "PrimaryGroupID") in it]
        rows = ([",".join(it.get(key, [])) for key in FIELDS[kind].split()] for it in whole)
        file.write_text("".join(":".join(row) + "\n" for row in rows))


try:
    {tool.__name__: tool for tool in (dscl, dseditgroup, dscacheutil)}[Path(sys.argv[0]).name](sys.argv[1:])
finally:
    STORE.write_text(json.dumps(node))
