//! The flags that only `salt-call` and `salt-run` have. Each works, can have no effect here, or is refused.

use clap::Args;
use lang::bail;
use lang::error::{Context, Result};
use lang::map;
use lang::value::{Map, Value};

use crate::config::Opts;
use crate::job::{self, Kind, journal};

#[derive(Args, Clone, Default)]
pub struct SaltFlags {
    /// Take further flags from this file's salt-call or salt-run section
    #[arg(long, value_name = "FILE")]
    saltfile: Option<String>,
    /// Read further flags and arguments from stdin, one on a line
    #[arg(long)]
    args_stdin: bool,
    /// Keep the values of these KEY=VALUE arguments as text
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    no_parse: Vec<String>,
    /// Print the job's id, function, arguments and retcode with its result
    #[arg(long)]
    metadata: bool,
    /// A value for --metadata to show
    #[arg(long, value_name = "VALUE")]
    set_metadata: Option<String>,
    /// The id to give the job
    #[arg(long)]
    jid: Option<String>,
    /// Load no grains
    #[arg(long)]
    skip_grains: bool,
    /// Print no result
    #[arg(long)]
    quiet: bool,

    // These only set an option, which modules may read.
    #[arg(hide = true, long)]
    master: Option<String>,
    #[arg(hide = true, short, long)]
    timeout: Option<i64>,

    // There is no cache of grains, no master to tell and no traceback to show.
    #[arg(hide = true, long)]
    refresh_grains_cache: bool,
    #[arg(hide = true, long)]
    no_return_event: bool,
    #[arg(hide = true, long)]
    hard_crash: bool,

    // Refused, unless they ask for what holds anyway.
    #[arg(hide = true, long)]
    module_executors: Option<String>,
    #[arg(hide = true, long = "priv")]
    user: Option<String>,
    #[arg(hide = true, long = "return")]
    returner: Option<String>,
    #[arg(hide = true, long)]
    proxyid: Option<String>,
    #[arg(hide = true, short, long)]
    resources: bool,
    #[arg(hide = true, long)]
    enable_profiling: bool,
    #[arg(hide = true, short, long, aliases = ["eauth", "external-auth"])]
    auth: Option<String>,

    // Each of these matters only with a flag that is refused.
    #[arg(hide = true, long)]
    executor_opts: Option<String>,
    #[arg(hide = true, long)]
    tgt: Option<String>,
    #[arg(hide = true, long)]
    tgt_type: Option<String>,
    #[arg(hide = true, long)]
    profiling_path: Option<String>,
    #[arg(hide = true, short = 'T', long)]
    make_token: bool,
    #[arg(hide = true, long)]
    username: Option<String>,
    #[arg(hide = true, long)]
    password: Option<String>,
}

impl SaltFlags {
    /// The config keys that these flags set, if none of them is refused.
    pub fn options(&self, kind: Kind) -> Result<Map> {
        let is_set = |flag: &Option<String>| flag.as_ref().is_some_and(|value| !value.is_empty());
        let executors = self.module_executors.as_deref().map(typed).unwrap_or_default();
        let refusals = [
            (
                executors.as_items().iter().any(|it| it != "direct_call"),
                "--module-executors",
                "it calls functions directly",
            ),
            (
                is_set(&self.user) && self.user != Some(crate::os::process::user()),
                "--priv",
                "start it as that user",
            ),
            (is_set(&self.returner), "--return", "it has no returners; use --out json"),
            (is_set(&self.proxyid), "--proxyid", "it has no proxy minions"),
            (self.resources, "--resources", "it manages only this machine"),
            (
                self.enable_profiling,
                "--enable-profiling",
                "'saltern jobs report' shows where a run's time went",
            ),
            (is_set(&self.auth), "--auth", "there is no master to check a login"),
            (self.metadata && kind == Kind::Runner, "--metadata for a runner", "use 'saltern jobs show'"),
        ];
        if let Some((_, flag, advice)) = refusals.into_iter().find(|(is_given, ..)| *is_given) {
            bail!("saltern does not support {flag}: {advice}");
        }
        let mut options = map! {
            "skip_grains" => self.skip_grains.then_some(true),
            "output" => self.quiet.then_some("quiet"),
            "master" => self.master.clone().filter(|master| !master.is_empty()),
            if kind == Kind::Runner { "timeout" } else { "auth_timeout" } => self.timeout,
        };
        options.retain(|_, value| !value.is_null());
        Ok(options)
    }

    /// Types the words that follow the function.
    pub fn arguments(&self, words: &[String]) -> job::Args {
        typed_arguments(words, &self.no_parse)
    }

    /// What `--metadata` prints beside the job's id, result and retcode.
    pub fn metadata(&self, opts: &Opts, function: &str, words: &[String]) -> Option<Map> {
        self.metadata.then(|| {
            let mut known =
                map! { "id" => &opts.id, "fun" => function, "fun_args" => words.iter().collect::<Value>() };
            known.extend(self.set_metadata.as_deref().map(|text| ("metadata", typed(text))));
            known
        })
    }

    pub fn chosen_jid(&self, opts: &Opts) -> Result<Option<String>> {
        let Some(jid) = &self.jid else { return Ok(None) };
        let jid = unused_jid(opts, jid)?;
        if opts.daemon || opts.asynchronous {
            bail!("saltern does not support --jid for a job in the daemon, which chooses the ids");
        }
        Ok(Some(jid))
    }
}

/// Checks the value of `--jid`.
pub fn unused_jid(opts: &Opts, jid: &str) -> Result<String> {
    journal::time_of(jid)
        .with_context(|| format!("--jid: '{jid}' is not a job id, which is a time in 20 digits"))?;
    if journal::path(opts, jid).exists() {
        bail!("--jid: there is a job {jid} already");
    }
    Ok(jid.to_owned())
}

/// The values of the keys in `no_parse` stay text.
pub fn typed_arguments(words: &[String], no_parse: &[String]) -> job::Args {
    let of_environment = std::env::var("SALT_NO_PARSE").unwrap_or_default();
    let unparsed: Vec<&str> = match no_parse {
        [] => of_environment.split(',').map(str::trim).collect(),
        keys => keys.iter().map(|key| key.trim()).collect(),
    };
    let (positional, mut keywords) = lang::yaml::split_arguments(words);
    for (key, text) in words.iter().filter_map(|word| word.split_once('=')) {
        if let Some(value) = keywords.get_mut(key).filter(|_| unparsed.contains(&key)) {
            *value = text.into();
        }
    }
    job::Args { positional, keywords }
}

/// Reads a flag's value as an argument is read.
fn typed(text: &str) -> Value {
    lang::yaml::split_arguments([format!("value={text}")]).1.remove("value").unwrap_or_default()
}
