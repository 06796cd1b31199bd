//! The flags that every command takes, and the config keys that they set.

use std::path::PathBuf;

use clap::Args;
use lang::error::{Context, Result};
use lang::map;
use lang::value::{Map, Value};

#[derive(Args, Clone, Default)]
pub struct Flags {
    /// The folder with the minion and master files [default: /etc/salt]
    #[arg(global = true, short, long, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,
    /// Go on even if the config names a master
    #[arg(global = true, long)]
    pub local: bool,
    /// A file root of the base environment; may repeat
    #[arg(global = true, long, value_name = "DIR")]
    pub file_root: Vec<PathBuf>,
    /// A pillar root of the base environment; may repeat
    #[arg(global = true, long, value_name = "DIR")]
    pub pillar_root: Vec<PathBuf>,
    /// Further folders of Python execution modules
    #[arg(global = true, short, long, value_name = "DIR", value_delimiter = ',')]
    pub module_dirs: Vec<PathBuf>,
    /// Further folders of Python state modules
    #[arg(global = true, long, value_name = "DIR")]
    pub states_dir: Vec<PathBuf>,
    /// The folder below which the cache and sockets lie
    #[arg(global = true, long, value_name = "DIR")]
    pub root_dir: Option<PathBuf>,
    /// The folder for the journals and downloads
    #[arg(global = true, long, value_name = "DIR")]
    pub cachedir: Option<PathBuf>,
    /// The minion id
    #[arg(global = true, long)]
    pub id: Option<String>,

    /// The most jobs to run at once [default: 64]
    #[arg(global = true, long, value_name = "N", allow_negative_numbers = true)]
    pub workers: Option<i64>,
    /// Give every state a new process
    #[arg(global = true, long)]
    pub isolate: bool,
    /// With test=True, check or render: let nothing write outside saltern's own folders
    #[arg(global = true, long)]
    pub sandbox: bool,
    /// End any state that takes longer
    #[arg(global = true, long, value_name = "SECONDS")]
    pub state_timeout: Option<f64>,
    /// End the run if it takes longer
    #[arg(global = true, long, value_name = "SECONDS")]
    pub run_timeout: Option<f64>,
    /// Run independent SLS files at the same time
    #[arg(global = true, long, value_name = "UNIT", value_parser = ["sls"])]
    pub parallel: Option<String>,
    /// Show commands' output as it comes, on stderr
    #[arg(global = true, long)]
    pub stream: bool,
    /// Undo a state run if it fails or is cancelled
    #[arg(global = true, long)]
    pub rollback: bool,
    /// Run the job in the daemon
    #[arg(global = true, long)]
    pub daemon: bool,
    /// Queue the job in the daemon, print its id and return
    #[arg(global = true, long = "async")]
    pub asynchronous: bool,

    /// The outputter, such as highstate, nested, json, yaml, table, txt or quiet
    #[arg(global = true, long, visible_alias = "output", value_name = "FORMAT")]
    pub out: Option<String>,
    /// Write the result to this file
    #[arg(global = true, long, alias = "output-file", value_name = "FILE")]
    pub out_file: Option<PathBuf>,
    /// Add to the file of --out-file, and keep what is in it
    #[arg(global = true, long, alias = "output-file-append")]
    pub out_file_append: bool,
    /// Spaces to indent by; with -1, JSON is one line
    #[arg(global = true, long, alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    pub out_indent: Option<i64>,
    /// full, terse, mixed, changes or filter, each also with _id
    #[arg(global = true, long, alias = "state_output", value_name = "MODE")]
    pub state_output: Option<String>,
    /// With False, leave out states that succeeded without changes
    #[arg(global = true, long, alias = "state_verbose", value_name = "BOOL")]
    pub state_verbose: Option<String>,
    /// Leave out states that made no change
    #[arg(global = true, long)]
    pub output_diff: bool,
    /// Exit with the function's own retcode
    #[arg(global = true, long)]
    pub retcode_passthrough: bool,
    /// Exit with 0 for no change, 2 for changes, 4 for failed states, 6 for both and 1 for any other failure
    #[arg(global = true, long)]
    pub detailed_exitcodes: bool,
    /// quiet, critical, error, warning, info, profile, debug, trace, garbage or all
    #[arg(global = true, short, long, value_name = "LEVEL")]
    pub log_level: Option<String>,
    /// The log file, or a syslog URL [default: /var/log/salt/minion, for root]
    #[arg(global = true, long, value_name = "FILE")]
    pub log_file: Option<PathBuf>,
    /// The level for the log file
    #[arg(global = true, long, value_name = "LEVEL")]
    pub log_file_level: Option<String>,
    /// Never use colour
    #[arg(global = true, long, alias = "no-colour", overrides_with = "force_color")]
    pub no_color: bool,
    /// Use colour even in a pipe
    #[arg(global = true, long, alias = "force-colour")]
    pub force_color: bool,
}

impl Flags {
    /// The config keys that these flags set.
    pub fn options(&self) -> Result<Map> {
        let absolute = |path: &PathBuf| {
            std::path::absolute(path).with_context(|| format!("bad path '{}'", path.display()))
        };
        let unless_url = |path: &PathBuf| {
            if path.to_string_lossy().contains("://") { Ok(path.clone()) } else { absolute(path) }
        };
        let list = |paths: &[PathBuf]| -> Result<Option<Vec<PathBuf>>> {
            (!paths.is_empty()).then(|| paths.iter().map(absolute).collect()).transpose()
        };
        let roots = |paths| Ok(list(paths)?.map(|paths| map! { "base" => paths }));
        let mut options = map! {
            "file_client" => self.local.then_some("local"),
            "file_roots" => roots(&self.file_root)?,
            "pillar_roots" => roots(&self.pillar_root)?,
            "module_dirs" => list(&self.module_dirs)?,
            "states_dirs" => list(&self.states_dir)?,
            "root_dir" => self.root_dir.as_ref().map(absolute).transpose()?,
            "cachedir" => self.cachedir.as_ref().map(absolute).transpose()?,
            "id" => self.id.clone(),
            "workers" => self.workers,
            "isolate" => self.isolate.then_some(true),
            "__sandbox" => self.sandbox.then_some(true),
            "state_timeout" => self.state_timeout,
            "run_timeout" => self.run_timeout,
            "parallel" => self.parallel.clone(),
            "stream" => self.stream.then_some(true),
            "rollback" => self.rollback.then_some(true),
            "daemon" => self.daemon.then_some(true),
            "async" => self.asynchronous.then_some(true),
            "output" => self.out.clone(),
            "output_indent" => self.out_indent,
            "state_output" => self.state_output.clone(),
            "state_verbose" => self.state_verbose.as_deref().map(lang::yaml::scalar),
            "state_output_diff" => self.output_diff.then_some(true),
            "retcode_passthrough" => self.retcode_passthrough.then_some(true),
            "log_level" => self.log_level.clone(),
            "log_level_logfile" => self.log_file_level.clone(),
            "log_file" => self.log_file.as_ref().map(unless_url).transpose()?,
        };
        options.retain(|_, value: &mut Value| !value.is_null());
        Ok(options)
    }
}
