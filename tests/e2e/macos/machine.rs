//! Where a scenario may change the system, and what all of them ask of states.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Run, SALTERN, Tree, skip};

/// Where the stand-ins are shown in a throwaway root. It exists nowhere else.
const STAND_INS: &str = "/run/macos-stand-ins";
/// The exit status of `throwaway-root` without root or namespaces.
const SKIPPED: i32 = 77;

pub fn real(_: &str, scenario: fn(&Tree)) {
    if !cfg!(target_os = "macos") {
        skip("this is no Mac");
    }
    if std::env::var_os("SALTERN_THROWAWAY_MACHINE").is_none_or(|said| said != "1") {
        skip("it changes the machine, and SALTERN_THROWAWAY_MACHINE=1 does not say that it may");
    }
    if !nix::unistd::geteuid().is_root() {
        skip("it needs root");
    }
    scenario(&Tree::new());
}

/// Starts this one test again in a throwaway root, and runs the scenario there.
pub fn stand_ins(name: &str, scenario: fn(&Tree)) {
    if Path::new(STAND_INS).is_dir() {
        shell(&format!("sh {STAND_INS}/install.sh"));
        return scenario(Tree::new().config("grains: {kernel: Darwin, os: MacOS, os_family: MacOS}"));
    }
    if !cfg!(target_os = "linux") || !Path::new("/usr/bin/python3").exists() {
        skip("the stand-ins need Linux and /usr/bin/python3");
    }
    let source = env!("CARGO_MANIFEST_DIR");
    let tests = std::env::current_exe().unwrap();
    let mut root = Command::new(format!("{source}/scripts/throwaway-root"));
    root.args(["--share", &format!("{source}/tests/e2e/macos/stand-ins={STAND_INS}")]);
    for program in [Path::new(SALTERN), &tests] {
        root.arg("--share").arg(program.parent().unwrap());
    }
    let run =
        Run::from(root.arg(tests).args(["--exact", &format!("macos::stand_ins::{name}")]).output().unwrap());
    if run.status == Some(SKIPPED) {
        skip(format!("no throwaway root: {}", run.stderr.trim()));
    }
    run.exits(0).says("1 passed");
}

/// The output of a script that must succeed.
#[track_caller]
pub fn shell(script: &str) -> String {
    Run::from(Command::new("sh").args(["-ec", script]).output().unwrap()).exits(0).stdout.trim().to_owned()
}

impl Tree {
    /// What a function returns.
    #[track_caller]
    pub fn answer(&self, call: &[&str]) -> Value {
        self.call(call).exits(0).value()
    }

    /// The report of one state, which is written as `pkg.installed: [name: vim]`.
    #[track_caller]
    pub fn single(&self, state: &str, flags: &[&str]) -> Value {
        self.file("salt/main.sls", &format!("it:\n  {state}\n")).apply(flags).state("it")
    }

    /// Sees that test mode predicts a change, that a run makes it and that a second finds none. Returns it.
    #[track_caller]
    pub fn settles(&self, state: &str) -> Value {
        let [predicted, mut made, again] = [&["test=True"][..], &[], &[]].map(|it| self.single(state, it));
        assert_eq!(predicted["result"], Value::Null, "{state}: {predicted}");
        assert_eq!(made["result"], true, "{state}: {made}");
        assert_ne!(made["changes"], json!({}), "{state}: {made}");
        assert_eq!((&again["result"], &again["changes"]), (&json!(true), &json!({})), "{state}: {again}");
        made["changes"].take()
    }

    #[track_caller]
    pub fn refuses(&self, state: &str, reason: &str) {
        let report = self.single(state, &[]);
        assert_eq!(report["result"], false, "{state}: {report}");
        assert!(report["comment"].as_str().unwrap().contains(reason), "{state}: {report}");
    }
}
