"""The `service` states under a booted systemd."""

from support import Case

UNITS = "/etc/systemd/system"
SLEEPER = "ExecStart=/bin/sleep infinity"
INIT_SCRIPT = """
    #!/bin/sh
    ### BEGIN INIT INFO
    # Provides: elder
    # Required-Start:
    # Required-Stop:
    # Default-Start: 2 3 4 5
    # Default-Stop: 0 1 6
    ### END INIT INFO
    case $1 in
        start) start-stop-daemon --start --background --make-pidfile --pidfile /run/elder.pid \\
            --exec /bin/sleep -- infinity ;;
        stop) start-stop-daemon --stop --pidfile /run/elder.pid ;;
    esac
"""


class Services(Case):
    def unit(self, name: str, *settings: str) -> None:
        lines = ["[Service]", *settings, "[Install]", "WantedBy=multi-user.target"]
        self.write(f"{UNITS}/{name}.service", "\n".join(lines) + "\n")

    def status(self, unit: str) -> list[str]:
        return self.sh(f"systemctl is-active {unit} || :; systemctl is-enabled {unit} || :").split()

    def test_a_unit_and_an_instance_of_a_template_start_and_stop(self) -> None:
        self.unit("plain", SLEEPER)
        self.unit("pond@", SLEEPER)
        self.converge("""
            plain: {service.running: [enable: true]}
            pond@north: {service.running: [enable: true]}
            pond@south: service.enabled
        """)
        self.assertEqual(self.status("plain pond@north"), ["active", "active", "enabled", "enabled"])
        self.assertEqual(self.status("pond@south"), ["inactive", "enabled"])
        seen = self.evaluate(
            running="salt.service.get_running()",
            enabled="salt.service.get_enabled()",
            static="salt.service.get_static()",
            program="salt.service.show('plain').ExecStart.path",
            glob="salt.service.status('plai*')",
            available="[salt.service.available('pond@east'), salt.service.available('nonesuch')]",
        )
        self.assertLessEqual({"plain", "pond@north"}, set(seen["running"]))
        self.assertIn("plain", seen["enabled"])
        self.assertIn("systemd-journald", seen["static"])
        self.assertEqual(
            [seen["program"], seen["glob"], seen["available"]], ["/bin/sleep", {"plain": True}, [True, False]]
        )
        self.converge("""
            plain: {service.dead: [enable: false]}
            pond@north: service.dead
            pond@south: service.disabled
        """)
        self.assertEqual(self.status("plain pond@south"), ["inactive", "inactive", "disabled", "disabled"])
        self.assertEqual(self.status("pond@north"), ["inactive", "enabled"])

    def test_a_watch_restarts_or_reloads(self) -> None:
        self.unit("restarted", SLEEPER)
        self.unit("reloaded", SLEEPER, "ExecReload=/bin/touch /run/reloaded")
        self.unit("forced", SLEEPER)
        self.unit("rigid", SLEEPER)
        names = ["restarted", "reloaded", "forced", "rigid"]
        self.sh(f"systemctl start {' '.join(names)}")
        before = [self.show(name, "MainPID") for name in names]
        states = """
            cause: test.succeed_with_changes
            restarted: {service.running: [watch: [cause]]}
            reloaded: {service.running: [reload: true, watch: [cause]]}
            forced: {service.running: [reload: true, force: true, no_block: false, watch: [cause]]}
            rigid: {service.running: [reload: true, watch: [cause]]}
        """
        self.assertIn("not applicable", self.apply(states, failing=("rigid",))["rigid"]["comment"])
        kept = [self.show(name, "MainPID") == pid for name, pid in zip(names, before, strict=True)]
        self.assertEqual(kept, [False, True, False, True])
        self.sh("test -e /run/reloaded")

    def test_a_changed_unit_file_is_read_before_a_restart(self) -> None:
        self.unit("edited", "ExecStart=/bin/sleep 1001")
        self.sh("systemctl start edited")
        self.apply(f"""
            {UNITS}/edited.service: {{file.replace: [pattern: '1001', repl: '1002', backup: false]}}
            edited: {{service.running: [watch: [file: {UNITS}/edited.service]]}}
        """)
        self.assertIn("1002", self.sh(f"cat /proc/{self.show('edited', 'MainPID')}/cmdline"))

    def test_a_first_drop_in_is_read_before_a_restart(self) -> None:
        self.unit("extended", SLEEPER)
        self.sh("systemctl daemon-reload; systemctl start extended")
        self.apply(f"""
            drop-in:
              file.managed:
                - name: {UNITS}/extended.service.d/more.conf
                - contents: ['[Service]', Environment=TIDE=high]
                - makedirs: true
            extended: {{service.running: [watch: [drop-in]]}}
        """)
        self.assertIn("TIDE=high", self.sh(f"cat /proc/{self.show('extended', 'MainPID')}/environ"))

    def test_a_mask_keeps_a_unit_down_until_it_is_lifted(self) -> None:
        self.write("/lib/systemd/system/hidden.service", f"[Service]\n{SLEEPER}\n")
        self.write("/lib/systemd/system/veiled.service", f"[Service]\n{SLEEPER}\n")
        self.converge("{hidden: service.masked, veiled: {service.masked: [runtime: true]}}")
        self.assertEqual(self.status("hidden veiled")[2:], ["masked", "masked-runtime"])
        states = """
            refused: {service.running: [name: hidden]}
            hidden: {service.running: [unmask: true]}
            lifted: {service.unmasked: [name: veiled, runtime: true]}
            veiled: service.running
        """
        self.assertIn("masked", self.apply(states, failing=("refused",))["refused"]["comment"])
        self.assertEqual(self.status("hidden veiled")[:2], ["active", "active"])

    def test_a_crash_loop_is_neither_running_nor_dead(self) -> None:
        self.unit("looping", "ExecStart=/bin/false", "Restart=always", "RestartSec=1h")
        self.sh("systemctl start looping")
        self.wait_until("systemctl show looping | grep -qx SubState=auto-restart")
        self.assertIs(self.call("service.status", "looping"), False)
        self.converge("looping: service.dead")
        self.assertIn(self.show("looping", "ActiveState"), ["inactive", "failed"])

    def test_a_start_fails_with_its_unit_and_no_block_does_not_wait(self) -> None:
        self.unit("broken", "Type=exec", "ExecStart=/nonesuch")
        self.unit("brief", "ExecStart=/bin/false")
        self.unit("slow", "Type=notify", "TimeoutStartSec=infinity", SLEEPER)
        states = """
            broken: service.running
            brief: {service.running: [init_delay: 1]}
            nonesuch: service.running
            slow: {service.running: [no_block: true]}
        """
        results = self.apply(states, failing=("broken", "brief", "nonesuch"))
        self.assertIn("broken.service failed", results["broken"]["comment"])
        self.assertEqual(self.show("slow", "ActiveState"), "activating")
        self.assert_changed(self.apply("{slow: service.dead, broken: service.dead}"), "slow")

    def test_a_new_init_script_becomes_a_unit(self) -> None:
        self.write("/etc/init.d/elder", INIT_SCRIPT, mode="755")
        self.converge("elder: {service.running: [enable: true]}")
        self.sh("kill -0 $(cat /run/elder.pid); test -L /etc/rc5.d/S01elder")
        self.converge("elder: {service.dead: [enable: false]}")
        self.sh("test ! -e /proc/$(cat /run/elder.pid); test ! -L /etc/rc5.d/S01elder")
