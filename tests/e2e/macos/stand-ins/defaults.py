#!/usr/bin/python3
"""defaults and `plutil -convert binary1`, after their manuals."""

import plistlib
import sys
from pathlib import Path

TYPES = {"int": "integer", "bool": "boolean", "str": "string", "datetime": "date", "bytes": "data"}

if Path(sys.argv[0]).name == "plutil":
    file = Path(sys.argv[-1])
    file.write_bytes(plistlib.dumps(plistlib.loads(file.read_bytes()), fmt=plistlib.FMT_BINARY))
    sys.exit()

verb, domain, key, *value = sys.argv[1:]
file = Path.home() / "Library/Preferences" / f"{domain}.plist"
preferences = plistlib.loads(file.read_bytes()) if file.exists() else {}
if (verb, key) == ("export", "-"):
    sys.stdout.buffer.write(plistlib.dumps(preferences))
elif verb == "read-type":
    kind = type(preferences[key]).__name__
    print("Type is", TYPES.get(kind, kind))
else:
    if verb == "write":
        preferences[key] = plistlib.loads(value[0].encode())
    elif verb != "delete" or preferences.pop(key, None) is None:
        sys.exit(f"Domain ({domain}) not found.\nDefaults have not been changed.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(plistlib.dumps(preferences, fmt=plistlib.FMT_BINARY))
