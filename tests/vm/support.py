"""What the tests share: one machine, on which saltern is installed from its package."""

import io
import json
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any, ClassVar

from machine import Machine

REPOSITORY = Path(__file__).resolve().parents[2]
PACKAGE = "/srv/saltern.deb"
CONFIG = "file_client: local\nenable_fqdns_grains: False\n"

# The results of a run, by the ids of its states.
Results = dict[str, dict[str, Any]]


def install(machine: Machine, binary: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([REPOSITORY / "packaging/deb", binary, folder], check=True, stdout=subprocess.DEVNULL)
        machine.copy_in(next(Path(folder).glob("*.deb")), PACKAGE)
    Case.machine = machine
    Case().sh(f"dpkg --install {PACKAGE}; mkdir -p /srv/salt")
    Case().write("/etc/salt/minion", CONFIG)


def by_id(run: dict[str, Any]) -> Results:
    return {result["__id__"]: result for result in run.values()}


class Case(unittest.TestCase):
    """Tests share the machine, so each uses names of its own."""

    machine: ClassVar[Machine]
    maxDiff = None

    def sh(self, script: str, given: str = "") -> str:
        outcome = self.machine.run(["sh", "-ec", script], io.BytesIO(given.encode()))
        self.assertEqual(outcome.status, 0, f"{script}\n{outcome.stdout}{outcome.stderr}")
        return outcome.stdout.strip()

    def wait_until(self, condition: str) -> None:
        self.sh(f"for try in $(seq 240); do if {condition}; then exit; fi; sleep 0.5; done; exit 1")

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.sh(f"install -D -m {mode} /dev/stdin '{path}'", textwrap.dedent(text).lstrip("\n"))

    def show(self, unit: str, property: str) -> str:
        return self.sh(f"systemctl show --value --property {property} {unit}")

    def saltern(self, *words: str) -> Any:
        outcome = self.machine.run(["saltern", *words, "--out", "json"])
        self.assertTrue(outcome.stdout, outcome.stderr)
        return json.loads(outcome.stdout)

    def call(self, *words: str) -> Any:
        return self.saltern("call", *words)["local"]

    def evaluate(self, **expressions: str) -> dict[str, Any]:
        """The values of Jinja expressions, from one start of saltern."""
        lines = [f"{name}: {{{{ ({it}) | tojson }}}}\n" for name, it in expressions.items()]
        self.write("/srv/salt/values.sls", "".join(lines))
        values = self.call("slsutil.renderer", "salt://values.sls")
        self.assertIsInstance(values, dict)
        return values

    def apply(self, sls: str | None, *words: str, failing: tuple[str, ...] = ()) -> Results:
        """Applies these states, or else the last ones again. Just those in `failing` must fail."""
        if sls:
            self.write("/srv/salt/main.sls", sls)
        run = self.call("state.apply", "main", *words)
        self.assertIsInstance(run, dict)
        results = by_id(run)
        failed = {id: it["comment"] for id, it in results.items() if it["result"] is False}
        self.assertCountEqual(failed, failing, failed)
        return results

    def assert_changed(self, results: Results, *ids: str) -> None:
        """Just these states changed something, or in test mode would have."""
        changed = {id: it["comment"] for id, it in results.items() if it["changes"] or it["result"] is None}
        self.assertCountEqual(changed, ids, changed)

    def converge(self, sls: str) -> Results:
        """Every state predicts a change, makes one, and then has none to predict."""
        predicted = self.apply(sls, "test=True")
        self.assert_changed(predicted, *predicted)
        results = self.apply(None)
        self.assert_changed(results, *results)
        self.assert_changed(self.apply(None, "test=True"))
        return results
