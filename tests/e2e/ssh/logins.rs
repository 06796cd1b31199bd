//! Logging in, becoming another user, and getting the binary onto a host.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Fleet, sshd, state};
use crate::fixture::{SALTERN, skip};

pub const PASSWORD: &str = "it's $ecret";

/// Has the hosts sent a script that starts the binary at `/run/saltern`, which is quicker to compress.
pub fn with_small_binary() -> Fleet {
    let fleet = Fleet::new(0);
    let name = format!("etc/binaries/saltern-{}-linux", std::env::consts::ARCH);
    fleet.file(&name, "#!/bin/sh\nexec /run/saltern \"$@\"\n");
    fleet
}

pub fn binary_in_run() -> String {
    format!("touch /run/saltern; mount --bind {SALTERN} /run/saltern\n")
}

/// A prelude that gives a host the users `ann`, who has this shell, and `bob`, and these rules for sudo.
pub fn accounts(shell: &str, sudoers: &str) -> String {
    let hash = Command::new("openssl").args(["passwd", "-5", PASSWORD]).output().unwrap().stdout;
    format!(
        "chmod 755 @ROOT@; cp -a /etc/passwd /etc/shadow /etc/sudoers /run
        printf '%s\\n' ann:x:60001:65534::/run:{shell} bob:x:60002:65534::/run:/bin/sh >>/run/passwd
        printf '%s\\n' 'ann:{}:20000::::::' 'bob:*:20000::::::' >>/run/shadow
        printf '%s\\n' 'Defaults !lecture, !syslog, !fqdn, use_pty' '{sudoers}' >/run/sudoers
        for file in passwd shadow sudoers; do mount --bind /run/$file /etc/$file; done
        mkdir -m 1777 /run/open\n{}",
        String::from_utf8_lossy(&hash).trim(),
        binary_in_run()
    )
}

pub fn need(programs: &[&str]) {
    if let Some(missing) = programs.iter().find(|program| !Path::new(program).exists()) {
        skip(format!("needs {missing}"));
    }
}

fn programs(folder: &Path) -> Vec<std::path::PathBuf> {
    let is_program = |path: &std::path::PathBuf| path.file_name().unwrap().len() == "saltern-".len() + 64;
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(is_program).collect()
}

#[test]
fn the_binary_is_sent_when_the_host_lacks_it_or_has_a_damaged_one() {
    let mut fleet = with_small_binary();
    fleet.add("", &binary_in_run());
    let folder = fleet.path("it's a $(folder)");
    fleet.set(0, json!({"thin_dir": folder}));
    let sends = || fleet.ssh(&["-l", "info", "*", "test.ping"]).exits(0).stderr.contains("sending saltern");
    assert_eq!([sends(), sends()], [true, false]);
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let program = programs(&folder).remove(0);
    fs::write(&program, fleet.expand("#!/bin/sh\ntouch @ROOT@/work/ran\n")).unwrap();
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(2);
    File::open(&program).unwrap().set_modified(later).unwrap();
    assert_eq!([sends(), sends()], [true, false]);
    assert!(!fleet.path("work/ran").exists());

    fs::write(folder.join("notes"), "the user's").unwrap();
    fleet.ssh(&["--wipe", "*", "test.ping"]).exits(0);
    let left: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!((left, fleet.hosts[0].logins()), (vec!["notes".into()], 5));
}

#[test]
fn the_binary_goes_by_zstd_only_if_both_machines_can() {
    need(&["/usr/bin/zstd"]);
    let mut fleet = with_small_binary();
    fleet.add("", &binary_in_run());
    fleet.set(0, json!({"thin_dir": "@ROOT@/thin"}));
    fleet.file("bin/zstd", "#!/bin/sh\nexit 1\n");
    fs::set_permissions(fleet.path("bin/zstd"), Permissions::from_mode(0o755)).unwrap();
    // A binary of its own, of which no other test has left a copy in the cache.
    let binary = format!("etc/binaries/saltern-{}-linux", std::env::consts::ARCH);
    fleet.file(&binary, &(fleet.read(&binary) + "\n# @ROOT@\n"));
    for (path, unpacker) in [("@ROOT@/bin:/usr/bin", "by gzip"), ("/usr/bin", "by zstd")] {
        let mut command = fleet.ssh_command(&["-l", "info", "--wipe", "*", "test.ping"]);
        crate::fixture::Run::from(command.env("PATH", fleet.expand(path)).output().unwrap())
            .exits(0)
            .says(unpacker);
    }
}

#[test]
fn a_binary_with_the_wrong_hash_is_not_run() {
    let mut fleet = Fleet::new(0);
    let script = fleet.expand("#!/bin/sh\ntouch @ROOT@/work/ran\n");
    fleet.file(&format!("etc/binaries/saltern-{}-linux", std::env::consts::ARCH), &script);
    for unpacker in ["bin/gzip", "bin/zstd"] {
        fleet.file(unpacker, &format!("#!/bin/sh\n/usr/{unpacker} -dc; echo '# altered'\n"));
        fs::set_permissions(fleet.path(unpacker), Permissions::from_mode(0o755)).unwrap();
    }
    fleet.add("", "");
    fleet.set(0, json!({"set_path": "@ROOT@/bin:$PATH", "thin_dir": "@ROOT@/thin"}));
    fleet.ssh(&["*", "test.ping"]).exits(20).says("has the wrong SHA-256, and was not run");
    assert!(!fleet.path("work/ran").exists() && fleet.path("thin").read_dir().unwrap().next().is_none());

    fleet.set(0, json!({"set_path": null}));
    fleet.ssh(&["*", "test.ping"]).exits(20).says("saltern cannot start on the host");
    assert!(fleet.path("work/ran").exists());
}

#[test]
fn a_host_of_another_kind_takes_its_binary_from_the_folder() {
    let mut fleet = Fleet::new(0);
    fleet.file("bin/uname", "#!/bin/sh\necho Linux riscv64\n");
    fs::set_permissions(fleet.path("bin/uname"), Permissions::from_mode(0o755)).unwrap();
    fleet.add("", "");
    fleet.set(0, json!({"set_path": "@ROOT@/bin:${PATH}", "thin_dir": "@ROOT@/thin"}));
    fleet.config("ssh_binaries: @ROOT@/builds\n");
    fleet
        .ssh(&["*", "test.ping"])
        .exits(20)
        .says(&fleet.expand("for riscv64-linux at @ROOT@/builds/saltern-riscv64-linux"));
    fleet.file("builds/saltern-riscv64-linux", &format!("#!/bin/sh\nexec {SALTERN} \"$@\"\n"));
    fleet.ssh(&["*", "test.ping"]).exits(0);
    assert!(!fleet.ssh(&["-l", "info", "*", "test.ping"]).exits(0).stderr.contains("sending saltern"));
}

#[test]
fn a_folder_that_another_user_owns_or_can_write_is_refused() {
    let fleet = Fleet::new(2);
    chown(&fleet.hosts[0].thin_dir, Some(60001), None).unwrap();
    fs::set_permissions(&fleet.hosts[1].thin_dir, Permissions::from_mode(0o770)).unwrap();
    fleet
        .ssh(&["*", "test.ping"])
        .exits(20)
        .says("host1 belongs to another user")
        .says("other users can write to");
}

#[test]
fn a_banner_a_noisy_profile_other_shells_and_a_noexec_tmp_do_no_harm() {
    need(&["/usr/bin/tcsh", "/usr/bin/fish", "/usr/bin/sudo"]);
    let mut fleet = with_small_binary();
    fleet.file("banner", "hello 1\n{\"report\": 1}\n");
    let noexec = "mount -t tmpfs -o noexec,mode=1777 tmp /var/tmp; mkdir -p /run/home/.config/fish
        cd /run/home; echo 'echo noise; printf unended; sh -c \"sleep 0.3; echo late\" &' >.tcshrc
        cp .tcshrc .config/fish/config.fish; cp .tcshrc .bashrc; chown -R 60001 /run/home; cd -";
    let logins =
        [("/usr/bin/tcsh", false), ("/usr/bin/tcsh", true), ("/usr/bin/fish", true), ("/bin/bash", false)];
    for (place, (shell, has_tty)) in logins.into_iter().enumerate() {
        fleet.add("Banner @ROOT@/banner\nSetEnv HOME=/run/home", &(accounts(shell, "") + noexec));
        fleet.set(place, json!({"user": "ann", "tty": has_tty, "thin_dir": null}));
    }
    let list = "sleep 0.5; ls -d /var/tmp/.saltern* /run/home/.saltern* 2>/dev/null; true";
    let run = fleet.ssh(&["*", "cmd.run", list, "shell=/bin/bash"]);
    for (host, result) in run.exits(0).json().as_object().unwrap() {
        assert_eq!(result, "/run/home/.saltern-ann", "{host}");
    }
}

#[test]
fn passwords_reach_ssh_and_sudo_and_nothing_else() {
    need(&["/usr/bin/sudo"]);
    let mut fleet = with_small_binary();
    let asking = "ann ALL=(ALL) ALL";
    let hosts = [
        (asking, json!({"priv": "agent-forwarding"}), "root"),
        ("Defaults requiretty\nann ALL=(ALL) ALL", json!({"tty": true, "sudo_user": "bob"}), "bob"),
        ("ann ALL=(ALL) NOPASSWD: ALL", json!({}), "root"),
        (asking, json!({"passwd": null}), "the roster has no 'passwd'"),
        (
            "Defaults passwd_timeout=1\nann ALL=(ALL) ALL",
            json!({"passwd": "wrong"}),
            "sudo refused the password",
        ),
        ("", json!({}), "sudo failed"),
    ];
    for (place, (sudoers, fields, _)) in hosts.iter().enumerate() {
        fleet.add("PasswordAuthentication yes", &accounts("/bin/sh", sudoers));
        fleet.set(
            place,
            json!({"user": "ann", "passwd": PASSWORD, "sudo": true, "thin_dir": "/run/open/thin"}),
        );
        fleet.set(place, fields.clone());
    }
    let run = fleet.ssh(&["-l", "debug", "*", "cmd.run", "id -un; cat; env | grep ecre[t]; true"]).exits(20);
    for (host, (.., expected)) in fleet.hosts.iter().zip(hosts) {
        let result = run.json()[&host.id].take();
        assert!(result.as_str().unwrap().contains(expected), "{}: {result}", host.id);
    }
    assert_eq!(fleet.hosts[0].sshd.count("Accepted password"), 1);
    assert!(!run.stdout.contains(PASSWORD) && !run.stderr.contains(PASSWORD));
}

#[test]
fn a_key_may_have_a_passphrase() {
    let mut fleet = Fleet::new(1);
    sshd::keygen(&fleet.path("locked"), PASSWORD);
    fs::copy(fleet.path("locked.pub"), fleet.hosts[0].sshd.folder.join("client.pub")).unwrap();
    fleet.set(0, json!({"priv": null}));
    fleet.ssh(&["--priv=locked", "*", "test.ping"]).exits(20).says("Permission denied");
    fleet.ssh(&["--priv=locked", "--priv-passwd", PASSWORD, "*", "test.ping"]).exits(0);
    assert!(!fleet.saltern(&["jobs", "show", "last", "--out=json"]).exits(0).stdout.contains(PASSWORD));
}

#[test]
fn host_keys_are_checked_unless_the_user_says_otherwise() {
    let mut fleet = Fleet::new(1);
    fleet.set(0, json!({"ssh_options": ["UserKnownHostsFile=@ROOT@/known"]}));
    fleet.ssh(&["*", "test.ping"]).exits(20).says("Host key verification failed");
    fleet.ssh(&["--passwd=yes", "*", "test.ping"]).exits(20).says("Host key verification failed");
    fleet.ssh(&["--no-host-keys", "*", "-r", "true"]).exits(0);
    assert!(!fleet.path("known").exists());
    fleet.ssh(&["-i", "*", "-r", "true"]).exits(0);
    fleet.ssh(&["*", "-r", "true"]).exits(0);
}

/// It has no `/proc`, no `/var/tmp`, no Python and no library but those of sshd.
const BARE_ROOT: &str = r#"
mkdir /run/root; mount -t tmpfs -o mode=755 root /run/root; here=$PWD; cd /run/root
mkdir -p bin dev etc run/sshd root ".$here"; mkdir -p -m 1777 tmp
programs="/usr/sbin/sshd $(ls /usr/lib/openssh/sshd-* 2>/dev/null || true)"
for file in $programs $(ldd $programs | grep -o '[[:space:]]/[^ ]*' | sort -u); do cp -L --parents "$file" .; done
cp /usr/bin/busybox bin; chroot . /bin/busybox --install -s /bin
printf 'root:*:0:0::/root:/bin/sh\nsshd:*:100:65534::/run/sshd:/bin/false\n' >etc/passwd; echo root:x:0: >etc/group
for device in null urandom; do touch dev/$device; mount --bind /dev/$device dev/$device; done
mount --bind "$here" ".$here"; wrap="chroot /run/root"
"#;

#[test]
fn a_root_with_only_sshd_and_busybox_is_sent_this_very_binary() {
    need(&["/usr/bin/busybox"]);
    let mut fleet = Fleet::new(0);
    let packed = File::create(sshd::common_cache().join(sshd::hash()).with_extension("gz")).unwrap();
    assert!(Command::new("gzip").args(["-1c", SALTERN]).stdout(packed).status().unwrap().success());
    fleet.add("", BARE_ROOT);
    fleet.set(0, json!({"thin_dir": null}));
    let main =
        "/etc/motd:\n  file.managed: [source: 'salt://motd', template: jinja]\ncat /etc/motd: cmd.run\n";
    fleet.file("salt/main.sls", main).file("salt/motd", "{{ grains.id }} {{ 1.5 ** 2 }}");
    let run = fleet.ssh(&["*", "state.apply", "main"]).exits(0);
    assert_eq!(state(&run, "host1", "cat /etc/motd")["changes"]["stdout"], "host1 2.25");
}
