//! The system states. Each case changes a throwaway root of its own; see `scripts/system-cases`.

use crate::fixture::Tree;

#[cfg(target_os = "linux")]
mod in_a_throwaway_root {
    use std::process::Command;

    use crate::fixture::{Run, SALTERN, skip};

    /// The script's exit status without root, namespaces or a Debian system.
    const SKIPPED: i32 = 77;

    fn run(case: &str) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/system-cases");
        let run = Run::from(Command::new(script).args(["--saltern", SALTERN, case]).output().unwrap());
        if run.status == Some(SKIPPED) {
            skip(format!("no throwaway root of a Debian-like system: {}", run.stderr.trim()));
        }
        run.exits(0).says("1 passed");
    }

    macro_rules! cases {
        ($($name:ident)*) => {$(
            #[test]
            fn $name() {
                run(stringify!($name));
            }
        )*};
    }

    cases! { accounts alternatives apt apt_holds apt_sources cron departures dnf kernel offline parallel settings systemd sysv }
    cases! {
        account_functions apt_functions departing_functions kernel_functions network_functions service_functions
        setting_functions ssh_functions
    }
    cases! { account_departures }
    cases! { departing_calls dnf_functions machine_functions runbook_functions }
    cases! { apt_departures apt_stanzas dnf5 dnf_departures dnf_locks systemd_transit }
    cases! { apache postgres postgres_clusters postgres_departures postgres_functions rabbitmq }

    macro_rules! cases_needing {
        ($($name:ident: $probe:expr,)*) => {$(
            #[test]
            fn $name() {
                let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/throwaway-root");
                let probed = Run::from(Command::new(script).args(["sh", "-ec", $probe]).output().unwrap());
                if probed.status != Some(0) {
                    skip(format!("`{}` fails in a throwaway root: {}", $probe, probed.stderr.trim()));
                }
                run(stringify!($name));
            }
        )*};
    }

    /// A rule would have the kernel load the modules that it needs, so only one that can load none will do.
    const FIREWALL: &str = "test ! -e /proc/modules; iptables -t nat -S; ip6tables -S; nft add table inet t";

    cases_needing! {
        acl: "mount -t tmpfs none /srv; setfacl -m u:1:r /srv",
        firewall_departures: FIREWALL,
        fstab: "command -v findmnt",
        gpg: "command -v gpg-agent; command -v dirmngr",
        iptables: FIREWALL,
        key_departures: "command -v openssl; command -v gpg-agent",
        logrotate: "command -v logrotate",
        nftables: FIREWALL,
        systemd_files: "command -v systemctl",
        x509: "command -v openssl",
        x509_functions: "command -v openssl",
    }
}

#[test]
fn a_system_without_a_back_end_is_named() {
    let tree = Tree::with_main(
        "vim: pkg.installed\nsshd: service.enabled\nmodule: kmod.present\nEurope/Oslo: timezone.system\n",
    );
    let run = tree.config("grains: {os_family: Plan9, kernel: Plan9}").apply(&["test=True"]).exits(1);
    // Windows has its own `service`, whatever the grains say.
    for id in ["vim", "module", "Europe/Oslo"].into_iter().chain(cfg!(unix).then_some("sshd")) {
        let state = run.state(id);
        assert_eq!(state["result"], false);
        assert!(state["comment"].as_str().unwrap().contains("Plan9"), "{state}");
    }
}

#[test]
fn the_hosts_file_keeps_its_encoding_and_line_ends() {
    let tree = Tree::with_main("db:\n  host.present:\n    - ip: 192.0.2.7\n");
    std::fs::write(tree.path("work/hosts"), b"# caf\xe9\r\n").unwrap();
    tree.config("hosts.file: '@ROOT@/work/hosts'").apply(&[]).exits(0);
    assert_eq!(std::fs::read(tree.path("work/hosts")).unwrap(), b"# caf\xe9\r\n192.0.2.7\t\tdb\r\n");
}

#[test]
fn check_judges_the_arguments_of_server_states() {
    let tree = Tree::with_main(
        "hash: {postgres_user.present: [encrypted: sha1]}
long: {postgres_database.present: [name: {{ 'n' * 64 }}]}
grant: {postgres_privileges.present: [object_name: a, object_type: schema, privileges: [SELECT]]}
data: postgres_initdb.present
proxy_*: apache_module.enabled
spaced: {rabbitmq_user.present: [password: 'hunter2 ']}
short: {rabbitmq_user.present: [perms: [/: [a, b]]]}
",
    );
    let mut run = tree.call(&["state.check", "main"]).exits(1);
    for cause in
        ["sha1", "63 bytes", "USAGE, CREATE", "absolute", "one file", "white space", "three patterns"]
    {
        run = run.says(cause);
    }
    assert_eq!(run.value()["errors"].as_array().unwrap().len(), 7);
}
