//! The built-in states over a module that `providers` names.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::with_module;
use crate::fixture::Run;

#[test]
fn a_service_is_started_beside_a_systemd_that_is_not_booted() {
    let tree = with_module(
        "
import os
def available(name): return True
def enabled(name, **kwargs): return True
def status(name, sig=None, **kwargs): return os.path.exists('@ROOT@/' + name)
def start(name, **kwargs): return not open('@ROOT@/' + name, 'w').close()
",
    );
    tree.config("providers: {service: own}").file("salt/main.sls", "web: service.running");
    tree.file("bin/systemctl", "#!/bin/sh\nexit 1\n");
    std::fs::set_permissions(tree.path("bin/systemctl"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut apply = tree.command(&["apply", "main"]);
    apply.env("PATH", format!("{}:{}", tree.path("bin").display(), std::env::var("PATH").unwrap()));
    Run::from(apply.output().unwrap()).exits(0);
    assert!(tree.path("web").exists());
}

#[test]
fn packages_are_removed_by_their_names_and_a_watch_looks_again() {
    let tree = with_module(
        "
import os
def list_pkgs(**kwargs): return {name: ['1'] for name in os.listdir('@ROOT@/packages')}
def remove(name=None, pkgs=None, **kwargs):
    return {name: os.unlink('@ROOT@/packages/' + name) or {'old': '1', 'new': ''} for name in pkgs}
",
    );
    tree.config("providers: {pkg: own}").file("packages/old", "").file("packages/kept", "").file(
        "salt/main.sls",
        "
cause: test.succeed_with_changes
old: pkg.removed
kept: {pkg.installed: [watch: [cause]]}
gone: {pkg.removed: [watch: [cause]]}
",
    );
    let run = tree.apply(&[]).exits(0);
    assert_eq!(run.state("old")["changes"], json!({"old": {"old": "1", "new": ""}}));
    assert_eq!([&run.state("kept")["changes"], &run.state("gone")["changes"]], [&json!({}); 2]);
}
