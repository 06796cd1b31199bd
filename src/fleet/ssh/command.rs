//! The `ssh` process for one host: its arguments, its passwords, and what it complains of.

use std::io::{self, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lang::error::{Context, Result};

use super::roster::Host;
use crate::config::Opts;
use crate::os::lock;

const PASSWORD: &str = "SALTERN_SSH_PASSWORD";
const PASSPHRASE: &str = "SALTERN_SSH_PASSPHRASE";

/// A proxy or a shared connection may keep the pipe of an `ssh` that has ended.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Answers the prompt of an `ssh` that has started this program as its `SSH_ASKPASS`.
pub fn enter_askpass() {
    let Some(password) = std::env::var_os(PASSWORD) else { return };
    let prompt = std::env::args_os().nth(1).unwrap_or_default().to_string_lossy().into_owned();
    let answer = if prompt.starts_with("Enter passphrase for") {
        std::env::var_os(PASSPHRASE).unwrap_or_default()
    } else if prompt.contains("(yes/no") {
        // It is about a host key.
        "no".into()
    } else {
        password
    };
    let line = [answer.as_encoded_bytes(), b"\n"].concat();
    std::process::exit((answer.is_empty() || io::stdout().write_all(&line).is_err()).into());
}

/// Of an option that is given twice, `ssh` takes the first.
fn command(opts: &Opts, host: &Host, timeout: Duration) -> Result<Command> {
    let mut ssh = Command::new("ssh");
    ssh.args([if host.tty { "-tt" } else { "-T" }, "-e", "none"]);
    let mut pass = |flag: &str, value: &dyn AsRef<std::ffi::OsStr>| _ = ssh.arg(flag).arg(value);
    host.config_file.iter().for_each(|file| pass("-F", file));
    host.user.iter().for_each(|user| pass("-l", user));
    host.port.iter().for_each(|port| pass("-p", &port.to_string()));
    host.key.iter().for_each(|key| pass("-i", key));
    host.forwards.iter().for_each(|forward| pass("-R", forward));

    let seconds = timeout.as_secs_f64().ceil().min(86400.0) as u64;
    let has_secret = host.password.is_some() || host.passphrase.is_some();
    let known_hosts = opts.known_hosts_file.as_ref().filter(|file| file.is_file());
    let ours = [
        Some("RemoteCommand=none".to_owned()),
        (opts.ignore_host_keys || opts.no_host_keys).then(|| "StrictHostKeyChecking=no".into()),
        opts.no_host_keys.then(|| "UserKnownHostsFile=/dev/null".into()),
        known_hosts.map(|file| format!("UserKnownHostsFile=\"{}\"", file.display())),
        host.identities_only.then(|| "IdentitiesOnly=yes".into()),
    ];
    let interval = host.keepalive_interval.unwrap_or(seconds.div_ceil(4));
    let defaults = [
        Some(format!("ConnectTimeout={seconds}")),
        Some(format!("BatchMode={}", if has_secret { "no" } else { "yes" })),
        Some("NumberOfPasswordPrompts=1".into()),
        host.password.is_none().then(|| "PasswordAuthentication=no".into()),
        host.password.is_none().then(|| "KbdInteractiveAuthentication=no".into()),
        host.keepalive.then(|| format!("ServerAliveInterval={interval}")),
        host.keepalive.then(|| format!("ServerAliveCountMax={}", host.keepalive_count)),
    ];
    let options = ours.iter().flatten().chain(&host.options).chain(defaults.iter().flatten());
    options.for_each(|option| pass("-o", option));

    if has_secret {
        ssh.env("SSH_ASKPASS", std::env::current_exe().context("cannot find this program's file")?)
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env(PASSWORD, host.password.as_deref().unwrap_or_default())
            .env(PASSPHRASE, host.passphrase.as_deref().unwrap_or_default());
    }
    // Ctrl-C is to cancel the job over this connection, and not to end it.
    crate::os::process::shield(&mut ssh);
    ssh.arg("--").arg(&host.address);
    Ok(ssh)
}

/// The end of what a process has printed.
pub struct Tail {
    bytes: Vec<u8>,
    most: usize,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self { bytes: Vec::new(), most }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() / 2 > self.most {
            self.bytes.drain(..self.bytes.len() - self.most);
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes[self.bytes.len().saturating_sub(self.most)..]).into_owned()
    }
}

/// Reads until the input ends or fails.
pub fn drain(mut input: impl Read, mut take: impl FnMut(&[u8])) {
    let mut buffer = [0; 8 << 10];
    loop {
        match input.read(&mut buffer) {
            Ok(count @ 1..) => take(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

/// A running `ssh`. Dropping it ends it.
pub struct Process {
    child: Mutex<Child>,
    errors: Arc<Mutex<Tail>>,
    /// It is disconnected once stderr has ended.
    has_spoken: Mutex<Receiver<()>>,
}

impl Process {
    /// `remote` is for the login shell. Of stderr, the last `kept` bytes are kept.
    pub fn start(
        opts: &Opts,
        host: &Host,
        timeout: Duration,
        remote: &str,
        kept: usize,
    ) -> Result<(Self, ChildStdin, ChildStdout)> {
        let mut ssh = command(opts, host, timeout)?;
        tracing::debug!("{}: ssh {:?}", host.id, ssh.get_args().collect::<Vec<_>>());
        ssh.arg(remote).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = ssh.spawn().context("cannot run ssh")?;
        let (Some(input), Some(output), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let (errors, (speaking, has_spoken)) = (Arc::new(Mutex::new(Tail::new(kept))), mpsc::channel::<()>());
        let process = Self { child: child.into(), errors: errors.clone(), has_spoken: has_spoken.into() };
        let listen = move || {
            drain(stderr, |bytes| lock(&errors).add(bytes));
            drop(speaking);
        };
        std::thread::Builder::new().stack_size(64 << 10).spawn(listen).context("cannot start a thread")?;
        Ok((process, input, output))
    }

    pub fn errors(&self) -> String {
        lock(&self.errors).text()
    }

    pub fn kill(&self) {
        let _ = lock(&self.child).kill();
    }

    /// For when its stdout has ended. Returns its exit status, unless it has to be killed.
    pub fn end(&self) -> Option<i32> {
        let _ = lock(&self.has_spoken).recv_timeout(LAST_WORDS);
        self.kill();
        lock(&self.child).wait().ok()?.code()
    }

    /// Waits for as long as it takes, without barring [`Self::kill`].
    pub fn wait(&self) -> Option<i32> {
        while lock(&self.has_spoken).recv_timeout(LAST_WORDS) == Err(mpsc::RecvTimeoutError::Timeout)
            && matches!(lock(&self.child).try_wait(), Ok(None))
        {}
        self.end()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        let _ = lock(&self.child).wait();
    }
}
