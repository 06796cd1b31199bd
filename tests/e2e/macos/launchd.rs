//! `service` on launchd.

use std::process::Command;

use serde_json::json;

use super::machine::shell;
use crate::fixture::{Run, SALTERN, Tree, wait_until};

const DAEMONS: &str = "/Library/LaunchDaemons";
const SLEEPER: &str =
    "<key>ProgramArguments</key><array><string>/bin/sleep</string><string>600</string></array>";
const KEPT_ALIVE: &str = "<key>KeepAlive</key><true/>";

/// Writes the property list of the job `org.saltern.NAME`, as `NAME.plist`.
fn define(folder: &str, name: &str, keys: &[&str]) -> String {
    let (path, keys) = (format!("{folder}/{name}.plist"), keys.concat());
    let job = format!("<dict><key>Label</key><string>org.saltern.{name}</string>{keys}</dict>");
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(&path, format!("<?xml version=\"1.0\"?>\n<plist version=\"1.0\">{job}</plist>\n"))
        .unwrap();
    path
}

fn pid(target: &str) -> String {
    shell(&format!("launchctl print {target} | grep '^.pid = '"))
}

fn lists(tree: &Tree, function: &str, label: &str) -> bool {
    tree.answer(&[function]).as_array().unwrap().contains(&json!(label))
}

pub fn a_daemon_is_started_restarted_and_stopped(tree: &Tree) {
    let (label, path) = ("org.saltern.pump", define(DAEMONS, "pump", &[SLEEPER, KEPT_ALIVE]));
    shell(&format!("plutil -convert binary1 {path}"));
    tree.refuses("service.running: [name: org.saltern.none]", "not available");
    assert_eq!(tree.settles("service.running: [name: org.saltern.pump]"), json!({label: true}));
    for name in ["pump", "ORG.saltern.pump", &path] {
        assert_eq!(tree.answer(&["service.status", name]), true);
    }
    assert_eq!(tree.answer(&["service.status", "org.saltern.pu*"]), json!({label: true}));
    assert_eq!(tree.answer(&["service.show", label])["plist"]["KeepAlive"], true);
    tree.call(&["service.list", label]).exits(0).says("PID");
    assert!(lists(tree, "service.get_running", label) && lists(tree, "service.get_enabled", label));

    let before = pid("system/org.saltern.pump");
    let sls = "a: test.succeed_with_changes\npump: {service.running: [reload: True, watch: [a]]}";
    assert_eq!(
        tree.file("salt/main.sls", sls).apply(&[]).exits(0).state("pump")["changes"],
        json!({"pump": true})
    );
    assert_ne!(pid("system/org.saltern.pump"), before);

    assert_eq!(tree.settles("service.dead: [name: pump]"), json!({"pump": false}));
    assert_eq!(tree.call(&["service.loaded", label]).value(), false);

    // A job that waits for its hour runs, as far as states go, once it is loaded.
    define(DAEMONS, "tide", &[SLEEPER, "<key>StartInterval</key><integer>9000</integer>"]);
    tree.settles("service.running: [name: tide]");
    assert!(!lists(tree, "service.get_running", "org.saltern.tide"));
    tree.settles("service.dead: [name: tide]");
}

pub fn a_disabled_daemon_starts_only_if_enabled(tree: &Tree) {
    define(DAEMONS, "sluice", &[SLEEPER, KEPT_ALIVE, "<key>Disabled</key><true/>"]);
    tree.refuses("service.running: [name: sluice]", "enable: True");
    tree.settles("service.running: [name: sluice, enable: True]");
    assert_eq!(tree.settles("service.disabled: [name: sluice]"), json!({"sluice": true}));
    assert!(lists(tree, "service.get_disabled", "org.saltern.sluice"));
    // It could not be loaded again, so it is not unloaded.
    tree.call(&["service.restart", "sluice"]).exits(1).says("is disabled");
    assert_eq!(tree.answer(&["service.status", "sluice"]), true);
    tree.settles("service.dead: [name: sluice]");
    tree.settles("service.enabled: [name: sluice]");
}

pub fn a_crashing_daemon_is_unloaded(tree: &Tree) {
    let path = define(DAEMONS, "leak", &["<key>Program</key><string>/usr/bin/false</string>", KEPT_ALIVE]);
    tree.call(&["service.launchctl", "bootstrap", "system", &path]).exits(0);
    wait_until("it has crashed", || tree.call(&["service.status", "leak"]).value() == false);
    tree.settles("service.dead: [name: leak]");
    assert_eq!(tree.call(&["service.loaded", "leak"]).value(), false);
}

pub fn an_agent_runs_in_its_users_session(tree: &Tree) {
    let uid = tree.settles("user.present: [name: ann]")["uid"].take();
    define("/Users/ann/Library/LaunchAgents", "own", &[SLEEPER, KEPT_ALIVE]);
    define("/Library/LaunchAgents", "shared", &[SLEEPER, KEPT_ALIVE]);
    std::fs::write("/Library/LaunchAgents/broken.plist", "<plist").unwrap();
    tree.settles("service.running: [name: org.saltern.own]");
    assert_eq!(tree.answer(&["service.start", "shared", "runas=ann"]), true);
    assert_ne!(pid(&format!("gui/{uid}/org.saltern.own")), pid(&format!("gui/{uid}/org.saltern.shared")));
    tree.settles("service.disabled: [name: own]");
}

pub fn saltern_does_not_unload_itself(tree: &Tree) {
    define(DAEMONS, "self", &[SLEEPER, KEPT_ALIVE]);
    // The stand-in gives the job the id of this shell, which then becomes saltern.
    let script = format!(
        "JOB_PID=$$ launchctl bootstrap system {DAEMONS}/self.plist; exec \"$0\" -c \"$1\" call service.restart self"
    );
    let mut daemon = Command::new("sh");
    Run::from(daemon.args(["-ec", &script, SALTERN]).arg(tree.path("etc")).output().unwrap()).exits(0);
    let calls = || std::fs::read_to_string("/run/launchd/calls").unwrap();
    wait_until("launchd is told", || calls().contains("kickstart -k system/org.saltern.self"));
    assert!(!calls().contains("bootout"));
}
