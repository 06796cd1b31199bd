//! The ways to run a case, none of which may change its result.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::case::{Case, Result, SALTERN, STEP_LIMIT};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain,
    /// Each state has a process of its own.
    Isolate,
    /// Each step is a job in the case's own daemon.
    Daemon,
    /// Each worker is replaced after one job.
    Replace,
    /// Each `call` goes through `saltern ssh`, to an sshd of the case's own.
    Ssh,
    /// Each `call` goes through `saltern fleet call`, to a broker and a daemon of the case's own.
    Fleet,
}

impl Mode {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "" | "plain" => Some(Self::Plain),
            "isolate" => Some(Self::Isolate),
            "daemon" => Some(Self::Daemon),
            "replace" => Some(Self::Replace),
            "ssh" => Some(Self::Ssh),
            "fleet" => Some(Self::Fleet),
            _ => None,
        }
    }

    pub fn rules_out(self, name: &str, case: &Case) -> bool {
        if self == Self::Ssh {
            let is_listed = include_str!("not_over_ssh.txt").lines().any(|line| line == name);
            return is_listed || !case.has_call() || !crate::remote::can_run();
        }
        if self == Self::Fleet {
            let is_listed = include_str!("not_in_a_fleet.txt").lines().any(|line| line == name);
            return is_listed || !case.has_call() || !crate::fleet::can_run();
        }
        // A Python `__context__` holds live objects, and so ends with its process.
        self == Self::Isolate
            && ["custom::context_kept_between_serial_states", "custom::state_hooks_and_aliases"]
                .contains(&name)
    }

    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::Isolate => Some("--isolate"),
            Self::Daemon => Some("--daemon"),
            Self::Plain | Self::Replace | Self::Ssh | Self::Fleet => None,
        }
    }

    /// A line for the config files.
    pub fn config(self) -> &'static str {
        if self == Self::Replace { "worker_max_jobs: 1\n" } else { "" }
    }
}

/// A daemon with a folder and an environment that no job could pass with. It ends when it is dropped.
pub struct Daemon {
    child: Child,
    config_folder: PathBuf,
    /// What the config files held when it last read them.
    config: Vec<Vec<u8>>,
}

impl Daemon {
    pub fn start(root: &str) -> Result<Self> {
        let (config_folder, log) = (Path::new(root).join("etc"), Path::new(root).join("daemon.log"));
        let mut command = Command::new(SALTERN);
        command.args(["daemon", "start", "--local", "-c"]).arg(&config_folder).current_dir(&config_folder);
        for name in ["HOME", "SHELL", "TMPDIR"].into_iter().chain(cfg!(unix).then_some("PATH")) {
            command.env(name, "/nonexistent");
        }
        command.env("TZ", "FAR-13").stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        let config = read_config(&config_folder);
        let (mut daemon, began) = (Self { child: command.spawn()?, config_folder, config }, Instant::now());
        while !daemon.order("status")? {
            if daemon.child.try_wait()?.is_some() || began.elapsed() > STEP_LIMIT {
                return Err(format!("the daemon did not start: {}", fs::read_to_string(log)?).into());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(daemon)
    }

    /// A direct run reads the config anew each time, and a daemon only when it is told to.
    pub fn follow_config(&mut self) -> Result<()> {
        let config = read_config(&self.config_folder);
        if std::mem::replace(&mut self.config, config) != self.config && !self.order("reload")? {
            return Err("the daemon refused the changed config".into());
        }
        Ok(())
    }

    fn order(&self, order: &str) -> Result<bool> {
        Ok(Command::new(SALTERN)
            .args(["daemon", order, "-c"])
            .arg(&self.config_folder)
            .output()?
            .status
            .success())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if !self.order("stop").unwrap_or(false) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}

/// Without the grains file, which each job has to read for itself.
fn read_config(folder: &Path) -> Vec<Vec<u8>> {
    let files = crate::entries(folder).into_iter().filter(|path| !path.ends_with("grains"));
    files.filter_map(|path| fs::read(path).ok()).collect()
}
