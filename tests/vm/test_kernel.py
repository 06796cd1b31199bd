"""Kernel settings and modules."""

from support import Case


class Settings(Case):
    def test_a_setting_is_changed_and_written(self) -> None:
        self.converge("""
            vm.swappiness: {sysctl.present: [value: 11]}
            net.ipv4.tcp_rmem: {sysctl.present: [value: 4096 65536  999999, config: /etc/sysctl.d/net.conf]}
            net/ipv4/conf/lo/rp_filter: {sysctl.present: [value: 2]}
        """)
        now = self.sh("cd /proc/sys; cat vm/swappiness net/ipv4/tcp_rmem net/ipv4/conf/lo/rp_filter")
        self.assertEqual(now.split(), ["11", "4096", "65536", "999999", "2"])
        self.sh("sysctl -w vm.swappiness=12")
        self.assert_changed(self.apply(None), "vm.swappiness")
        self.assertEqual(self.call("sysctl.show")["vm.swappiness"], "11")

    def test_a_refused_value_does_not_take_the_place_of_a_good_one(self) -> None:
        states = """
            good: {sysctl.present: [name: vm.dirty_ratio, value: 21]}
            bad: {sysctl.present: [name: vm.dirty_ratio, value: 101]}
        """
        self.assertIn("Invalid argument", self.apply(states, failing=("bad",))["bad"]["comment"])
        self.assertEqual(self.sh("grep dirty_ratio /etc/sysctl.d/99-salt.conf"), "vm.dirty_ratio = 21")

    def test_a_value_that_the_kernel_shows_in_other_words_settles(self) -> None:
        states = """
            net.ipv4.ip_local_reserved_ports: {sysctl.present: [value: '8080,8081']}
            kernel.sysrq: {sysctl.present: [value: '0x10']}
        """
        self.assert_changed(self.apply(states), "net.ipv4.ip_local_reserved_ports", "kernel.sysrq")
        self.assert_changed(self.apply(None))


class Modules(Case):
    def loaded(self) -> set[str]:
        return set(self.sh("cut -d' ' -f1 /proc/modules").split())

    def test_modules_are_loaded_with_what_they_need_and_removed(self) -> None:
        results = self.converge("{nf-log-syslog: kmod.present, vxlan: {kmod.present: [persist: true]}}")
        self.assertLessEqual({"vxlan", "udp_tunnel"}, set(results["vxlan"]["changes"]))
        self.assertLessEqual({"nf_log_syslog", "vxlan", "udp_tunnel"}, self.loaded())
        states = "{ext4: kmod.present, nonesuch: kmod.present, udp_tunnel: kmod.absent}"
        results = self.apply(states, failing=("nonesuch", "udp_tunnel"))
        self.assert_changed(results)
        self.assertIn("in use", results["udp_tunnel"]["comment"])
        self.converge("{nf-log-syslog: kmod.absent, vxlan: {kmod.absent: [persist: true]}}")
        self.assertFalse({"nf_log_syslog", "vxlan"} & self.loaded())
        self.assertNotIn("vxlan", self.call("kmod.mod_list", "True"))

    def test_changed_parameters_are_kept_for_the_next_boot(self) -> None:
        self.sh("modprobe dummy; echo 'dummy numdummies=1' >>/etc/modules-load.d/salt_managed.conf")
        for count in (2, 4):
            self.converge(f"dummy numdummies={count}: {{kmod.present: [persist: true]}}")
        lines = self.sh(
            "grep -h dummy /etc/modules-load.d/salt_managed.conf /etc/modprobe.d/salt_managed.conf"
        )
        self.assertEqual(lines.splitlines(), ["dummy", "options dummy numdummies=4"])
        self.converge("dummy: {kmod.absent: [persist: true]}")

    def test_an_alias_stands_for_its_module(self) -> None:
        self.converge("rtnl-link-veth: kmod.present")
        self.assertIn("veth", self.loaded())
        self.converge("rtnl-link-veth: kmod.absent")
        self.assertNotIn("veth", self.loaded())
