//! Runs other programs for a job: supervised, with bounded output, and with the run's environment.

mod capture;
#[cfg(windows)]
mod logon;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod words;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use capture::Capture;
use lang::bail;
use lang::error::{Context, Result};
pub use os::{LOCALE_VARIABLES, default_shell, enter_helper, interpreter, login_environment, split};
use tempfile::TempPath;

use crate::function::{Cx, Environment};

/// How long a finished command's leftover children may add to its output.
const LINGER: Duration = Duration::from_millis(200);

/// A program and its arguments. No shell reads them, unless it is made by [`Command::shell`].
#[derive(Clone, Debug, Default)]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    /// A last argument in the shell's own syntax.
    script: Option<String>,
    variables: Vec<(OsString, OsString)>,
    /// Takes the place of the run's environment.
    pub environment: Option<Environment>,
    pub cwd: Option<PathBuf>,
    pub stdin: Option<Vec<u8>>,
    /// Runs as this user, with their groups, `HOME`, `USER` and `LOGNAME`.
    pub user: Option<String>,
    /// That of the user, which only Windows needs.
    pub password: Option<String>,
    pub group: Option<String>,
    /// Takes the place of the state's mask.
    pub umask: Option<u32>,
    pub timeout: Option<Duration>,
    /// Sends stderr where stdout goes.
    pub merge_stderr: bool,
    /// Shows the output as it comes, under `--stream`. For the user's commands, not a module's queries.
    pub streamed: bool,
    /// The user wrote it, so that even its first argument may be anything.
    pub is_users: bool,
    /// Keeps the output [verbatim](super::files::verbatim), for what is to be written back.
    pub verbatim: bool,
    /// Keeps more than `max_command_output`, for a list that would be wrong without its middle.
    pub is_unbounded: bool,
}

#[derive(Debug)]
pub struct Output {
    pub pid: u32,
    /// Minus the signal's number, if one ended the command.
    pub retcode: i32,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.retcode == 0 && !self.timed_out
    }
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().to_owned(), ..Self::default() }
    }

    /// Text for a shell to read.
    pub fn shell(shell: &str, script: &str) -> Self {
        Self { script: Some(script.to_owned()), ..Self::new(shell) }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), ..self }
    }

    /// Runs the command and returns its stdout. Any status but 0 is an error that quotes its output.
    pub fn read(&self, cx: &Cx) -> Result<String> {
        let output = self.run(cx)?;
        if !output.succeeded() {
            let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
            let how = if output.timed_out {
                "timed out".into()
            } else {
                format!("exited with status {}", output.retcode)
            };
            bail!("{} {how}: {}", self.program.display(), said.trim_end());
        }
        Ok(output.stdout)
    }

    /// As [`read`](Self::read), for output that would be wrong with its middle cut out.
    pub fn read_whole(&self, cx: &Cx) -> Result<String> {
        let output = self.read(cx)?;
        if cx.opts().max_command_output.is_some_and(|limit| output.len() as u64 > limit.bytes()) {
            bail!("{} printed more than max_command_output allows", self.program.display());
        }
        Ok(output)
    }

    /// Runs the command to its end. It is an error only if it could not start.
    pub fn run(&self, cx: &Cx) -> Result<Output> {
        let (command, began) = (self.prepare_as(cx, self.user_for(cx))?, Instant::now());
        tracing::debug!("starting {}", self.outline());
        let output = self.converse(cx, command).with_context(|| self.cannot_run())?;
        let (pid, status) = (output.pid, output.retcode);
        tracing::debug!(
            "{}, process {pid}, exited with status {status} after {:.1?}",
            self.outline(),
            began.elapsed()
        );
        Ok(output)
    }

    /// Starts the command without waiting for it or keeping its output, and returns its process id.
    pub fn background(&self, cx: &Cx) -> Result<u32> {
        let mut command = self.prepare_as(cx, self.user_for(cx))?;
        let mut tree = self
            .start(cx, command.stdout(Stdio::null()).stderr(Stdio::null()))
            .with_context(|| self.cannot_run())?;
        let pid = tree.child.id();
        in_background(move || tree.child.wait()).with_context(|| self.cannot_run())?;
        Ok(pid)
    }

    /// The standard library's form, for a caller that talks to the process itself.
    pub fn prepare(&self, cx: &Cx) -> Result<std::process::Command> {
        self.prepare_as(cx, self.user.as_deref())
    }

    /// Any state's `runas` holds for the commands that it runs.
    fn user_for<'a>(&'a self, cx: &'a Cx) -> Option<&'a str> {
        self.user
            .as_deref()
            .or_else(|| cx.frame.low.as_ref()?.get_str("runas").filter(|user| !user.is_empty()))
    }

    fn prepare_as(&self, cx: &Cx, user: Option<&str>) -> Result<std::process::Command> {
        let identity = os::Identity::find(user, self.group.as_deref())?;
        let of_run = cx.runtime.environment();
        let mut environment = Cow::Borrowed(self.environment.as_ref().unwrap_or(&of_run));
        // A module that names a user itself, or brings an environment, knows what its command needs.
        if let (Some(of_state), None, None) = (user, &self.user, &self.environment) {
            environment.to_mut().extend(login_environment(cx, of_state, &default_shell())?);
        }
        for (name, value) in identity.variables().into_iter().chain(self.variables.iter().cloned()) {
            let environment = environment.to_mut();
            environment.retain(|known, _| !os::same_variable(known, &name));
            environment.insert(name, value);
        }
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            bail!("{}: the working directory {} does not exist", self.cannot_run(), cwd.display());
        }
        // With a bare name and a changed PATH, the standard library would fork and not spawn.
        let program = match Path::new(&self.program).components().count() {
            1 => search(&self.program, &environment)
                .with_context(|| format!("{}: command not found", self.cannot_run()))?,
            _ => PathBuf::from(&self.program),
        };
        let password = self.password.as_deref().or_else(|| cx.frame.low.as_ref()?.get_str("runas_password"));
        let mut command = identity.command(&program, password, &self.variables)?;
        command.args(&self.args).envs(&*environment);
        if let Some(script) = &self.script {
            os::add_script(&mut command, &program, script);
        }
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        identity.assume(&mut command, self.umask.or(cx.frame.umask));
        Ok(command)
    }

    /// The program and a verb such as `install`, for the log. Further arguments may be secret.
    fn outline(&self) -> String {
        let is_verb = |word: &&str| word.bytes().all(|it| it.is_ascii_lowercase() || it == b'-');
        let verb =
            self.args.first().and_then(|word| word.to_str()).filter(is_verb).filter(|_| !self.is_users);
        format!(
            "'{}{}{}'",
            self.program.display(),
            if verb.is_some() { " " } else { "" },
            verb.unwrap_or_default()
        )
    }

    fn cannot_run(&self) -> String {
        format!("cannot run '{}'", self.program.display())
    }

    fn start(&self, cx: &Cx, command: &mut std::process::Command) -> std::io::Result<saltern_worker::Tree> {
        command.stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        let mut tree = cx.runtime.control().spawn(command)?;
        if let Some((mut pipe, input)) = tree.child.stdin.take().zip(self.stdin.clone()) {
            in_background(move || pipe.write_all(&input))?;
        }
        Ok(tree)
    }

    fn converse(&self, cx: &Cx, mut command: std::process::Command) -> std::io::Result<Output> {
        let ((stdout, to_stdout), (stderr, to_stderr)) = (std::io::pipe()?, std::io::pipe()?);
        command
            .stderr(if self.merge_stderr { to_stdout.try_clone()? } else { to_stderr.try_clone()? })
            .stdout(to_stdout);
        let mut tree = self.start(cx, &mut command)?;
        // Our own copies of the writing ends would keep the pipes from ever closing.
        drop((command, to_stderr));

        let limit =
            cx.opts().max_command_output.filter(|_| !self.is_unbounded).map_or(u64::MAX, |size| size.bytes());
        let mut captures = [Capture::new(limit), Capture::new(limit)];
        let streamed = self.streamed && cx.opts().stream;
        let mut collect = |stream: usize, bytes: &[u8]| {
            captures[stream].push(bytes);
            if streamed {
                cx.runtime.stream(bytes);
            }
        };
        let mut watch = os::Watch::new(&tree.child, [stdout, stderr])?;
        let timed_out = !watch.until_exit(self.timeout.map(|span| Instant::now() + span), &mut collect)?;
        if timed_out {
            tree.end();
        }
        let status = tree.wait()?;
        watch.finish(cx.runtime.control(), Instant::now() + LINGER, &mut collect)?;
        let [stdout, stderr] = captures.map(|capture| capture.into_text(self.verbatim));
        Ok(Output { pid: tree.child.id(), retcode: os::retcode(status), stdout, stderr, timed_out })
    }
}

fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().stack_size(64 << 10).spawn(work).map(drop)
}

/// Where a program is on the run's `PATH`, or in the system's own folders.
pub fn which(cx: &Cx, program: &str) -> Option<PathBuf> {
    search(program.as_ref(), &cx.runtime.environment())
}

fn search(program: &OsStr, environment: &Environment) -> Option<PathBuf> {
    let listed = variable(environment, "PATH").into_iter().flat_map(std::env::split_paths);
    listed.chain(os::system_folders()).find_map(|folder| os::executable(folder.join(program)))
}

/// Looks a variable up as the system would: on Windows, in any case.
pub fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsStr> {
    environment.iter().find(|(known, _)| os::same_variable(known, name.as_ref())).map(|(_, value)| &**value)
}

/// The user that was named, or else the `runas` of the state that the command is part of.
pub fn acting_user(cx: &Cx, named: Option<String>) -> Option<String> {
    let of_state = || Some(cx.frame.low.as_ref()?.get("runas").filter(|user| user.is_truthy())?.to_string());
    named.filter(|user| !user.is_empty()).or_else(of_state)
}

/// A file that only a command's user can read or run. It is closed, and is removed when the path drops.
pub fn private_file(folder: &Path, extension: &str, body: &[u8], user: Option<&str>) -> Result<TempPath> {
    let failed = || format!("cannot write a temporary file in {}", folder.display());
    let suffix = if extension.is_empty() { String::new() } else { format!(".{extension}") };
    let mut file = tempfile::Builder::new()
        .prefix("saltern-")
        .suffix(&suffix)
        .tempfile_in(folder)
        .with_context(failed)?;
    file.write_all(body).with_context(failed)?;
    os::make_runnable(&file, user)?;
    Ok(file.into_temp_path())
}

/// Fetches a `salt://` file into a [`private_file`], since a command's user may be unable to read the roots.
pub fn private_copy(cx: &Cx, source: &str, saltenv: &str, user: Option<&str>) -> Result<TempPath> {
    let cached = cx.call("cp.cache_file", crate::args![source, saltenv])?;
    let path =
        cached.as_str().filter(|path| !path.is_empty()).with_context(|| format!("{source} was not found"))?;
    let body = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
    private_file(&std::env::temp_dir(), "", &body, user)
}

pub fn is_powershell(shell: &str) -> bool {
    let name = Path::new(shell).file_stem().unwrap_or_default();
    name.eq_ignore_ascii_case("powershell") || name.eq_ignore_ascii_case("pwsh")
}

/// Checks that a name from a tree can't be taken for an option by the program that it is given to.
pub fn operand(name: &str) -> Result<&str> {
    if name.is_empty() || name.starts_with('-') || name.contains(['\n', '\0']) {
        bail!("{name:?} is not a valid name: it is empty, begins with '-' or has a line break");
    }
    Ok(name)
}
