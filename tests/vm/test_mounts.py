"""File systems and swap, on loop devices."""

from support import Case


class Mounts(Case):
    def setUp(self) -> None:
        self.sh("cp /etc/fstab /run/fstab")
        # An entry for a loop device that is gone would hold up the next boot.
        self.addCleanup(self.sh, "cp /run/fstab /etc/fstab")

    def device(self, label: str, program: str = "mkfs.ext4 -q") -> str:
        file = f"/srv/{label}.img"
        return self.sh(f"truncate -s 16M {file}; {program} -L {label} {file} >&2; losetup -f --show {file}")

    def options(self, point: str) -> set[str]:
        return set(self.sh(f"findmnt -no OPTIONS '{point}'").split(","))

    def test_a_device_is_found_by_any_of_its_names(self) -> None:
        devices = [self.device(label) for label in ("path", "label", "uuid", "entry")]
        uuid = self.sh(f"blkid -o value -s UUID {devices[2]}")
        self.sh("truncate -s 16M /srv/file.img; mkfs.ext4 -q /srv/file.img; mkdir /mnt/entry")
        self.converge(f"""
            /mnt/a path: {{mount.mounted: [device: {devices[0]}, fstype: ext4, mkmnt: true]}}
            /mnt/label: {{mount.mounted: [device: LABEL=label, fstype: ext4, mkmnt: true]}}
            /mnt/uuid: {{mount.mounted: [device: UUID={uuid}, fstype: ext4, mkmnt: true]}}
            /mnt/file: {{mount.mounted: [device: /srv/file.img, fstype: ext4, opts: loop, mkmnt: true]}}
            {devices[3]}: {{mount.fstab_present: [fs_file: /mnt/entry, fs_vfstype: ext4, mount_by: label]}}
        """)
        sources = "for at in 'a path' label uuid entry; do findmnt -no SOURCE \"/mnt/$at\"; done"
        self.assertEqual(self.sh(sources).split(), devices)
        self.sh("grep -q ^LABEL=entry /etc/fstab; findmnt --verify")
        self.converge("""
            /mnt/a path: {mount.unmounted: [persist: true]}
            /mnt/file: {mount.unmounted: [persist: true]}
            /mnt/uuid: mount.unmounted
            /mnt/label: {mount.mounted: [device: LABEL=path, fstype: ext4, match_on: name]}
        """)
        self.assertEqual(self.sh("findmnt -no SOURCE /mnt/label"), devices[0])
        self.assertNotRegex(self.sh("cat /proc/mounts /etc/fstab"), "040path|/mnt/file")

    def test_options_are_added_and_dropped(self) -> None:
        state = (
            f"/mnt/tuned: {{mount.mounted: [device: {self.device('tuned')}, fstype: ext4, mkmnt: true, %s]}}"
        )
        self.apply(state % "opts: defaults")
        self.converge(state % "opts: [ro, noexec, noatime]")
        self.assertLessEqual({"ro", "noexec", "noatime"}, self.options("/mnt/tuned"))
        self.converge(state % "opts: defaults")
        self.assertEqual(self.options("/mnt/tuned"), {"rw", "relatime"})

    def test_options_that_the_kernel_does_not_show_settle(self) -> None:
        self.converge(f"""
            /mnt/usual:
              mount.mounted:
                - device: {self.device("usual")}
                - fstype: ext4
                - opts: acl,user_xattr,data=ordered,errors=continue,strictatime,X-mount.mkdir
                - mkmnt: true
            /mnt/memory:
              mount.mounted:
                - device: tmpfs
                - fstype: tmpfs
                - opts: mode=1777,uid=root,size=1000000
                - mkmnt: true
        """)

    def test_a_default_may_be_dropped_and_a_source_may_be_yet_to_come(self) -> None:
        memory = "/mnt/plain: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: '%s', mkmnt: true]}"
        self.converge(memory % "size=1m,mode=1777")
        self.converge(memory % "size=1m")
        self.converge("""
            /srv/later: file.directory
            /mnt/plain: {mount.mounted: [device: /srv/later, fstype: none, opts: bind]}
        """)

    def test_a_remount_that_has_no_effect_is_no_change(self) -> None:
        states = """
            /mnt/fixed:
              mount.mounted: [device: tmpfs, fstype: tmpfs, opts: mode=%s, mkmnt: true, persist: false]
            /mnt/silent: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: huge=never, mkmnt: true]}
        """
        self.apply(states % "755")
        # tmpfs takes a mode only when it is mounted.
        results = self.apply(states % "700", failing=("/mnt/fixed",))
        self.assertIn("mode=700", results["/mnt/fixed"]["comment"])
        self.assert_changed(results)

    def test_a_bind_mount_follows_its_source_and_options(self) -> None:
        self.sh("mkdir -p /srv/east /srv/west /srv/own/inner; touch /srv/east/sunrise /srv/west/sunset")
        state = "/mnt/bound: {mount.mounted: [device: /srv/%s, fstype: none, opts: '%s', mkmnt: true]}\n"
        over_its_source = "/srv/own: {mount.mounted: [device: /srv/own/inner, fstype: none, opts: bind]}"
        self.converge(state % ("east", "bind") + over_its_source)
        self.converge(state % ("west", "bind,ro"))
        self.assertEqual(self.sh("ls /mnt/bound"), "sunset")
        self.assertIn("ro", self.options("/mnt/bound"))
        self.sh("cp /run/fstab /etc/fstab")
        self.apply(state % ("west", "bind,rw"))
        self.sh("touch /mnt/bound/dusk")

    def test_a_busy_file_system_stays(self) -> None:
        self.sh("mount -m -t tmpfs none /mnt/busy")
        self.sh("systemd-run -p Type=exec --working-directory /mnt/busy sleep 1h")
        results = self.apply("/mnt/busy: mount.unmounted", failing=("/mnt/busy",))
        self.assertIn("is busy", results["/mnt/busy"]["comment"])

    def test_swap_is_used_by_its_path_or_label(self) -> None:
        device = self.device("spare", "mkswap")
        self.sh("fallocate -l 8M /srv/swap; chmod 600 /srv/swap; mkswap /srv/swap")
        self.converge("{/srv/swap: mount.swap, LABEL=spare: mount.swap}")
        self.assertCountEqual(self.sh("swapon --noheadings --show=NAME").split(), ["/srv/swap", device])
        self.evaluate(off="[salt.mount.swapoff('/srv/swap'), salt.mount.swapoff('LABEL=spare')]")
        self.assertEqual(self.sh("swapon --show"), "")

    def test_the_functions_that_describe_disks(self) -> None:
        device = self.device("told")
        self.sh("udevadm settle")
        seen = self.evaluate(
            label=f"salt.disk.blkid('{device}')['{device}'].LABEL",
            size=f"salt.disk.dump('{device}').getsize64",
            fstype=f"salt.disk.fstype('{device}')",
            root="salt.disk.usage()['/'].filesystem == salt.mount.get_device_from_path('/etc')",
        )
        self.assertEqual(seen, {"label": "told", "size": str(16 << 20), "fstype": "ext4", "root": True})
