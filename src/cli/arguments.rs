//! The command line, as clap reads it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, FromArgMatches, Parser, Subcommand, ValueEnum};
use lang::value::FromValue;

use super::flags::Flags;
use super::fleet::ssh::SshCall;
use super::nats;
use super::salt_flags::SaltFlags;

/// Runs existing Salt states and runners on a pool of supervised worker processes.
#[derive(Parser)]
#[command(name = "saltern", version, args_override_self = true)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

impl CommandLine {
    /// Whether the words look like a job that is to run in this process.
    pub fn may_run_here(words: &[OsString]) -> bool {
        let is_job = |word: &OsString| word == "apply" || word == "call" || word == "run" || word == "ssh";
        is_fleet_call(words)
            || words.get(1).is_some_and(is_job)
                && !words.iter().any(|word| word == "--daemon" || word == "--async")
    }

    /// Reads the given command by itself, as clap would first copy every flag to every command. One that runs a job
    /// is spared even its own copy. Help and complaints are left to the whole.
    pub fn read_alone(words: &[OsString]) -> Option<Self> {
        fn alone<T: Args>(words: &[OsString], command: fn(T) -> Command) -> Option<CommandLine> {
            let parser =
                Flags::augment_args(T::augment_args(clap::Command::new("job"))).args_override_self(true);
            let mut found = parser.try_get_matches_from(words).ok()?;
            let command = command(T::from_arg_matches_mut(&mut found).ok()?);
            Some(CommandLine { command, flags: Flags::from_arg_matches_mut(&mut found).ok()? })
        }
        match words.get(1).and_then(|word| word.to_str()) {
            Some("apply") => alone(&words[1..], Command::Apply),
            Some("call") => alone(&words[1..], Command::Call),
            Some("run") => alone(&words[1..], Command::Run),
            Some("ssh") => alone(&words[1..], Command::Ssh),
            _ if is_fleet_call(words) => alone(&words[2..], |call| Command::Fleet(nats::Command::Call(call))),
            name => {
                let all = Command::augment_subcommands(clap::Command::new("all"));
                let parser = Flags::augment_args(clap::Command::new("saltern")).args_override_self(true);
                let parser = parser.subcommand(all.find_subcommand(name?)?.clone());
                Self::from_arg_matches_mut(&mut parser.try_get_matches_from(words).ok()?).ok()
            }
        }
    }
}

// Only the command that is given has its arguments built.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Apply SLS files by name, an .sls file, a folder with salt/ and pillar/, or else the top file
    Apply(Selection),
    /// Apply, and then run states again when what they manage changes, or the tree does
    Watch(Selection),
    /// Call an execution function, as salt-call --local does
    #[command(infer_long_args = true)]
    Call(Invocation),
    /// Call a runner, as salt-run does
    #[command(infer_long_args = true)]
    Run(Invocation),
    /// Call an execution function on the hosts of a roster, as salt-ssh does
    #[command(infer_long_args = true)]
    Ssh(Box<SshCall>),
    /// Compile a tree, and report all that would keep it from running
    Check {
        #[command(flatten)]
        selection: Selection,
        /// Print the requisites as a graph
        #[arg(long, value_name = "FORMAT")]
        graph: Option<GraphFormat>,
    },
    /// Show what an SLS file, or a template at a salt:// URL, becomes
    Render(Selection),
    /// Look at, follow, stop, retry and undo jobs; a JID may be "last"
    #[command(subcommand)]
    Jobs(Jobs),
    /// Run and control the long-lived service
    #[command(subcommand)]
    Daemon(Daemon),
    /// Run jobs on many daemons that are connected to a NATS server
    #[command(subcommand)]
    Fleet(nats::Command),
    /// Print the events of the daemon, or on a controller those of its fleet, as JSON lines
    Events,
    /// Say which limits and sandbox rules this machine can enforce
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
}

impl Command {
    /// Any other would pass over `--sandbox`, or hand it to jobs that did not ask for it.
    pub fn takes_sandbox(&self) -> bool {
        matches!(
            self,
            Self::Apply(_)
                | Self::Watch(_)
                | Self::Call(_)
                | Self::Run(_)
                | Self::Check { .. }
                | Self::Render(_)
        )
    }
}

#[derive(Args)]
pub struct Selection {
    /// SLS names or a path, and KEY=VALUE options such as test=True or pillar='{a: 1}'
    #[arg(value_name = "SLS | PATH | KEY=VALUE")]
    pub words: Vec<String>,
}

#[derive(Args)]
pub struct Invocation {
    /// Such as state.apply
    #[arg(required_unless_present_any = ["doc", "grains"])]
    pub function: Option<String>,
    /// Values and KEY=VALUE pairs, typed as YAML
    #[arg(allow_negative_numbers = true)]
    pub arguments: Vec<String>,
    /// Print the documentation of a function, a module or everything
    #[arg(short, long, alias = "documentation")]
    pub doc: bool,
    /// Print the grains
    #[arg(short, long, conflicts_with = "function")]
    pub grains: bool,
    #[command(flatten)]
    pub salt_flags: Box<SaltFlags>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Dot,
    Mermaid,
}

#[derive(Args)]
pub struct Search {
    /// Only the newest N
    #[arg(long, value_name = "N")]
    pub last: Option<usize>,
    /// Only those that failed, were cancelled or were interrupted
    #[arg(long)]
    pub failed: bool,
    /// Only those that changed this file, or something in this folder
    #[arg(long, value_name = "FILE")]
    pub path: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Jobs {
    /// List the jobs that are kept
    List(Search),
    /// Show a job's results so far
    Show { jid: String },
    /// Follow a job, and exit with its status
    Watch { jid: String },
    /// End a queued or running job, with its processes
    Cancel { jid: String },
    /// Run again what failed or never ran, from the tree as it is now
    Retry {
        jid: String,
        /// Options to add or replace, such as a pillar that no_log kept out of the journal
        #[arg(value_name = "KEY=VALUE")]
        options: Vec<String>,
    },
    /// Put back what a run changed, newest first
    Undo {
        jid: String,
        /// With test=True, show the plan and change nothing
        #[arg(value_name = "KEY=VALUE")]
        options: Vec<String>,
        /// Also put back what has changed again since the run
        #[arg(long)]
        force: bool,
    },
    /// Write a job's timeline as an HTML page, or with --out trace for Perfetto
    Report { jid: String },
}

impl Jobs {
    pub fn jid(&mut self) -> Option<&mut String> {
        match self {
            // To an undo, `last` means the last real run.
            Self::List(_) | Self::Undo { .. } => None,
            Self::Show { jid }
            | Self::Watch { jid }
            | Self::Cancel { jid }
            | Self::Retry { jid, .. }
            | Self::Report { jid } => Some(jid),
        }
    }
}

#[derive(Subcommand)]
pub enum Daemon {
    /// Run the daemon in the foreground
    Start {
        /// Run under the Windows service manager
        #[arg(long)]
        service: bool,
    },
    /// Show its workers, queue, schedule and counters; also with --out json or --out prometheus
    Status,
    /// Have it read its config again
    Reload,
    /// Keep the schedule from starting jobs, even after a restart
    Pause {
        /// Shown by daemon status, with who paused it
        #[arg(required = true)]
        reason: Vec<String>,
        /// Resume after this long, such as 90s, 30m, 1h30m or 2d
        #[arg(long = "for", value_name = "TIME", value_parser = span)]
        span: Option<Duration>,
    },
    /// End a pause
    Resume,
    /// Have it finish its running jobs, and wait until it is gone
    Stop,
}

/// Numbers with units, or a bare number of seconds.
pub fn span(text: &str) -> Result<Duration, &'static str> {
    const UNITS: [(char, f64); 5] = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0), ('w', 604800.0)];
    let term = |term: &str| {
        let (number, unit) = UNITS
            .iter()
            .find_map(|&(unit, size)| Some((term.strip_suffix(unit)?, size)))
            .or((term == text).then_some((term, 1.0)))?;
        number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| number * unit)
    };
    let seconds: Option<f64> = text.split_inclusive(char::is_alphabetic).map(term).sum();
    let span = seconds
        .filter(|seconds| *seconds > 0.0)
        .and_then(|seconds| Duration::from_value(seconds.into()).ok());
    span.ok_or("expected a length of time, such as 90s, 30m, 1h30m or 2d")
}

/// Moves the command before any flags, since clap keeps a repeated flag's values from one side of it only.
pub fn command_first(words: &mut [OsString]) {
    let flags = std::cell::LazyCell::new(|| {
        Flags::augment_args(SaltFlags::augment_args(clap::Command::new("flags")))
    });
    let takes_next = |word: &str| {
        let is_it = |flag: &&clap::Arg| match word.strip_prefix("--") {
            Some(long) => {
                flag.get_long() == Some(long)
                    || flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&long))
            }
            None => flag.get_short().is_some_and(|short| word == format!("-{short}")),
        };
        flags.get_arguments().find(is_it).is_some_and(|flag| flag.get_action().takes_values())
    };
    let mut place = 1;
    while let Some(flag) =
        words.get(place).and_then(|word| word.to_str()).filter(|word| word.starts_with('-'))
    {
        place += 1 + usize::from(takes_next(flag));
    }
    if let Some(up_to_command) = words.get_mut(1..=place) {
        up_to_command.rotate_right(1);
    }
    if words.get(1).is_some_and(|command| command == "fleet") {
        command_first(&mut words[1..]);
    }
}

pub fn is_fleet_call(words: &[OsString]) -> bool {
    words.get(1..3).is_some_and(|command| command == ["fleet", "call"])
}

/// Under the name `salt`, `salt-call`, `salt-run` or `salt-ssh`, that name and the command that it stands for.
pub fn alias(program: &OsString) -> Option<(&'static str, &'static str)> {
    let name = Path::new(program).file_stem()?;
    [("salt", "fleet call"), ("salt-call", "call"), ("salt-run", "run"), ("salt-ssh", "ssh")]
        .into_iter()
        .find(|(alias, _)| name == *alias)
}
