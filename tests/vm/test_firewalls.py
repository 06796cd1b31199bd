"""The firewall cases of tests/e2e/system, which are skipped where a rule could load a host's module."""

from support import REPOSITORY, Case


class Firewalls(Case):
    def run_case(self, name: str) -> None:
        self.machine.copy_in(REPOSITORY / "scripts/conformance", "/run/tests/conformance")
        for file in (f"{name}.toml", f"{name}.json"):
            self.machine.copy_in(REPOSITORY / "tests/e2e/system/cases" / file, f"/run/tests/{file}")
        # This kernel is the test's own.
        self.write("/run/tests/prepare.sh", "no_modules_to_load() { :; }\n")
        self.addCleanup(self.sh, "rm -rf /etc/nftables /etc/iptables/*")
        self.sh(
            f"unshare --net python3 /run/tests/conformance --saltern /usr/bin/saltern /run/tests/{name}.toml"
        )

    def test_iptables(self) -> None:
        self.run_case("iptables")

    def test_nftables(self) -> None:
        self.run_case("nftables")

    def test_departures(self) -> None:
        self.run_case("firewall_departures")
