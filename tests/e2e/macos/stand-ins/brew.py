#!/usr/bin/python3
"""brew, with the folders, JSON keys and messages of Homebrew's source. /srv/github stands for GitHub."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

PREFIX = Path(sys.argv[0]).parent.parent
TAPS = {f"{path.parent.name}/{path.name.split('-', 1)[1]}": path for path in PREFIX.glob("Library/Taps/*/*")}


def git(*words: str | Path) -> str:
    return subprocess.check_output(["git", *words], text=True).strip()


class Package:
    def __init__(self, tap: str, file: Path) -> None:
        self.tap, self.name, self.full_name = tap, file.stem, f"{tap}/{file.stem}"
        self.is_cask = file.parent.name == "Casks"
        self.version = re.findall('version "(.*)"', file.read_text())[0]
        self.aliases = [it.name for it in TAPS[tap].glob("Aliases/*") if it.samefile(file)]
        self.rack = PREFIX / ("Caskroom" if self.is_cask else "Cellar") / self.name
        self.kegs = sorted(keg.name for keg in self.rack.glob("*"))
        self.pin = PREFIX / "var/homebrew/pinned" / self.name

    def info(self) -> dict[str, Any]:
        both = {"tap": self.tap, "pinned": self.pin.exists()}
        if self.is_cask:
            names = {"token": self.name, "full_token": self.full_name}
            return {**both, **names, "version": self.version, "installed": next(iter(self.kegs), None)}
        return {
            **both,
            "name": self.name,
            "full_name": self.full_name,
            "aliases": self.aliases,
            "versions": {"stable": self.version, "head": None, "bottle": False},
            "revision": 0,
            "installed": [{"version": keg} for keg in self.kegs],
        }

    def outdated(self) -> dict[str, Any]:
        name = self.name if self.is_cask else self.full_name
        return {"name": name, "current_version": self.version, "pinned": self.pin.exists()}

    def install(self) -> None:
        if self.pin.exists():
            sys.exit(f"Error: Not upgrading 1 pinned package:\n{self.full_name} {self.version}")
        if self.is_cask or not os.getenv("HOMEBREW_NO_INSTALL_CLEANUP"):
            shutil.rmtree(self.rack, ignore_errors=True)
        program, link = self.rack / self.version / "bin" / self.name, PREFIX / "bin" / self.name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.touch()
        link.unlink(missing_ok=True)
        link.symlink_to(program)


PACKAGES = [Package(tap, file) for tap, path in TAPS.items() for file in path.glob("[FC]*/*.rb")]
INSTALLED = [package for package in PACKAGES if package.kegs]


def named(name: str) -> Package:
    found = next((it for it in PACKAGES if name in (it.name, it.full_name, *it.aliases)), None)
    return found or sys.exit(f'Error: No available formula with the name "{name}".')


def print_json(packages: list[Package], shape: Any) -> None:
    kinds = {"formulae": False, "casks": True}
    print(json.dumps({key: [shape(it) for it in packages if it.is_cask == kinds[key]] for key in kinds}))


def on_taps(verb: str, names: list[str]) -> None:
    if verb == "update":
        for path in TAPS.values():
            git("-C", path, "pull", "-q")
    elif verb == "tap-info":
        urls = {name: git("-C", path, "remote", "get-url", "origin") for name, path in TAPS.items()}
        print(json.dumps([{"name": name, "path": str(TAPS[name]), "remote": urls[name]} for name in TAPS]))
    elif verb == "untap":
        if any(package.tap == names[0] for package in INSTALLED):
            sys.exit(f"Error: Refusing to untap {names[0]} because it contains the following installed")
        shutil.rmtree(TAPS[names[0]])
    elif names:
        place = re.sub("/(homebrew-)?", "/homebrew-", names[0].lower())
        git("clone", "-q", (names[1:] or [f"/srv/github/{place}"])[0], PREFIX / "Library/Taps" / place)
    else:
        sys.stdout.writelines(f"{name}\n" for name in TAPS)


def on_packages(verb: str, flags: list[str], packages: list[Package]) -> None:
    if verb == "info":
        print_json(INSTALLED if "--installed" in flags else packages, Package.info)
    elif verb == "outdated":
        print_json([it for it in INSTALLED if it.version not in it.kegs], Package.outdated)
    elif verb in ("formulae", "casks"):
        sys.stdout.writelines(f"{it.full_name}\n" for it in PACKAGES if it.is_cask == (verb == "casks"))
    elif (verb, flags) == ("list", ["--pinned"]):
        sys.stdout.writelines(f"{it.name}\n" for it in INSTALLED if it.pin.exists())
    elif verb == "list":
        sys.stdout.writelines(f"{path}\n" for path in packages[0].rack.glob("*/bin/*"))
    elif verb in ("install", "upgrade"):
        for package in packages:
            package.install()
    elif verb == "uninstall":
        for it in packages:
            shutil.rmtree(it.rack if "--force" in flags else it.rack / it.kegs[-1])
    elif verb == "pin":
        packages[0].pin.mkdir(parents=True, exist_ok=True)
    elif verb == "unpin":
        packages[0].pin.rmdir()
    elif verb != "autoremove":
        sys.exit(f"Error: Unknown command: brew {verb}")


if os.getuid() == 0:
    sys.exit("Error: Running Homebrew as root is extremely dangerous and no longer supported.")
if not os.access(Path.home(), os.W_OK):
    sys.exit("Error: Permission denied")
command, *rest = sys.argv[1:]
operands = [word for word in rest if not word.startswith("-")]
if command in ("tap", "untap", "tap-info", "update"):
    on_taps(command, operands)
else:
    on_packages(command, [word for word in rest if word not in operands], list(map(named, operands)))
