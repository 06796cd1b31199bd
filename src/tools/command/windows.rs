//! Commands on Windows.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, Read};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use base64::Engine;
use lang::bail;
use lang::error::{Context, Result};
use saltern_worker::Control;
use windows_sys::Win32::System::Threading::{INFINITE, WaitForSingleObject};

use super::logon::{self, Credentials};
pub use super::words::windows as split;
use crate::function::{Cx, Environment};
use crate::os::security::{self, Ace, Sid};

/// Windows takes no locale from the environment.
pub const LOCALE_VARIABLES: &[&str] = &[];

const POWERSHELL_OPTIONS: [&str; 4] = ["-NonInteractive", "-NoProfile", "-ExecutionPolicy", "Bypass"];

/// The argument that makes this binary read its input to the end, and nothing else.
const DRAIN: &str = "saltern-drain";

pub fn default_shell() -> String {
    std::env::var("COMSPEC").unwrap_or_else(|_| "cmd.exe".into())
}

/// Runs this process as a helper, if it was started as one.
pub fn enter_helper() {
    let outcome = match std::env::args_os().nth(1) {
        Some(first) if first == DRAIN => io::copy(&mut io::stdin(), &mut io::sink()).map(|_| 0),
        Some(first) if first == logon::HELPER => {
            logon::serve().inspect_err(|error| eprintln!("saltern: cannot run as another user: {error}"))
        }
        _ => return,
    };
    std::process::exit(outcome.map_or(1, u32::cast_signed));
}

pub fn add_script(command: &mut Command, shell: &Path, script: &str) {
    let shell = shell.file_stem().unwrap_or_default().to_ascii_lowercase();
    match shell.to_str() {
        // With /s, cmd takes off the outer quotes and reads the rest as it was typed.
        Some("cmd") => command.args(["/d", "/s", "/c"]).raw_arg(format!("\"{script}\"")),
        // Encoded, the script passes through no quoting at all.
        Some("powershell" | "pwsh") => {
            let wide: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
            command
                .args(POWERSHELL_OPTIONS)
                .args(["-OutputFormat", "Text"])
                .args(["-EncodedCommand", &base64::engine::general_purpose::STANDARD.encode(wide)])
        }
        _ => command.args(["-c", script]),
    };
}

/// The words to put before a script's path. Batch files and programs start by themselves.
pub fn interpreter(shell: &str, extension: &str, _body: &[u8]) -> Vec<String> {
    if !extension.eq_ignore_ascii_case("ps1") {
        return Vec::new();
    }
    let shell = if super::is_powershell(shell) { shell } else { "powershell" };
    [shell].into_iter().chain(POWERSHELL_OPTIONS).chain(["-File"]).map(str::to_owned).collect()
}

/// Any file can be run by the user who made it. Another is given the right.
pub fn make_runnable(file: &tempfile::NamedTempFile, user: Option<&str>) -> Result<()> {
    let Identity(Some((_, sid))) = Identity::find(user, None)? else { return Ok(()) };
    let grant = |mut now: security::Security| {
        now.entries.retain(|entry| !entry.is_inherited());
        now.entries.push(Ace::new(Ace::GRANT, 0, Ace::READ_AND_EXECUTE, &sid));
        security::set_acl(file.path(), &now.entries, now.inherits)
    };
    security::read(file.path()).and_then(grant).context("cannot make the script runnable")
}

/// The helper that logs the user on adds their variables.
pub fn login_environment(_: &Cx, user: &str, _shell: &str) -> Result<Environment> {
    Identity::find(Some(user), None).map(|_| Environment::new())
}

pub fn same_variable(a: &OsStr, b: &OsStr) -> bool {
    a.eq_ignore_ascii_case(b)
}

pub fn system_folders() -> Vec<PathBuf> {
    let system = PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()))
        .join("System32");
    vec![system.join(r"WindowsPowerShell\v1.0"), system]
}

pub fn executable(path: PathBuf) -> Option<PathBuf> {
    let extended = ["com", "exe", "bat", "cmd"].map(|extension| path.with_added_extension(extension));
    path.extension().map(|_| path.clone()).into_iter().chain(extended).find(|path| path.is_file())
}

pub fn retcode(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Whom a command runs as, if a user is named.
pub struct Identity(Option<(String, Sid)>);

impl Identity {
    pub fn find(user: Option<&str>, group: Option<&str>) -> Result<Self> {
        if group.is_some() {
            bail!("saltern does not support 'group' on Windows");
        }
        let find = |name: &str| {
            let sid = security::sid_of(name).with_context(|| format!("User '{name}' is not available"));
            sid.map(|sid| (name.to_owned(), sid))
        };
        user.map(find).transpose().map(Self)
    }

    /// A command without arguments or variables. Those that are `given` will go over the user's own.
    pub fn command(
        &self,
        program: &Path,
        password: Option<&str>,
        given: &[(OsString, OsString)],
    ) -> Result<Command> {
        match (&self.0, password) {
            (Some((user, _)), Some(password)) => Credentials { user, password }
                .command(program, given.iter().map(|(name, _)| &**name))
                .with_context(|| format!("cannot log on as {user}")),
            (Some((user, sid)), None) if security::current_user().as_ref().ok() != Some(sid) => {
                bail!("on Windows, running a command as {user} takes that user's 'password'")
            }
            _ => {
                let mut command = Command::new(program);
                command.env_clear();
                Ok(command)
            }
        }
    }

    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        Vec::new()
    }

    /// Windows has no file creation mask.
    pub fn assume(self, _: &mut Command, _umask: Option<u32>) {}
}

enum Seen {
    Output(usize, Vec<u8>),
    Closed(usize),
    Exit,
}

/// Reads a command's two pipes, and notices its exit even while its children hold them open.
pub struct Watch {
    events: Receiver<Seen>,
    open: [Option<PipeReader>; 2],
    exited: bool,
}

impl Watch {
    pub fn new(child: &Child, pipes: [PipeReader; 2]) -> io::Result<Self> {
        let (sender, events) = mpsc::sync_channel(4);
        let open = [Some(pipes[0].try_clone()?), Some(pipes[1].try_clone()?)];
        for (stream, mut pipe) in pipes.into_iter().enumerate() {
            let sender = sender.clone();
            super::in_background(move || {
                let mut buffer = vec![0; 64 << 10];
                while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                    sender.send(Seen::Output(stream, buffer[..count].to_vec()))?;
                }
                sender.send(Seen::Closed(stream))
            })?;
        }
        let process = child.as_handle().try_clone_to_owned()?;
        super::in_background(move || {
            #[allow(unsafe_code)]
            // SAFETY: the handle is owned by this thread, and stays open during the wait.
            unsafe {
                WaitForSingleObject(process.as_raw_handle(), INFINITE)
            };
            sender.send(Seen::Exit)
        })?;
        Ok(Self { events, open, exited: false })
    }

    /// Returns whether the command exited before the deadline.
    pub fn until_exit(
        &mut self,
        deadline: Option<Instant>,
        collect: &mut dyn FnMut(usize, &[u8]),
    ) -> io::Result<bool> {
        while !self.exited && self.read(deadline, collect) {}
        Ok(self.exited)
    }

    /// Reads the rest. A pipe that is still held goes to a process that outlives us, lest its writer fail.
    pub fn finish(
        mut self,
        control: &Control,
        deadline: Instant,
        collect: &mut dyn FnMut(usize, &[u8]),
    ) -> io::Result<()> {
        while self.open.iter().any(Option::is_some) && self.read(Some(deadline), collect) {}
        for pipe in self.open.into_iter().flatten().filter(|_| !control.stopping()) {
            let mut drain = saltern_worker::self_command()?;
            control.spawn(drain.arg(DRAIN).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()))?;
        }
        Ok(())
    }

    /// Waits for one event, and returns `false` once the deadline has passed.
    fn read(&mut self, deadline: Option<Instant>, collect: &mut dyn FnMut(usize, &[u8])) -> bool {
        let event = match deadline {
            Some(deadline) => {
                self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
            }
            None => self.events.recv().ok(),
        };
        match event {
            Some(Seen::Output(stream, bytes)) => collect(stream, &bytes),
            Some(Seen::Closed(stream)) => self.open[stream] = None,
            Some(Seen::Exit) => self.exited = true,
            None => return false,
        }
        deadline.is_none_or(|deadline| Instant::now() < deadline)
    }
}
