//! The three rosters, the Saltfile, and the name `salt-ssh`.

use std::process::Command;

use serde_json::{Value, json};

use super::Fleet;
use crate::fixture::{Run, SALTERN, skip};

fn meant(fleet: &Fleet, target: &[&str]) -> Value {
    fleet.ssh(&[&["--preview-target"], target].concat()).exits(0).json()
}

/// Moves all but the port of the one host to `roster_defaults`, and returns that.
fn with_defaults(fleet: &Fleet) -> u16 {
    let mut defaults = fleet.hosts[0].entry.clone();
    defaults["port"] = 1.into();
    fleet.config(&format!("roster_defaults: {defaults}\n"));
    fleet.hosts[0].sshd.port
}

#[test]
fn a_flat_roster_has_jinja_defaults_grains_and_options() {
    let fleet = Fleet::new(1);
    let port = with_defaults(&fleet);
    let roster = format!(
        "\u{feff}{{% for n in [1, 2] %}}\r\nwéb{{{{ n }}}}:\r\n  port: '{port}'\r\n  grains: {{role: r{{{{ n }}}}}}\r\n  \
         minion_opts: {{site: s{{{{ n }}}}}}\r\n  cmd_umask: 23\r\n  owner: the user's own field\r\n{{% endfor %}}\r\n"
    );
    fleet.file("etc/roster", &roster);
    fleet.config("ssh_minion_opts: {site: none, zone: z}\nssh_list_nodegroups: {pair: 'wéb2, gone'}\n");
    fleet.file("salt/main.sls", "umask; echo {{ grains.role }} {{ opts.site }} {{ opts.zone }}: cmd.run");
    assert_eq!(meant(&fleet, &["-G", "role:r1"]), json!(["wéb1"]));
    assert_eq!(meant(&fleet, &["-N", "pair"]), json!(["wéb2"]));
    fleet.ssh(&["*", "state.apply", "main"]).exits(0).says(r"0027\nr1 s1 z").says(r"0027\nr2 s2 z");
    assert_eq!(meant(&fleet, &["-C", "G@kernel:Linux and not wéb1"]), json!(["wéb2"]));
    let listed = fleet.ssh(&["-H"]).exits(0).json();
    assert_eq!(listed[fleet.expand("@ROOT@/etc/roster")], json!({"wéb1": "127.0.0.1", "wéb2": "127.0.0.1"}));
}

#[test]
fn stored_grains_of_the_first_version_open() {
    let fleet = Fleet::new(0);
    let name = &lang::digest::hex("sha256", b"web1").unwrap()[..16];
    let path = format!("var/cache/salt/master/saltern/ssh-grains/{name}.json");
    fleet.file("etc/roster", "web1: 127.0.0.1\nweb2: 127.0.0.1\n");
    fleet.file(&path, include_str!("../../formats/ssh-grains-1.json"));
    assert_eq!(meant(&fleet, &["-G", "os:Debian"]), json!(["web1"]));
}

#[test]
fn a_bad_entry_is_named_by_file_and_line_and_never_reaches_ssh() {
    let fleet = Fleet::new(1);
    with_defaults(&fleet);
    let roster = "a:\n  user: root\n  port: many\nb:\n  host: -V\nc:\n  user: a;b\nd:\n  winrm: True\ne: [1]\n\
        f: {passwd: hunter2, timeout: soon}\n";
    let run = fleet.file("etc/roster", roster).saltern(&["ssh", "*", "test.ping"]).exits(20);
    let expected = [
        "roster, line 3: a: port: expected an integer",
        "roster, line 5: b: 'host' must be a plain name",
        "roster, line 7: c: 'user' must be a plain name",
        "roster, line 9: d: 'winrm' is not supported",
        "roster, line 10: e: expected a mapping or an address",
        "roster, line 11: f: timeout: expected a number",
    ];
    let run = expected.into_iter().fold(run, Run::says);
    assert!(!run.stdout.contains("hunter2"));
    fleet.file("etc/roster", "a: 1\n{{ missing.name }}\n");
    fleet.ssh(&["*", "test.ping"]).exits(1).says("roster, line 2");
    fleet.ssh(&["--roster-file=none", "*", "test.ping"]).exits(1).says("there is no roster");
    fleet.ssh(&["--roster=scan", "*", "test.ping"]).exits(1).says("does not support the roster 'scan'");
    fleet.ssh(&["--key-deploy", "*", "test.ping"]).exits(1).says("does not support --key-deploy");
}

#[test]
fn a_target_may_be_a_user_at_a_host() {
    let fleet = Fleet::new(1);
    let mut defaults = fleet.hosts[0].entry.clone();
    defaults["user"] = "unknown".into();
    fleet.config(&format!("roster_defaults: {defaults}\n"));
    assert_eq!(fleet.ssh(&["root@host1", "test.ping"]).exits(0).json(), json!({"host1": true}));
    std::fs::remove_file(fleet.path("etc/roster")).unwrap();
    assert_eq!(fleet.ssh(&["root@127.0.0.1", "test.ping"]).exits(0).json(), json!({"127.0.0.1": true}));
}

#[test]
fn the_sshconfig_roster_leaves_the_login_to_ssh() {
    let fleet = Fleet::new(1);
    let (host, folder) = (&fleet.hosts[0], fleet.hosts[0].sshd.folder.display());
    let common = format!(
        "Host *\n  HostName 127.0.0.1\n  Port={}\n  IdentityFile {folder}/client\n  IdentitiesOnly yes\n  \
         UserKnownHostsFile {folder}/known_hosts\n",
        host.sshd.port
    );
    fleet.file("ssh_config", &format!("# Hosts\nInclude @ROOT@/more/*\nhost db \"web\" !x\n{common}"));
    fleet.file("more/one", "Host other\n  User unknown\n");
    fleet.config(&format!(
        "ssh_config_file: @ROOT@/ssh_config\nroster_defaults: {}\n",
        json!({"thin_dir": host.thin_dir})
    ));
    let results = fleet.ssh(&["--roster=sshconfig", "*", "test.ping"]).exits(20).json();
    let refusal = "unknown@127.0.0.1: Permission denied (publickey).";
    assert_eq!(results, json!({"other": refusal, "db": true, "web": true}));
}

#[test]
fn the_ansible_roster_has_groups_and_variables() {
    if Command::new("which").arg("ansible-inventory").output().is_ok_and(|it| !it.status.success()) {
        skip("needs ansible-inventory");
    }
    let fleet = Fleet::new(1);
    let port = with_defaults(&fleet);
    let inventory = format!(
        "[web]\nweb[1:2] ansible_host=127.0.0.1\n[db]\ndb1 ansible_host=127.0.0.1\n[front:children]\nweb\n\
         [front:vars]\nansible_port={port}\nhttp_port=80\n"
    );
    fleet.file("inventory", &inventory);
    let mut command = fleet.ssh_command(&["--roster=ansible", "--roster-file=inventory", "-N", "front"]);
    let run = Run::from(command.args(["config.get", "http_port"]).env("LC_ALL", "C.UTF-8").output().unwrap());
    assert_eq!(run.exits(0).json(), json!({"web1": 80, "web2": 80}));
}

#[test]
fn under_salts_name_it_reads_a_saltfile() {
    let mut fleet = Fleet::new(1);
    fleet.set(0, json!({"priv": null}));
    std::fs::rename(fleet.path("etc/roster"), fleet.path("mine")).unwrap();
    let saltfile = "salt-ssh:\n  config_dir: etc\n  roster_file: mine\n  ssh_priv: hosts/host1/client\n  \
        ssh_max_procs: 3\n  ssh_wipe: True\n  extra_filerefs: [salt://a]\n  output: json\n";
    fleet.file("Saltfile", saltfile);
    std::os::unix::fs::symlink(SALTERN, fleet.path("salt-ssh")).unwrap();
    let mut command = Command::new(fleet.path("salt-ssh"));
    let run =
        Run::from(command.args(["*", "test.ping"]).current_dir(fleet.root()).output().unwrap()).exits(0);
    assert_eq!((run.json(), &*run.stderr), (json!({"host1": true}), ""));
    assert!(!fleet.hosts[0].thin_dir.exists());
}
