//! Runs and daemons that go on while a test acts on them.

use std::fs::File;
use std::process::{Child, Command};

use serde_json::Value;

use crate::fixture::{Run, Tree, wait_until};

/// Killed if the test ends first.
pub struct Background {
    pub child: Child,
    outputs: [tempfile::NamedTempFile; 2],
}

impl Background {
    pub fn start(mut command: Command) -> Self {
        let outputs = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let [stdout, stderr] =
            outputs.each_ref().map(|file| File::options().append(true).open(file).unwrap());
        Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), outputs }
    }

    /// Stdout and stderr so far.
    pub fn output(&self) -> [String; 2] {
        self.outputs
            .each_ref()
            .map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned())
    }

    #[track_caller]
    pub fn wait_to_say(&self, text: &str) {
        wait_until(&format!("it says {text}"), || self.output().concat().contains(text));
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.output();
        Run { status: self.child.wait().unwrap().code(), stdout, stderr }
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A shell command that notes its own pid and its worker's in `work/NAME`, and waits until `work/open` exists.
#[cfg(unix)]
pub fn gate(name: &str) -> String {
    format!(
        "cd @ROOT@/work; echo $$ $PPID > .{name}; mv .{name} {name}; until test -e open; do sleep 0.02; done"
    )
}

impl Tree {
    pub fn start(&self, args: &[&str]) -> Background {
        Background::start(self.command(args))
    }

    /// Starts to apply `main.sls`, with JSON output.
    pub fn start_applying(&self, args: &[&str]) -> Background {
        self.start(&[&["--out", "json", "apply", "main"], args].concat())
    }

    pub fn start_daemon(&self, args: &[&str]) -> Background {
        let daemon = self.start(&[&["daemon", "start", "-l", "info"], args].concat());
        daemon.wait_to_say("the daemon listens");
        daemon
    }

    pub fn daemon_status(&self) -> Value {
        self.saltern(&["daemon", "status", "--out", "json"]).exits(0).json()
    }

    /// Queues a call in the daemon, and returns its job id.
    pub fn queue(&self, args: &[&str]) -> String {
        self.saltern(&[&["call", "--async"], args].concat()).exits(0).stdout.trim_end().to_owned()
    }

    pub fn jobs(&self) -> Vec<Value> {
        self.saltern(&["jobs", "list", "--out", "json"]).exits(0).json().as_array().unwrap().clone()
    }

    pub fn job(&self, jid: &str) -> Value {
        self.saltern(&["jobs", "show", jid, "--out", "json"]).exits(0).json()
    }

    pub fn last_jid(&self) -> String {
        self.jobs().last().unwrap()["jid"].as_str().unwrap().to_owned()
    }

    /// Waits for a [`gate`], and returns the pids of its command and its worker.
    #[cfg(unix)]
    #[track_caller]
    pub fn wait_at_gate(&self, name: &str) -> [u32; 2] {
        let file = format!("work/{name}");
        wait_until(&format!("{name} runs"), || self.path(&file).exists());
        self.read(&file)
            .split_whitespace()
            .map(|pid| pid.parse().unwrap())
            .collect::<Vec<_>>()
            .try_into()
            .unwrap()
    }

    #[cfg(unix)]
    pub fn open_gates(&self) {
        self.file("work/open", "");
    }
}

/// The letter of a process's state, unless it is gone or a zombie.
#[cfg(target_os = "linux")]
pub fn process_state(pid: u32) -> Option<char> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|state| !"ZX".contains(*state))
}

#[cfg(target_os = "linux")]
#[track_caller]
pub fn wait_until_gone(pids: &[u32]) {
    wait_until("the processes are gone", || pids.iter().all(|&pid| process_state(pid).is_none()));
}

#[track_caller]
pub fn assert_has(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "no {part:?} in {text}");
}
