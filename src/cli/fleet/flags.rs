//! What every command that runs a job on many hosts takes: a target, a call, and how it is to spread.

use std::time::Duration;

use clap::Args;
use lang::error::{Context, Result};

use super::aim::Aim;
use crate::cli::salt_flags;
use crate::config::Opts;
use crate::job::remote::{Pace, Portion};
use crate::job::{Call, Kind};

#[derive(Args, Clone, Default)]
pub struct FleetCall {
    #[command(flatten)]
    pub aim: Aim,
    /// Such as state.apply
    pub function: Option<String>,
    /// Values and KEY=VALUE pairs, typed as YAML
    #[arg(allow_negative_numbers = true)]
    pub arguments: Vec<String>,

    /// Only so many of the hosts, chosen at random
    #[arg(long, value_name = "N")]
    pub subset: Option<usize>,
    /// List the hosts that the target means, and run nothing
    #[arg(long)]
    pub preview_target: bool,

    /// How many hosts have the job at once
    #[arg(short, long, visible_alias = "batch", value_name = "N | N%")]
    batch_size: Option<Portion>,
    /// How long to wait after a host has ended, before the next takes its place
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    batch_wait: Option<Duration>,
    /// Send the job to no further host once one has failed
    #[arg(long)]
    failhard: bool,
    /// The same, once so many have failed
    #[arg(long, value_name = "N | N%", conflicts_with = "failhard")]
    max_failures: Option<Portion>,

    /// Print one result for all hosts, when the last has ended
    #[arg(short = 's', long = "static")]
    pub is_static: bool,
    /// Group the hosts by outcome, on stderr, even with --out
    #[arg(long)]
    pub summary: bool,
    /// Print the job's id first
    #[arg(short, long, visible_alias = "show-jid")]
    pub verbose: bool,
    /// The id to give the job
    #[arg(long)]
    pub jid: Option<String>,
    /// Keep the values of these KEY=VALUE arguments as text
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    no_parse: Vec<String>,
    /// Take further flags from this file
    #[arg(long, value_name = "FILE")]
    saltfile: Option<String>,
    // There is no traceback to show.
    #[arg(hide = true, long)]
    hard_crash: bool,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.filter(|span| span.as_secs() < 1 << 32).ok_or("expected a number of seconds")
}

impl FleetCall {
    pub fn call(&self) -> Result<Call> {
        let function = self.function.clone().context("no function is given, such as test.ping")?;
        Ok(Call {
            kind: Kind::Execution,
            function,
            args: salt_flags::typed_arguments(&self.arguments, &self.no_parse),
        })
    }

    pub fn pace(&self, opts: &Opts) -> Pace {
        Pace {
            batch: self.batch_size,
            batch_wait: self.batch_wait.unwrap_or_default(),
            max_failures: self.max_failures.or((self.failhard || opts.failhard).then_some(Portion::Count(1))),
            ..Pace::default()
        }
    }
}
