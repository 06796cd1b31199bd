//! Packages, accounts and services with the real programs, in a throwaway root; see `system.sh`.

use std::path::Path;
use std::process::Command;

use crate::fixture::{Run, SALTERN, skip};

fn run(case: &str) {
    let repo = env!("CARGO_MANIFEST_DIR");
    let shares = [
        format!("{repo}/tests/e2e/system=/run/tests"),
        format!("{repo}/tests/e2e/undo=/run/undo"),
        format!("{}=/run/bin", Path::new(SALTERN).parent().unwrap().display()),
    ];
    let mut command = Command::new(format!("{repo}/scripts/throwaway-root"));
    command.args(shares.iter().flat_map(|share| ["--share", share]));
    let run = Run::from(command.args(["sh", "/run/undo/system.sh", case]).output().unwrap());
    if run.status == Some(77) {
        skip(format!("no throwaway root of a Debian-like system: {}", run.stderr.trim()));
    }
    run.exits(0).says("all is as it was");
}

#[test]
fn a_web_server_and_its_users_go_and_come_back() {
    run("server");
}

#[test]
fn packages_and_accounts_that_have_changed_since_stay() {
    run("changed_since");
}

#[test]
fn a_sandboxed_state_is_undone_and_its_command_stays_in_the_sandbox() {
    let tree = super::tree_of(
        "conf:
  file.managed:
    - name: W/conf
    - contents: new
    - state_sandbox: {write: [W/]}
    - state_undo: touch @ROOT@/outside",
    );
    let run = tree.file("work/conf", "old").apply(&[]);
    if run.stdout.contains("cannot enforce") {
        skip("this kernel has no sandbox");
    }
    run.exits(0);
    tree.undo(&[]).exits(1).says("outside");
    assert!(tree.read("work/conf") == "old" && !tree.path("outside").exists());
}

#[test]
fn a_full_disk_stops_no_state_and_a_mounted_file_is_put_back() {
    run("mounts");
}

#[test]
fn a_user_who_is_not_root_undoes_read_only_folders() {
    run("not_root");
}

#[test]
fn an_undo_that_was_killed_is_finished_by_the_next() {
    run("killed");
}
