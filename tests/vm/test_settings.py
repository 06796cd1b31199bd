"""The time zone, locales, the host name and mail aliases, beside the daemons that also keep them."""

from support import Case


class Settings(Case):
    def test_timedated_sets_the_zone_and_the_clock(self) -> None:
        self.assertIs(self.call("timezone.set_hwclock", "localtime"), True)
        self.assertIn("LocalRTC=yes", self.sh("timedatectl show"))
        results = self.converge("Asia/Kolkata: timezone.system")
        self.assertEqual(results["Asia/Kolkata"]["changes"], {"timezone": "Asia/Kolkata", "utc": True})
        told = set(self.sh("timedatectl show; date +%z").split())
        self.assertLessEqual({"Timezone=Asia/Kolkata", "LocalRTC=no", "+0530"}, told)

    def test_the_zone_is_set_though_timedated_has_missed_a_change(self) -> None:
        self.write("/srv/salt/main.sls", "Europe/Oslo: timezone.system")
        self.sh("""
            timedatectl set-timezone Europe/Oslo
            ln -sf /usr/share/zoneinfo/Asia/Tokyo /etc/localtime
            printf '0.0 0 0.0\\n0\\nLOCAL\\n' >/etc/adjtime
        """)
        self.assert_changed(self.apply(None), "Europe/Oslo")
        self.assertRegex(self.sh("readlink /etc/localtime"), "Europe/Oslo$")
        self.assertEqual(self.call("timezone.get_hwclock"), "UTC")

    def test_localed_sees_the_default_locale(self) -> None:
        self.converge("C.UTF-8: locale.system")
        self.assertIn("LANG=C.UTF-8", self.sh("localectl status"))

    def test_localedef_builds_a_locale_where_there_is_no_list(self) -> None:
        self.sh("mv /etc/locale.gen /run")
        self.addCleanup(self.sh, "mv /run/locale.gen /etc")
        # Any language's rules for sorting would take a minute to compile here.
        self.converge("C.ISO-8859-15: locale.present")
        self.assertEqual(self.sh("LC_ALL=C.ISO-8859-15 locale charmap"), "ISO-8859-15")

    def test_the_host_is_renamed(self) -> None:
        self.addCleanup(self.call, "network.mod_hostname", "node1")
        name = "web-1.example.test"
        self.assertIs(self.call("network.mod_hostname", name), True)
        self.assertIn("hostname is invalid", self.sh("! saltern call network.mod_hostname web_2 2>&1"))
        self.assertEqual(self.sh("uname -n; cat /etc/hostname").split(), [name, name])
        self.assertIn(name, self.sh("cat /etc/hosts").split())

    def test_postfix_sees_an_alias(self) -> None:
        self.converge("keeper: {alias.present: [target: ann]}")
        self.assertEqual(self.sh("postalias -q keeper hash:/etc/aliases"), "ann")
        self.apply("keeper: alias.absent")
        self.sh("! postalias -q keeper hash:/etc/aliases")

    def test_the_functions_that_describe_routes_and_logins(self) -> None:
        self.addCleanup(self.sh, "ip link delete near")
        self.sh("""
            ip link add near up type ifb
            ip link set near arp on
            ip address add 192.0.2.7/24 dev near
            ip route add 198.51.100.0/24 via 192.0.2.1
            ip neighbour add 192.0.2.1 lladdr 02:00:00:00:00:05 dev near
        """)
        login = (
            "[7] [00001] [ts/0] [root] [pts/0] [192.0.2.9] [192.0.2.9] [2024-01-01T09:15:00,000000+00:00]\n"
        )
        self.sh("utmpdump --reverse >>/run/utmp", login)
        seen = self.evaluate(
            route="salt.network.get_route('198.51.100.1')",
            neighbours="salt.network.ip_neighs()",
            users="salt.status.w() | map(attribute='user') | list",
        )
        route = {
            "destination": "198.51.100.1",
            "gateway": "192.0.2.1",
            "interface": "near",
            "source": "192.0.2.7",
        }
        self.assertEqual(seen["route"], route)
        self.assertEqual(seen["neighbours"], {"02:00:00:00:00:05": "192.0.2.1"})
        self.assertEqual(seen["users"], ["root"])
