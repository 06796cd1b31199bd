"""What outlasts a boot, and the functions that stop the machine."""

from support import Case


class Boot(Case):
    def stop_machine(self, function: str) -> None:
        # The agent ends with the machine, so it could not wait for the call.
        self.sh(f"systemd-run --no-block saltern call {function}")

    def test_what_states_set_is_in_force_after_a_reboot(self) -> None:
        self.sh("""
            truncate -s 16M /srv/lasting.img; mkfs.ext4 -q /srv/lasting.img
            fallocate -l 8M /srv/lasting.swap; chmod 600 /srv/lasting.swap; mkswap /srv/lasting.swap
        """)
        self.apply("""
            vm.vfs_cache_pressure: {sysctl.present: [value: 77]}
            tun: {kmod.present: [persist: true]}
            nbd nbds_max=3: {kmod.present: [persist: true]}
            /mnt/still here:
              mount.mounted: [device: /srv/lasting.img, fstype: ext4, opts: loop, mkmnt: true]
            /srv/lasting.swap: mount.swap
            cron: {service.running: [enable: true]}
            netfilter-persistent: service.enabled
            rule:
              iptables.append: [table: filter, chain: FORWARD, source: 192.0.2.9, jump: DROP, save: true]
        """)
        self.addCleanup(self.sh, "swapoff -a; sed -i /lasting/d /etc/fstab")
        self.addCleanup(self.sh, "systemctl disable cron netfilter-persistent")
        self.stop_machine("system.reboot")
        console = self.machine.wait_until_off()
        self.machine.boot()
        self.assertIn("Restarting system", console)
        self.assertEqual(self.sh("cat /sys/module/nbd/parameters/nbds_max"), "3")
        self.assertEqual(self.show("systemd-modules-load", "Result"), "success")
        self.assert_changed(self.apply(None, "test=True"))

    def test_a_shutdown_is_planned_and_the_power_is_turned_off(self) -> None:
        self.call("system.shutdown", "30")
        self.assertIn("MODE=poweroff", self.sh("cat /run/systemd/shutdown/scheduled; shutdown -c"))
        self.stop_machine("system.poweroff")
        console = self.machine.wait_until_off()
        self.machine.boot()
        self.assertIn("Power down", console)
