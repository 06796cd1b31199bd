"""The daemon, as the package's unit runs it."""

import time
from typing import Any

from support import CONFIG, PACKAGE, Case, by_id


class Daemon(Case):
    def setUp(self) -> None:
        self.sh("systemctl start saltern")
        self.addCleanup(self.sh, "systemctl disable --now saltern")
        self.addCleanup(self.write, "/etc/salt/minion", CONFIG)

    def pid(self) -> str:
        return self.show("saltern", "MainPID")

    def statuses(self) -> dict[str, Any]:
        return {job["jid"]: job["status"] for job in self.saltern("jobs", "list")}

    def test_it_answers_once_it_is_started_and_feeds_the_watchdog(self) -> None:
        self.assertEqual(str(self.saltern("daemon", "status")["pid"]), self.pid())
        fed = self.show("saltern", "WatchdogTimestampMonotonic")
        self.wait_until(f"sleep 3; [ $(systemctl show -P WatchdogTimestampMonotonic saltern) != {fed} ]")
        self.assertEqual(self.show("saltern", "NRestarts"), "0")

    def test_a_reload_takes_a_good_config_and_refuses_a_bad_one(self) -> None:
        pid = self.pid()
        self.write("/etc/salt/minion", CONFIG + "tide: high\n")
        self.sh("systemctl reload saltern")
        self.write("/etc/salt/minion", "tide: [")
        self.sh("! systemctl reload saltern")
        self.write("/etc/salt/minion", CONFIG)
        self.assertEqual(self.call("--daemon", "config.get", "tide"), "high")
        self.assertEqual([self.show("saltern", "ActiveState"), self.pid()], ["active", pid])

    def test_it_is_started_again_after_a_crash(self) -> None:
        pid = self.pid()
        self.sh(f"kill -KILL {pid}")
        self.wait_until("[ $(systemctl show -P NRestarts saltern) = 1 ] && systemctl -q is-active saltern")
        self.assertIs(self.call("--daemon", "test.ping"), True)

    def test_a_state_restarts_it_and_the_run_goes_on(self) -> None:
        pid = self.pid()
        states = """
            lasting: {cmd.run: [name: 'sleep 1h >/dev/null 2>&1 & echo $! >/run/lasting']}
            saltern: {service.running: [watch: [lasting]]}
            again: {service.running: [name: saltern]}
            after: {cmd.run: [name: "true"]}
        """
        results = self.apply(states, "--daemon")
        self.assertTrue(results["saltern"]["changes"])
        self.wait_until(f"[ ! -e /proc/{pid} ] && systemctl -q is-active saltern")
        self.assertNotEqual(self.pid(), pid)
        self.sh("kill $(cat /run/lasting)")

    def test_a_state_stops_it(self) -> None:
        self.assert_changed(self.apply("saltern: service.dead", "--daemon"), "saltern")
        self.wait_until("[ $(systemctl show -P ActiveState saltern) = inactive ]")

    def test_a_state_upgrades_its_package_in_mid_run(self) -> None:
        # A byte at its end makes the program another build.
        self.sh(f"""
            dpkg-deb --raw-extract {PACKAGE} /srv/newer
            sed -i 's/^Version: .*/&+1/' /srv/newer/DEBIAN/control
            echo >>/srv/newer/usr/bin/saltern
            dpkg-deb -Znone --build /srv/newer /srv/newer.deb
        """)
        pid = self.pid()
        states = """
            upgrade: {pkg.installed: [sources: [saltern: /srv/newer.deb]]}
            {% for at in range(3) %}
            crash {{ at }}: {cmd.run: [name: 'kill -KILL $PPID', require: [upgrade]]}
            {% endfor %}
            on a new worker: {cmd.run: [name: 'readlink /proc/$PPID/exe']}
        """
        results = self.apply(states, "--daemon", failing=("crash 0", "crash 1", "crash 2"))
        self.assertRegex(results["upgrade"]["changes"]["saltern"]["new"], r"\+1$")
        self.assertEqual(results["on a new worker"]["changes"]["stdout"], "/usr/bin/saltern (deleted)")
        self.assertEqual(self.pid(), pid)
        self.sh("systemctl restart saltern")
        self.assertEqual(self.sh(f"readlink /proc/{self.pid()}/exe"), "/usr/bin/saltern")

    def test_after_a_power_cut_it_starts_with_the_journal_and_the_queue(self) -> None:
        self.write("/srv/edited", "old\n")
        self.write("/srv/salt/queued.sls", "echo ran >>/srv/queued: cmd.run")
        states = """
            edit: {file.managed: [name: /srv/edited, contents: new]}
            stuck: {cmd.run: [name: 'touch /run/stuck; sleep 1h']}
            never: {cmd.run: [name: touch /srv/never]}
        """
        self.write("/srv/salt/cut.sls", states)
        # With commits an hour apart, only what saltern syncs reaches the disk.
        self.sh("""
            systemctl enable saltern
            mount -o remount,commit=3600 /
            sysctl -w vm.dirty_writeback_centisecs=0
            sync
        """)
        cut, queued = (self.sh(f"saltern apply --async {name}") for name in ("cut", "queued"))
        self.wait_until("[ -e /run/stuck ]")
        # The promise is all but the last second.
        time.sleep(2)
        self.sh("echo lost >/srv/unsynced")
        self.machine.cut_power()
        self.machine.boot()

        self.sh("test ! -s /srv/unsynced")
        self.assertEqual(self.show("saltern", "ActiveState"), "active")
        self.sh(f"saltern jobs watch {queued}")
        statuses = self.statuses()
        self.assertEqual([statuses[cut], statuses[queued]], ["interrupted", "succeeded"])
        self.assertIs(by_id(self.saltern("jobs", "show", cut)["return"])["edit"]["result"], True)
        self.assertEqual(self.sh("cat /srv/edited /srv/queued; test ! -e /srv/never").split(), ["new", "ran"])

        self.write("/srv/salt/cut.sls", states.replace("sleep 1h", "true"))
        self.assertCountEqual(by_id(self.saltern("jobs", "retry", cut)["local"]), ["stuck", "never"])
