//! `service`, with saltern's own daemon as the service and sc.exe as the witness.

use std::process::Command;

use serde_json::json;

use super::{converge, evaluate, need_throwaway_machine, system, unique};
use crate::fixture::{SALTERN, Tree};

/// Removed again even if the test fails.
struct Service(String);

impl Service {
    fn new(tree: &Tree, arguments: &str) -> Self {
        let name = unique();
        let (program, arguments) = (format!("bin_path={SALTERN}"), format!("exe_args={arguments}"));
        let shown = format!("display_name=The {name}");
        let info = tree.call(&["service.create", &name, &program, &arguments, &shown, "description=Rakes"]);
        let info = info.exits(0).value();
        assert_eq!(
            [&info["StartType"], &info["Status"], &info["Description"]],
            ["Manual", "Stopped", "Rakes"]
        );
        Self(name)
    }

    fn runs(&self) -> bool {
        system("sc", &["query", &self.0]).contains("RUNNING")
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        for verb in ["stop", "delete"] {
            _ = Command::new("sc").args([verb, &self.0]).output();
        }
    }
}

#[test]
fn a_service_is_started_restarted_stopped_and_removed() {
    need_throwaway_machine();
    let tree = Tree::new();
    let service = Service::new(&tree, r#"-c "@ROOT@/etc" daemon start --service"#);
    let name = &service.0;
    let [foreseen, made] =
        converge(&tree, &format!("service.running: [name: {name}, enable: True, timeout: 120]"));
    assert!(foreseen["result"].is_null());
    assert_eq!(made["changes"], json!({name: true}));
    assert!(service.runs());

    let first = tree.daemon_status()["pid"].take();
    let sls = format!(
        "a: test.succeed_with_changes\nit: {{service.running: [name: {name}, reload: True, watch: [a]]}}"
    );
    assert_eq!(
        tree.file("salt/main.sls", &sls).apply(&[]).exits(0).state("it")["comment"],
        "Service restarted"
    );
    assert_ne!(tree.daemon_status()["pid"], first);

    tree.call(&["service.restart", name, "--daemon"]).exits(1).says("it runs this job");
    tree.call(&["service.disable", name]).exits(0);
    tree.call(&["service.restart", name]).exits(0);
    assert_eq!(tree.call(&["service.info", name]).value()["StartType"], "Disabled");

    converge(&tree, &format!("service.dead: [name: {name}, enable: False]"));
    assert!(!service.runs());
    let running = format!("it: {{service.running: [name: {name}]}}");
    tree.file("salt/main.sls", &running).apply(&[]).exits(1).says("is disabled");

    let seen = evaluate(
        &tree,
        &format!(
            "salt.service.start('{name}'), salt.service.info('{name}').StartType, salt.service.restart('{name}'),
            salt.service.status('{name}*'), salt.service.stop('{name}'), salt.service.delete('{name}'),
            salt.service.missing('{name}'), salt.service.status('{name}')"
        ),
    );
    assert_eq!(seen, json!([true, "Manual", true, {name: true}, true, true, true, false]));
}

#[test]
fn a_service_is_listed_by_how_it_starts() {
    need_throwaway_machine();
    let tree = Tree::new();
    let service = Service::new(&tree, "--version");
    let name = &service.0;
    let seen = evaluate(
        &tree,
        &format!(
            "salt.service.available('{name}' | upper), '{name}' in salt.service.get_all(),
            salt.service.enable('{name}'), salt.service.enabled('{name}'), '{name}' in salt.service.get_enabled(),
            salt.service.disable('{name}'), salt.service.disabled('{name}'), '{name}' in salt.service.get_disabled(),
            salt.service.enable('{name}', start_type='manual'),
            salt.service.get_service_name('The {name}') == {{'The {name}': '{name}'}}"
        ),
    );
    assert_eq!(seen, json!(vec![true; 10]));
    converge(&tree, &format!("service.disabled: [name: {name}]"));
    assert!(
        system("reg", &["query", &format!(r"HKLM\SYSTEM\CurrentControlSet\Services\{name}"), "/v", "Start"])
            .contains("0x4")
    );
}

#[test]
fn a_service_that_cannot_start_fails_its_state() {
    need_throwaway_machine();
    let (tree, service) = (Tree::new(), Service(unique()));
    tree.call(&["service.create", &service.0, "bin_path=@ROOT@/missing.exe"]).exits(0);
    tree.file("salt/main.sls", &format!("{}: service.running", service.0));
    tree.apply(&[]).exits(1).says("cannot start the service");
}
