//! A scratch Salt tree with its config, and what came of running saltern on it.
//!
//! A test that cannot run on this machine calls `skip("why")`, and is reported as ignored. It never just returns,
//! which would be reported as a pass.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use harness::skip;
use serde_json::{Value, json};

pub const SALTERN: &str = env!("CARGO_BIN_EXE_saltern");

/// `etc/` is the config folder, `salt/` and `pillar/` are the roots, and `work/` is for states to change.
pub struct Tree(tempfile::TempDir);

impl Tree {
    pub fn new() -> Self {
        let tree = Self(tempfile::Builder::new().prefix("saltern-").tempdir().unwrap());
        for folder in ["etc", "salt", "pillar", "work"] {
            fs::create_dir(tree.path(folder)).unwrap();
        }
        let shared = format!(
            "root_dir: {}\nfile_roots: {}\npillar_roots: {}\nfile_client: local\nid: node1\n",
            json!(tree.root()),
            json!({"base": [tree.path("salt")]}),
            json!({"base": [tree.path("pillar")]}),
        );
        tree.file("etc/minion", &shared).file("etc/master", &shared);
        tree
    }

    /// A tree whose `salt/main.sls` is `sls`.
    pub fn with_main(sls: &str) -> Self {
        let tree = Self::new();
        tree.file("salt/main.sls", sls);
        tree
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    /// Replaces `@ROOT@` with the tree's folder.
    pub fn expand(&self, text: &str) -> String {
        text.replace("@ROOT@", &self.root().to_string_lossy().replace('\\', "/"))
    }

    pub fn file(&self, relative: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), self.expand(text)).unwrap();
        self
    }

    /// Sets keys for both the minion and the master, over those of earlier calls.
    pub fn config(&self, yaml: &str) -> &Self {
        let count = fs::read_dir(self.path("etc/minion.d")).map_or(0, Iterator::count);
        self.file(&format!("etc/minion.d/{count:03}.conf"), yaml)
            .file(&format!("etc/master.d/{count:03}.conf"), yaml)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// `saltern -c etc ARGS`, with both outputs piped.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(SALTERN);
        command.arg("-c").arg(self.path("etc")).args(args.iter().map(|arg| self.expand(arg)));
        command.current_dir(self.root()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn saltern(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    /// `saltern call --out json ARGS`.
    pub fn call(&self, args: &[&str]) -> Run {
        self.saltern(&[&["call", "--out", "json"], args].concat())
    }

    /// Applies `main.sls`.
    pub fn apply(&self, args: &[&str]) -> Run {
        self.call(&[&["state.apply", "main"], args].concat())
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr has the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_str(&self.stdout) else {
            panic!("not JSON:\n{}\n{}", self.stdout, self.stderr)
        };
        json
    }

    /// What the called function returned.
    #[track_caller]
    pub fn value(&self) -> Value {
        self.json()["local"].take()
    }

    /// The report of the state with this id.
    #[track_caller]
    pub fn state(&self, id: &str) -> Value {
        let states = self.value();
        let found = states.as_object().and_then(|states| states.values().find(|state| state["__id__"] == id));
        let Some(state) = found else { panic!("no state {id} in:\n{}\n{}", self.stdout, self.stderr) };
        state.clone()
    }
}

/// Waits for a condition. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
