//! The arguments that all of `cmd`'s functions share, and the one place where they become a process.

use std::path::PathBuf;
use std::time::Duration;

use lang::pattern;

use crate::function::bind_keywords;
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::command::{self, Command, Output};
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

pub const UNSUPPORTED: &[&str] =
    &["encoded_cmd", "log_callback", "output_encoding", "pillar", "pillarenv", "windows_codepage"];

arguments! {
    pub struct Process {
        /// A command line, or a list of a program and its arguments.
        cmd: Value,
        /// The default is the home folder of the user that the command runs as.
        cwd: Option<String>,
        stdin: Option<String>,
        /// A user whose groups and login environment the command gets.
        runas: Option<String>,
        group: Option<String>,
        shell: Option<String>,
        /// Let the shell read the command. The default is true on the command line, and false elsewhere.
        python_shell: Option<bool>,
        /// A mapping of variables, or a list of such mappings.
        env: Option<Value>,
        clean_env: bool = false,
        /// Render `cmd` and `cwd` with this engine first.
        template: Option<String>,
        rstrip: bool = true,
        umask: Option<String>,
        /// The level at which output is logged; `quiet` logs nothing.
        output_loglevel: String = "debug",
        hide_output: bool = false,
        /// Seconds until the command and all that it started are ended.
        timeout: Option<Duration>,
        reset_system_locale: bool = true,
        ignore_retcode: bool = false,
        saltenv: Option<String>,
        redirect_stderr: Option<bool>,
        bg: bool = false,
        /// Make a status other than 0 an error.
        raise_err: bool = false,
        prepend_path: Option<String>,
        success_retcodes: Option<Value>,
        success_stdout: Option<Value>,
        success_stderr: Option<Value>,
        /// Leave `\n` in `stdin` as two characters.
        stdin_raw_newlines: bool = false,
        /// Gives a warning: conditions pass on their state's `root`, but run outside it, as in Salt.
        root: Option<String>,
        /// That of `runas`. Only Windows needs it.
        password: Option<String>,
    }
}

pub struct Outcome {
    pub pid: u32,
    /// Unknown for a command in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Outcome> for Value {
    fn from(Outcome { pid, retcode, stdout, stderr }: Outcome) -> Self {
        map! { "pid" => pid, "retcode" => retcode, "stdout" => stdout, "stderr" => stderr }.into()
    }
}

/// Part of the stdout of a command that was ended. Scripts and `ignore_timeout` look for it.
pub const TIMED_OUT: &str = "Timed out after";

/// Applies `cmd_blacklist_glob` and `cmd_whitelist_glob`, which as in Salt cover only direct calls.
pub fn check_permitted(cx: &Cx, line: &str) -> Result<()> {
    let matches = |globs: &[String]| {
        (cx.frame.direct && !globs.is_empty()).then(|| globs.iter().any(|glob| pattern::glob(glob, line)))
    };
    if matches(&cx.opts().cmd_blacklist_glob) == Some(true)
        || matches(&cx.opts().cmd_whitelist_glob) == Some(false)
    {
        bail!("cmd_blacklist_glob or cmd_whitelist_glob does not permit the command \"{line}\"");
    }
    Ok(())
}

/// The engine that a `template` argument names, if it names one.
pub fn engine(template: Option<&str>) -> Option<&str> {
    template.filter(|engine| !matches!(*engine, "" | "False"))
}

/// For `check`: takes the steps before a command starts that do not depend on the machine.
pub fn preview(cx: &Cx, line: &str, mut keywords: Map) -> Result<()> {
    keywords.insert("cmd", line);
    let mut process: Process = bind_keywords("cmd.run_all", keywords, UNSUPPORTED)?;
    cx.note(process.accepted());
    let is_rendered = engine(process.template.as_deref()).is_some();
    cx.note(if is_rendered { process.render(cx) } else { process.folder(None).map(drop) });
    Ok(())
}

impl Process {
    pub fn run(mut self, cx: &Cx) -> Result<Outcome> {
        self.render(cx)?;
        check_permitted(cx, &self.line())?;
        if let Some(password) = self.password.as_ref().filter(|_| cfg!(windows)) {
            cx.keep_secret(&password.into())?;
        }
        if let Some(root) = &self.root {
            tracing::warn!("'{}' runs outside the root {root}", self.program());
        }
        let quiet = self.output_loglevel.eq_ignore_ascii_case("quiet")
            || cx.frame.low.as_ref().is_some_and(|low| low.flag("no_log"));
        let accepted = self.accepted()?;
        let mut command = self.command(cx)?;
        (command.is_users, command.streamed) = (true, !(quiet || self.hide_output));
        if !quiet {
            tracing::debug!(
                "Executing command '{}' in {} as {}",
                self.program(),
                command.cwd.clone().unwrap_or_default().display(),
                command.user.as_deref().unwrap_or("the current user")
            );
        }
        if self.bg {
            let pid = command.background(cx)?;
            cx.runtime.set_retcode(0);
            return Ok(Outcome { pid, retcode: None, stdout: String::new(), stderr: String::new() });
        }
        let Output { pid, retcode, stdout, stderr, .. } = self.judge(command.run(cx)?, &accepted);
        let failed = retcode != 0 && !self.ignore_retcode;
        cx.runtime.set_retcode(if failed { retcode } else { 0 });
        if !quiet {
            self.log(failed.then_some(retcode), &stdout, &stderr);
        }
        if failed && self.raise_err {
            bail!("'{}' exited with status {retcode}: {stdout}", self.program());
        }
        Ok(Outcome { pid, retcode: Some(retcode), stdout, stderr })
    }

    fn accepted(&self) -> Result<Vec<i32>> {
        let accepted = listed(&self.success_retcodes).into_iter().map(|code| i32::from_value(code.into()));
        accepted.collect::<Result<_>>().context("argument 'success_retcodes'")
    }

    fn render(&mut self, cx: &Cx) -> Result<()> {
        let Some(engine) = engine(self.template.as_deref()) else {
            return Ok(());
        };
        let roots = Roots::files(cx, self.saltenv.as_deref().unwrap_or(cx.saltenv()));
        let render =
            |text: &str| render::text(cx, engine, &Source::inline(roots.clone(), "<cmd>", text), &Map::new());
        self.cmd = render(&self.cmd.text())?.into();
        self.cwd = self.cwd.as_deref().map(render).transpose()?;
        Ok(())
    }

    fn line(&self) -> String {
        self.cmd.as_items().iter().map(Value::text).collect::<Vec<_>>().join(" ")
    }

    /// All of the command that the log gets, since its arguments may be secret.
    fn program(&self) -> String {
        self.line().split_whitespace().find(|word| !word.contains('=')).unwrap_or_default().to_owned()
    }

    fn command(&self, cx: &Cx) -> Result<Command> {
        let shell =
            self.shell.clone().filter(|shell| !shell.is_empty()).unwrap_or_else(command::default_shell);
        let trusting = cx.frame.direct || !cx.opts().cmd_safe;
        let mut command = match &self.cmd {
            // A list is split already, so that no shell need read it unless one is asked for.
            Value::List(words) if self.python_shell != Some(true) => {
                direct(words.iter().map(Value::to_string))?
            }
            _ if self.python_shell.unwrap_or(trusting || command::is_powershell(&shell)) => {
                Command::shell(&shell, &self.line())
            }
            line => direct(command::split(&line.text())?)?,
        };
        command.user = command::acting_user(cx, self.runas.clone());
        command.password = self.password.clone();
        command.group = self.group.clone().filter(|group| !group.is_empty());
        command.cwd = Some(self.folder(command.user.as_deref())?);
        command.umask = self.umask.as_deref().map(mask).transpose()?;
        command.timeout = self.timeout.filter(|span| !span.is_zero());
        command.merge_stderr = self.redirect_stderr == Some(true);
        command.stdin = self.stdin.as_ref().map(|text| match self.stdin_raw_newlines {
            true => text.clone().into(),
            false => text.replace("\\n", "\n").into(),
        });
        self.add_environment(cx, command, &shell)
    }

    fn folder(&self, user: Option<&str>) -> Result<PathBuf> {
        let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.is_empty()).map(PathBuf::from) else {
            let home = user.map_or_else(std::env::home_dir, |user| Some(accounts::user_by_name(user)?.home));
            return Ok(home.filter(|home| home.read_dir().is_ok()).unwrap_or_else(|| "/".into()));
        };
        if !cwd.is_absolute() {
            bail!("the working directory {} is not an absolute path", cwd.display());
        }
        Ok(cwd)
    }

    fn add_environment(&self, cx: &Cx, mut command: Command, shell: &str) -> Result<Command> {
        let mut base = if self.clean_env { Default::default() } else { (*cx.runtime.environment()).clone() };
        // A service's notifications are its own to send.
        base.retain(|name, _| name != "NOTIFY_SOCKET");
        if self.reset_system_locale {
            base.extend(command::LOCALE_VARIABLES.iter().map(|name| (name.into(), "C".into())));
        }
        if let Some(user) = &command.user {
            base.extend(command::login_environment(cx, user, shell)?);
        }
        let mut path = command::variable(&base, "PATH").map(ToOwned::to_owned);
        let given = self.env.iter().flat_map(Value::as_items).filter_map(Value::as_map).flatten();
        for (name, value) in given {
            let value = if value.is_null() { String::new() } else { value.to_string() };
            if name == "PATH" {
                path = Some((&value).into());
            }
            command = command.env(name.to_string(), value);
        }
        if let Some(first) = self.prepend_path.as_ref().filter(|first| !first.is_empty()) {
            let folders = std::env::split_paths(first).chain(path.iter().flat_map(std::env::split_paths));
            command = command.env("PATH", std::env::join_paths(folders).context("argument 'prepend_path'")?);
        }
        command.environment = Some(base);
        Ok(command)
    }

    /// Turns what happened into what is reported.
    fn judge(&self, mut output: Output, accepted: &[i32]) -> Output {
        if self.rstrip {
            output.stdout.truncate(output.stdout.trim_end().len());
            output.stderr.truncate(output.stderr.trim_end().len());
        }
        let says = |text: &str, wanted| listed(wanted).iter().any(|wanted| text.contains(wanted));
        if accepted.contains(&output.retcode)
            || says(&output.stdout, &self.success_stdout)
            || says(&output.stderr, &self.success_stderr)
        {
            output.retcode = 0;
        }
        if self.hide_output {
            (output.stdout, output.stderr) = Default::default();
        }
        if let Some(timeout) = self.timeout.filter(|_| output.timed_out) {
            let gap = if output.stdout.is_empty() { "" } else { "\n" };
            output.stdout += &format!("{gap}{} : {TIMED_OUT} {} seconds", self.line(), timeout.as_secs_f64());
            output.retcode = 1;
        }
        output
    }

    fn log(&self, failure: Option<i32>, stdout: &str, stderr: &str) {
        if let Some(retcode) = failure {
            tracing::error!("Command '{}' failed with return code: {retcode}", self.program());
        }
        for (stream, text) in
            [("stdout", stdout), ("stderr", stderr)].iter().filter(|(_, text)| !text.is_empty())
        {
            let has_errors = *stream == "stderr" || self.redirect_stderr == Some(true);
            match &*self.output_loglevel.to_lowercase() {
                _ if failure.is_some() && has_errors => tracing::error!("{stream}: {}", ending(text)),
                "all" | "garbage" | "trace" => tracing::trace!("{stream}: {text}"),
                "debug" | "profile" => tracing::debug!("{stream}: {text}"),
                "warning" | "warn" => tracing::warn!("{stream}: {text}"),
                "error" | "critical" => tracing::error!("{stream}: {text}"),
                _ => tracing::info!("{stream}: {text}"),
            }
        }
    }
}

/// As much of a failed command's output as is logged by default. The cause is mostly at the end.
fn ending(text: &str) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(8 << 10)) {
        0 => text.to_owned(),
        start => format!("[{start} bytes are left out] {}", &text[start..]),
    }
}

fn direct(words: impl IntoIterator<Item = String>) -> Result<Command> {
    let mut words = words.into_iter();
    Ok(Command::new(words.next().context("the command is empty")?).args(words))
}

fn mask(text: &str) -> Result<u32> {
    let mask = u32::from_str_radix(text, 8).ok().filter(|mask| *mask <= 0o777);
    mask.with_context(|| format!("'{text}' is not a valid umask"))
}

/// The items of a list, or of a text with commas.
fn listed(value: &Option<Value>) -> Vec<String> {
    match value {
        Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
        Some(other) => other.text().split(',').map(|item| item.trim().to_owned()).collect(),
        None => Vec::new(),
    }
}
