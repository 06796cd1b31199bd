//! The command line of `saltern fleet`. Each flag of Salt's `salt` works, can have no effect here, or is refused.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use lang::bail;
use lang::error::Result;

use crate::cli::arguments::span;
use crate::cli::fleet::aim::Aim;
use crate::cli::fleet::flags::{FleetCall, seconds};
use crate::fleet::nats::Endpoint;
use crate::job::remote::Portion;

#[derive(Subcommand)]
pub enum Command {
    /// Make the config folder a controller's, and write the config of its nats-server
    Init(Init),
    /// Write a config folder for one new host
    Enroll {
        #[arg(value_name = "ID")]
        host: String,
        folder: PathBuf,
    },
    /// Cut a host off for good
    Revoke {
        #[arg(value_name = "ID")]
        host: String,
    },
    /// List the hosts, each with its last contact and its version
    Hosts {
        /// How long a host may take to say that it is there
        #[arg(short, long, value_name = "SECONDS", value_parser = seconds, default_value = "3")]
        timeout: Duration,
    },
    /// Call an execution function on the hosts of a target, as salt does
    #[command(infer_long_args = true)]
    Call(Box<SaltCall>),
    /// List the jobs that hosts have run by their schedules, or show the results of one
    Returns(Returns),
    /// Serve files, pillar and the mine to hosts, in the foreground
    Serve,
}

#[derive(Args)]
pub struct Init {
    /// Where the server is to listen; three times for a cluster
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "server", conflicts_with = "server")]
    pub listen: Vec<Endpoint>,
    /// Where hosts reach the servers, if not where they listen; may repeat
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "server")]
    pub advertise: Vec<Endpoint>,
    /// With each --listen of a cluster, where that server listens to the others [default: port 6222]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "server")]
    pub route: Vec<Endpoint>,
    /// Where the servers keep their data [default: /var/lib/saltern for /etc/salt, else in the config folder]
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    pub store: Option<PathBuf>,

    /// A server of a cluster that runs already, in operator mode; may repeat
    #[arg(long, value_name = "URL", requires_all = ["operator_key", "system_creds"])]
    pub server: Vec<String>,
    /// The seed of its operator's key, or of a signing key
    #[arg(long, value_name = "FILE", conflicts_with = "listen")]
    pub operator_key: Option<PathBuf>,
    /// The credentials of a user of its system account
    #[arg(long, value_name = "FILE", conflicts_with = "listen")]
    pub system_creds: Option<PathBuf>,
    /// The certificates that vouch for it [default: the system's]
    #[arg(long, value_name = "FILE", conflicts_with = "listen")]
    pub ca: Option<PathBuf>,
    /// On how many of its servers to keep each message [default: 3]
    #[arg(long, value_name = "N", conflicts_with = "listen", value_parser = clap::value_parser!(u8).range(1..=5))]
    pub replicas: Option<u8>,
}

#[derive(Args)]
pub struct Returns {
    #[command(flatten)]
    pub aim: Aim,
    /// The job to show; "last" is each host's newest
    pub jid: Option<String>,
    /// Only each host's newest N
    #[arg(long, value_name = "N", conflicts_with = "jid")]
    pub last: Option<usize>,
    /// Of those, only the ones that failed, were cancelled or were interrupted
    #[arg(long)]
    pub failed: bool,
}

#[derive(Args)]
pub struct SaltCall {
    #[command(flatten)]
    pub words: FleetCall,
    /// How long a host may take to answer; a job itself may take longer [default: 5]
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Let the job wait so long for a host that is off, such as 90s, 30m or 2d
    #[arg(long, value_name = "TIME", value_parser = span)]
    pub ttl: Option<Duration>,
    /// Leave out the hosts that do not answer
    #[arg(long)]
    pub hide_timeout: bool,
    /// Go in batches if the target means so many hosts or more
    #[arg(long, value_name = "N")]
    pub batch_safe_limit: Option<usize>,
    /// The size of those batches
    #[arg(long, value_name = "N | N%", default_value = "8")]
    pub batch_safe_size: Portion,
    /// Print the documentation of a function, a module or everything, as the hosts have it
    #[arg(short, long, alias = "documentation")]
    pub doc: bool,
    /// Read further flags and arguments from stdin, one on a line
    #[arg(long)]
    args_stdin: bool,

    // A terminal always shows the progress.
    #[arg(hide = true, short, long)]
    progress: bool,

    // Refused, unless they ask for what holds anyway.
    #[arg(hide = true, long)]
    module_executors: Option<String>,
    #[arg(hide = true, long = "return")]
    returner: Option<String>,
    #[arg(hide = true, long)]
    metadata: Option<String>,
    #[arg(hide = true, long)]
    start_event: bool,
    #[arg(hide = true, long)]
    config_dump: bool,
    #[arg(hide = true, short = 'H', long)]
    hosts: bool,
    #[arg(hide = true, short = 'R', long)]
    range: bool,
    #[arg(hide = true, short, long, aliases = ["eauth", "external-auth"])]
    auth: Option<String>,

    // Each of these matters only with something that is refused.
    #[arg(hide = true, long)]
    executor_opts: Option<String>,
    #[arg(hide = true, long = "return_config")]
    return_config: Option<String>,
    #[arg(hide = true, long = "return_kwargs")]
    return_kwargs: Option<String>,
    #[arg(hide = true, long)]
    args_separator: Option<String>,
    #[arg(hide = true, short = 'T', long)]
    make_token: bool,
    #[arg(hide = true, long)]
    username: Option<String>,
    #[arg(hide = true, long)]
    password: Option<String>,
}

impl SaltCall {
    pub fn expect_supported(&self) -> Result<()> {
        let is_set = |flag: &Option<String>| flag.as_ref().is_some_and(|value| !value.is_empty());
        let is_direct = |list: &String| list.trim_matches(['[', ']', '"', '\'', ' ']) == "direct_call";
        let is_compound = self.words.function.as_ref().is_some_and(|function| function.contains(','));
        let refusals = [
            (
                !self.module_executors.as_ref().is_none_or(is_direct),
                "--module-executors",
                "it calls functions directly",
            ),
            (is_set(&self.returner), "--return", "it has no returners; use --out json, or 'saltern events'"),
            (is_set(&self.metadata), "--metadata", "a job has none; --jid lets you name it"),
            (self.start_event, "--start-event", "'saltern jobs show' says which hosts have begun"),
            (self.config_dump, "--config-dump", "'saltern run config.get KEY' shows a key"),
            (self.hosts, "--hosts", "use 'saltern fleet hosts'"),
            (self.range, "--range", "it has no range server; use -L or -N"),
            (is_set(&self.auth), "--auth", "whoever can read the config folder is a controller"),
            (is_compound, "several functions in one call", "make a call for each"),
        ];
        match refusals.into_iter().find(|(is_given, ..)| *is_given) {
            Some((_, flag, advice)) => bail!("saltern does not support {flag}: {advice}"),
            None => Ok(()),
        }
    }
}
