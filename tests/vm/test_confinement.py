"""Limits by cgroup v2, and the sandbox on a kernel whose Landlock knows no sockets."""

from support import Case

HOARD = "import time\nheld = b'x' * (200 << 20)\ntime.sleep(300)\n"
FORK = "import os, time\nfor _ in range(40):\n    os.system('setsid sleep 301 >/dev/null 2>&1 &')\n"
# Prints the share of a core that it got.
SPIN = """
import time
began, used = time.monotonic(), time.process_time()
while time.monotonic() < began + 3:
    pass
with open("/srv/shares", "a") as shares:
    print((time.process_time() - used) / (time.monotonic() - began), file=shares)
"""
MODULE = """
def here(name):
    exec(open("/srv/code.py").read(), {})
    return dict(name=name, result=True, changes={}, comment="")

def in_child(name):
    (inner,) = __salt__["state.single"]("cmd.run", "python3 /srv/code.py").values()
    return dict(name=name, result=inner["result"], changes={}, comment="")
"""
WAYS = ("command", "module", "child")
CGROUPS = "find /sys/fs/cgroup -name 'saltern-job-*'"


class Confinement(Case):
    def three_ways(self, limits: str, code: str) -> str:
        self.write("/srv/code.py", code)
        self.write("/srv/salt/_states/confined.py", MODULE)
        return f"""
            command: {{cmd.run: [name: python3 /srv/code.py, state_limits: {limits}]}}
            module: {{confined.here: [state_limits: {limits}]}}
            child: {{confined.in_child: [state_limits: {limits}]}}
            after: test.nop
        """

    def assert_hit(self, limit: str, code: str) -> None:
        results = self.apply(self.three_ways(f"{{{limit}}}", code), failing=WAYS)
        for way in WAYS:
            self.assertIn(f"hit the limit '{limit}'", results[way]["comment"])
        self.assertEqual(self.sh(CGROUPS), "")

    def test_the_doctor_finds_cgroups(self) -> None:
        found = self.saltern("doctor")
        self.assertEqual({it["by"] for it in found["state_limits"].values()}, {"cgroup v2"})
        self.assertTrue(all(it["enforced"] for it in found["state_sandbox"].values()), found)

    def test_memory(self) -> None:
        self.assert_hit("memory: 100M", HOARD)

    def test_processes(self) -> None:
        self.assert_hit("processes: 20", FORK)
        self.sh("! pgrep -fx 'sleep 301'")

    def test_cpu(self) -> None:
        self.apply(self.three_ways("{cpu: 40%}", SPIN))
        shares = [float(share) for share in self.sh("cat /srv/shares").split()]
        self.assertEqual([share < 0.5 for share in shares], [True] * 3, shares)

    def test_a_service_stays_under_its_limits_and_its_cgroup_goes_after_it(self) -> None:
        self.apply("""
            service:
              cmd.run:
                - name: setsid sleep 302 >/dev/null 2>&1 & echo $! > /srv/service
                - state_limits: {memory: 100M, cpu: 90%, processes: 30}
        """)
        self.sh("systemctl daemon-reload; grep saltern-job- /proc/$(cat /srv/service)/cgroup")
        limits = self.sh(f"cd $({CGROUPS}); cat memory.max cpu.max pids.max; kill $(cat /srv/service)")
        self.assertEqual(limits.split("\n"), [str(100 << 20), "90000 100000", "30"])
        self.apply("next: {test.nop: [state_limits: {memory: 100M}]}")
        self.assertEqual(self.sh(CGROUPS), "")

    def test_a_sandboxed_dry_run_reaches_neither_systemd_nor_the_kernels_settings(self) -> None:
        self.write(
            "/etc/systemd/system/meddle.service", "[Service]\nType=oneshot\nExecStart=touch /srv/meddled\n"
        )
        states = """
            unit: {test.nop: [unless: systemctl start meddle]}
            setting: {test.nop: [unless: echo 33 > /proc/sys/vm/vfs_cache_pressure]}
        """
        self.apply(states, "test=True", "--sandbox")
        self.sh("test ! -e /srv/meddled; test $(cat /proc/sys/vm/vfs_cache_pressure) = 100")
        self.apply(None, "test=True")
        self.sh("test -e /srv/meddled; test $(cat /proc/sys/vm/vfs_cache_pressure) = 33")
