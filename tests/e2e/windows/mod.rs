//! The modules for Windows. A test that changes the machine runs only under Wine, or where
//! `SALTERN_THROWAWAY_MACHINE` is 1.

mod commands;
mod files;
mod packages;
mod registry;
mod services;

use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Tree, skip};

fn is_wine() -> bool {
    std::env::var_os("WINEHOMEDIR").is_some()
}

fn need_windows() {
    if !cfg!(windows) {
        skip("needs Windows");
    }
}

fn need_throwaway_machine() {
    need_windows();
    if !is_wine() && std::env::var_os("SALTERN_THROWAWAY_MACHINE").is_none_or(|it| it != "1") {
        skip("it would change this machine, and SALTERN_THROWAWAY_MACHINE is not 1");
    }
}

fn need_more_than_wine(what: &str) {
    need_throwaway_machine();
    if is_wine() {
        skip(format!("Wine lacks {what}"));
    }
}

/// A name that no other test uses, at this time or in another run.
fn unique() -> String {
    format!("saltern{:08x}", fastrand::u32(..))
}

/// Runs one of the system's programs, and returns its output.
#[track_caller]
fn system(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{program} {args:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The values of Jinja expressions, all from one process.
#[track_caller]
fn evaluate(tree: &Tree, expressions: &str) -> Value {
    let sls =
        format!("it: {{test.configurable_test_state: [comment: {{{{ [{expressions}] | json | json }}}}]}}");
    let run = tree.file("salt/values.sls", &sls).call(&["state.show_sls", "values"]).exits(0);
    serde_json::from_str(run.value()["it"]["test"][0]["comment"].as_str().unwrap()).unwrap()
}

/// Has the one state `it` foresee changes, make them, and then find none. Returns the first two reports.
#[track_caller]
fn converge(tree: &Tree, state: &str) -> [Value; 2] {
    tree.file("salt/main.sls", &format!("it: {{{state}}}"));
    let [foreseen, made, again] =
        [&["test=True"][..], &[], &[]].map(|args| tree.apply(args).exits(0).state("it"));
    assert_ne!(made["changes"], json!({}), "{made}");
    assert_eq!((&again["result"], &again["changes"]), (&json!(true), &json!({})));
    [foreseen, made]
}

/// A local user without privileges, who is removed again.
struct User {
    name: String,
}

impl User {
    const PASSWORD: &str = "Br1ne&p0nd-7q";

    fn new() -> Self {
        need_more_than_wine("a second user");
        let name = unique();
        system("net", &["user", &name, Self::PASSWORD, "/add"]);
        Self { name }
    }

    /// The arguments of a call that is to run as this user, in a folder that is open to all.
    fn arguments(&self) -> [String; 3] {
        [format!("runas={}", self.name), format!("password={}", Self::PASSWORD), r"cwd=C:\Windows".into()]
    }

    fn run(&self, tree: &Tree, line: &str) -> Value {
        let [runas, password, cwd] = self.arguments();
        tree.call(&["cmd.run_all", line, &runas, &password, &cwd]).value()
    }
}

impl Drop for User {
    fn drop(&mut self) {
        _ = Command::new("net").args(["user", &self.name, "/delete"]).output();
    }
}

#[test]
fn elsewhere_the_functions_are_missing_and_the_arguments_refused() {
    if cfg!(windows) {
        skip("this is Windows");
    }
    let tree = Tree::with_main(
        "a: {file.managed: [name: '@ROOT@/work/a', win_owner: Users]}
b: {file.directory: [name: '@ROOT@/work/b', win_perms: {Users: {perms: read}}]}
c: {environ.setenv: [value: d, permanent: HKLM]}",
    );
    tree.call(&["win_path.get_path"]).says("only on Windows");
    let run = tree.apply(&[]).exits(1);
    for id in ["a", "b", "c"] {
        assert!(run.state(id)["comment"].as_str().unwrap().contains("only on Windows"), "{}", run.stdout);
    }
    assert_eq!(tree.path("work").read_dir().unwrap().count(), 0);
}
