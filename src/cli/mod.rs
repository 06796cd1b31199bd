//! The command line: reads it, runs the command, and maps what came of that to an exit status.

mod arguments;
mod board;
mod check;
mod console;
mod daemon;
mod doctor;
mod flags;
mod fleet;
mod history;
mod invoke;
mod jobs;
mod more_words;
mod nats;
mod outcome;
mod output;
mod present;
mod render;
mod report;
mod salt_flags;
mod selection;
mod status;
mod watch;

use std::cell::Cell;
use std::ffi::OsString;
use std::path::PathBuf;

use arguments::{Command, CommandLine, Daemon};
use clap::{CommandFactory, Parser};
use console::Console;
use flags::Flags;
use lang::error::{Context, Result};
use lang::value::Map;

use crate::config::{self, Config, Opts, Role};
use crate::job::Kind;
use crate::supervise::HeadStart;

/// The version of Salt whose behaviour saltern has.
const SALT_VERSION: &str = "3008.4 (Argon)";

/// Returns the exit status.
pub fn main() -> i32 {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let alias = words.first().and_then(arguments::alias);
    if let Some((name, command)) = alias {
        if words.iter().any(|word| word == "--version") {
            present::print(&format!("{name} {SALT_VERSION} [saltern {}]\n", env!("CARGO_PKG_VERSION")));
            return 0;
        }
        if words.iter().any(|word| word == "--versions-report" || word == "-V") {
            present::print(&(crate::modules::versions_report(&crate::grains::Probe::default()) + "\n"));
            return 0;
        }
        words.splice(1..1, command.split(' ').map(OsString::from));
    }
    arguments::command_first(&mut words);
    if let Err(error) = more_words::add(&mut words, alias.is_some()) {
        console::complain(&format!("saltern: {error}"));
        return 1;
    }
    let mut head_start = CommandLine::may_run_here(&words).then(HeadStart::new);
    let CommandLine { command, flags } = CommandLine::read_alone(&words).unwrap_or_else(|| {
        // clap may exit, and would leave the worker behind.
        head_start = None;
        CommandLine::try_parse_from(&words).unwrap_or_else(|error| outcome::exit_for_usage(&error, &words))
    });
    dispatch(command, flags, head_start).unwrap_or_else(|error| {
        console::complain(&format!("saltern: {error}"));
        1
    })
}

fn dispatch(command: Command, mut flags: Flags, head_start: Option<HeadStart>) -> Result<i32> {
    if flags.sandbox && !command.takes_sandbox() {
        lang::bail!("--sandbox is for apply, watch, call and run with test=True, and for check and render");
    }
    let for_job = |flags: Flags, role, mut options: Map| -> Result<Setup> {
        options.extend(flags.options()?);
        Ok(Setup { head_start: Cell::new(head_start), ..Setup::with_options(flags, role, &options)? })
    };
    match command {
        Command::Apply(selection) => {
            let call = selection::call("state.apply", &selection.words, &mut flags)?;
            invoke::invoke(&for_job(flags, Role::Minion, Map::new())?, call, invoke::Extras::default())
        }
        Command::Watch(selection) => {
            let call = selection::call("state.apply", &selection.words, &mut flags)?;
            watch::watch(&Setup::new(flags, Role::Minion)?, call)
        }
        Command::Call(invocation) => {
            let options = invocation.salt_flags.options(Kind::Execution)?;
            invoke::from_words(&for_job(flags, Role::Minion, options)?, Kind::Execution, invocation)
        }
        Command::Run(invocation) => {
            let options = invocation.salt_flags.options(Kind::Runner)?;
            invoke::from_words(&for_job(flags, Role::Master, options)?, Kind::Runner, invocation)
        }
        Command::Ssh(command) => {
            fleet::ssh::dispatch(&for_job(flags, Role::Master, command.options()?)?, &command)
        }
        Command::Check { selection, graph } => {
            let call = selection::call("state.check", &selection.words, &mut flags)?;
            check::check(&Setup::to_look(flags)?, call, graph)
        }
        Command::Render(selection) => {
            let call = render::call(selection.words, &mut flags)?;
            render::render(&Setup::to_look(flags)?, call)
        }
        Command::Jobs(command) => jobs::dispatch(&Setup::new(flags, Role::Minion)?, command),
        Command::Daemon(command @ Daemon::Start { .. }) => {
            daemon::dispatch(&Setup::new(flags, Role::Minion)?, command)
        }
        Command::Daemon(command) => daemon::dispatch(&Setup::to_reach_daemon(flags)?, command),
        Command::Fleet(command) => nats::dispatch(command, flags, for_job),
        Command::Events if !flags.local && is_controller(&flags) => {
            nats::events(&Setup::new(flags, Role::Master)?)
        }
        Command::Events => daemon::events(&Setup::new(flags, Role::Minion)?),
        Command::Doctor => doctor::doctor(&Setup::to_look(flags)?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "saltern", &mut script);
            present::print(&String::from_utf8_lossy(&script));
            Ok(0)
        }
        Command::Man => {
            let mut page = Vec::new();
            clap_mangen::Man::new(CommandLine::command())
                .render(&mut page)
                .context("cannot write the manual")?;
            present::print(&String::from_utf8_lossy(&page));
            Ok(0)
        }
    }
}

fn is_controller(flags: &Flags) -> bool {
    let config = Config::read(&flags.config_dir.clone().unwrap_or_else(config::default_folder), Role::Master);
    config.and_then(|config| config.settle(&Map::new())).is_ok_and(|opts| opts.fleet_enabled)
}

/// What every command starts from: the flags, the config, and a console with the log on it.
struct Setup {
    flags: Flags,
    folder: PathBuf,
    config: Config,
    opts: Opts,
    console: Console,
    head_start: Cell<Option<HeadStart>>,
}

impl Setup {
    fn new(flags: Flags, role: Role) -> Result<Self> {
        let options = flags.options()?;
        Self::with_options(flags, role, &options)
    }

    fn with_options(flags: Flags, role: Role, options: &Map) -> Result<Self> {
        if let Some(folder) = flags.config_dir.as_ref().filter(|folder| !folder.is_dir()) {
            lang::bail!("the config folder {} does not exist", folder.display());
        }
        let folder = flags.config_dir.clone().unwrap_or_else(config::default_folder);
        Self::with_config(flags, Config::read(&folder, role)?, folder, options)
    }

    /// A command that only looks at a tree writes a log file only if its command line asks for one.
    fn to_look(mut flags: Flags) -> Result<Self> {
        if flags.log_file.is_none() {
            flags.log_file_level.get_or_insert_with(|| "quiet".into());
        }
        Self::new(flags, Role::Minion)
    }

    /// A mistake in the config must not keep a running daemon from being looked at or stopped.
    fn to_reach_daemon(flags: Flags) -> Result<Self> {
        Self::new(flags.clone(), Role::Minion).or_else(|error| {
            console::complain(&format!("saltern: {error}"));
            let (folder, options) =
                (flags.config_dir.clone().unwrap_or_else(config::default_folder), flags.options()?);
            Self::with_config(flags, Config::salvage(&folder, Role::Minion), folder, &options)
        })
    }

    fn with_config(flags: Flags, config: Config, folder: PathBuf, options: &Map) -> Result<Self> {
        let (opts, console) = (config.settle(options)?, Console::new());
        let sink = console.clone();
        crate::supervise::log::start(&opts, Box::new(move |entry| sink.log(&entry.line())))?;
        Ok(Self { flags, folder, config, opts, console, head_start: Cell::new(None) })
    }
}
