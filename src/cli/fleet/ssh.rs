//! `saltern ssh`, with the flags of `salt-ssh`. Each works, can have no effect here, or is refused.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use lang::error::{Context, Error, ErrorKind, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::Manner;
use super::flags::{FleetCall, seconds};
use crate::cli::present::{self, Screen};
use crate::cli::{Setup, console};
use crate::fleet::Fleet;
use crate::fleet::ssh::{RAW_FUNCTION, Roster, raw_result};
use crate::job::remote::Route;
use crate::job::{self, Call, Kind};

#[derive(Args, Clone, Default)]
pub struct SshCall {
    #[command(flatten)]
    words: FleetCall,

    /// Run the words as a command of the login shell, with nothing deployed
    #[arg(short, long, visible_alias = "raw-shell")]
    raw: bool,
    /// List the roster's hosts
    #[arg(short = 'H', long)]
    hosts: bool,
    /// The kind of roster: flat, sshconfig or ansible [default: flat]
    #[arg(long, value_name = "KIND")]
    roster: Option<String>,
    /// The roster [default: "roster", beside the master's config]
    #[arg(long, value_name = "FILE")]
    roster_file: Option<PathBuf>,
    /// The most hosts to work on at once [default: 25]
    #[arg(long, value_name = "N")]
    max_procs: Option<usize>,
    /// Have the hosts tell their grains, however fresh those last seen are
    #[arg(long, alias = "refresh-cache")]
    refresh: bool,
    /// Remove saltern and its data from each host afterwards
    #[arg(short, long)]
    wipe: bool,
    /// Deploy to a folder for this run alone, and wipe it
    #[arg(short = 'W', long)]
    rand_thin_dir: bool,

    /// Whom to log in as, where the roster does not say [default: root]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The private key, where the roster names none
    #[arg(long = "priv", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The key's passphrase
    #[arg(long, value_name = "TEXT")]
    priv_passwd: Option<String>,
    /// The password for the login and for sudo
    #[arg(long, value_name = "TEXT")]
    passwd: Option<String>,
    /// Ask for that password at the terminal
    #[arg(long)]
    askpass: bool,
    /// Offer only the key that is named, and none of the agent's
    #[arg(long)]
    identities_only: bool,
    /// Become root on the hosts, through sudo
    #[arg(long)]
    sudo: bool,
    /// Accept host keys that are not known yet
    #[arg(short, long)]
    ignore_host_keys: bool,
    /// Neither check nor remember host keys
    #[arg(long)]
    no_host_keys: bool,
    /// How long a host may be silent, where the roster does not say [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// An option for ssh's -o; may repeat
    #[arg(long, value_name = "OPTION")]
    ssh_option: Vec<String>,
    /// Forwardings for ssh's -R, joined by commas
    #[arg(long, value_name = "SPEC,...")]
    remote_port_forwards: Option<String>,
    /// Have ssh send no keepalives of its own
    #[arg(long)]
    disable_keepalive: bool,
    /// ssh's ServerAliveInterval [default: a quarter of the timeout]
    #[arg(long, value_name = "SECONDS")]
    keepalive_interval: Option<usize>,
    /// ssh's ServerAliveCountMax [default: 3]
    #[arg(long, value_name = "N")]
    keepalive_count_max: Option<usize>,

    // A host fetches each file and module as it needs it, and there is no Python to pack or to find.
    #[arg(hide = true, long)]
    extra_filerefs: Option<String>,
    #[arg(hide = true, long)]
    min_extra_modules: Option<String>,
    #[arg(hide = true, long)]
    thin_exclude_saltexts: bool,
    #[arg(hide = true, short = 't', long, alias = "thin")]
    regen_thin: bool,
    #[arg(hide = true, long)]
    relenv: bool,
    #[arg(hide = true, long)]
    python2_bin: Option<String>,
    #[arg(hide = true, long)]
    python3_bin: Option<String>,

    // Refused.
    #[arg(hide = true, long)]
    thin_extra_modules: Option<String>,
    #[arg(hide = true, long)]
    pre_flight: bool,
    #[arg(hide = true, short = 'R', long)]
    range: bool,
    #[arg(hide = true, long)]
    key_deploy: bool,
    #[arg(hide = true, long)]
    update_roster: bool,

    // These matter only with the scan roster, which is refused.
    #[arg(hide = true, long)]
    scan_ports: Option<String>,
    #[arg(hide = true, long)]
    scan_timeout: Option<String>,
}

impl SshCall {
    /// The config keys that these flags set. They are in the journal, so that `jobs` reaches the hosts in the same way.
    pub fn options(&self) -> Result<Map> {
        let refused = [
            (self.thin_extra_modules.is_some(), "--thin-extra-modules", "put the modules in salt://_utils"),
            (self.pre_flight, "--pre-flight", "run the script with -r"),
            (self.range, "--range", "list the hosts with -L"),
            (self.key_deploy, "--key-deploy", "call ssh.set_auth_key with --passwd"),
            (self.update_roster, "--update-roster", "add the host to the roster"),
        ];
        if let Some((_, flag, advice)) = refused.into_iter().find(|(is_given, ..)| *is_given) {
            bail!("saltern does not support {flag}; {advice}");
        }
        let absolute = |path: &Option<PathBuf>| {
            let is_left = |path: &PathBuf| path.starts_with("~") || path.as_os_str() == "agent-forwarding";
            let path =
                path.clone().map(|path| if is_left(&path) { Ok(path) } else { std::path::absolute(path) });
            path.transpose().context("a path is empty")
        };
        let target = self
            .words
            .aim
            .target()
            .ok()
            .filter(|it| it.kind == "glob" && !lang::pattern::is_glob(&it.expression));
        let mut options = map! {
            "roster" => self.roster.clone(),
            "roster_file" => absolute(&self.roster_file)?,
            "ssh_cli_tgt" => target.map(|target| target.expression),
            "ssh_max_procs" => self.max_procs,
            "refresh_cache" => self.refresh.then_some(true),
            "ssh_wipe" => self.wipe.then_some(true),
            "rand_thin_dir" => self.rand_thin_dir.then_some(true),
            "ssh_user" => self.user.clone(),
            "ssh_priv" => absolute(&self.key)?,
            "ssh_priv_passwd" => self.priv_passwd.clone(),
            "ssh_passwd" => if self.askpass { Some(ask_password()?) } else { self.passwd.clone() },
            "ssh_identities_only" => self.identities_only.then_some(true),
            "ssh_sudo" => self.sudo.then_some(true),
            "ignore_host_keys" => self.ignore_host_keys.then_some(true),
            "no_host_keys" => self.no_host_keys.then_some(true),
            "ssh_timeout" => self.timeout.map(|span| span.as_secs_f64()),
            "ssh_options" => Some(self.ssh_option.clone()).filter(|options| !options.is_empty()),
            "ssh_remote_port_forwards" => self.remote_port_forwards.clone(),
            "ssh_keepalive" => self.disable_keepalive.then_some(false),
            "ssh_keepalive_interval" => self.keepalive_interval,
            "ssh_keepalive_count_max" => self.keepalive_count_max,
        };
        options.retain(|_, value: &mut Value| !value.is_null());
        Ok(options)
    }

    fn call(&self) -> Result<Call> {
        if !self.raw {
            return self.words.call();
        }
        let first = self.words.function.as_ref().context("-r needs a command")?;
        let positional = [first].into_iter().chain(&self.words.arguments).map(Value::from).collect();
        let args = job::Args { positional, keywords: Map::new() };
        Ok(Call { kind: Kind::Execution, function: RAW_FUNCTION.into(), args })
    }
}

fn ask_password() -> Result<String> {
    let terminal = ::console::Term::stderr();
    if !terminal.is_term() {
        bail!("--askpass needs a terminal");
    }
    terminal
        .write_str("Password: ")
        .and_then(|()| terminal.read_secure_line())
        .context("cannot read the password")
}

pub fn dispatch(setup: &Setup, command: &SshCall) -> Result<i32> {
    let (flags, words) = (&setup.flags, &command.words);
    let only_local = [
        (flags.daemon, "--daemon"),
        (flags.asynchronous, "--async"),
        (!flags.module_dirs.is_empty(), "--module-dirs"),
        (!flags.states_dir.is_empty(), "--states-dir"),
    ];
    if let Some((_, flag)) = only_local.into_iter().find(|(is_given, _)| *is_given) {
        bail!("{flag} is for a job on this machine, and not for one over SSH");
    }
    let jid = super::jid(setup, words)?;
    if command.hosts {
        let roster = Roster::read(&super::office(setup)?)?;
        let listed = map! { roster.file.clone() => roster.addresses().collect::<Map>() };
        return Screen::open(setup, &[])?.data("nested", &listed.into()).map(|()| 0);
    }
    words.aim.target()?;
    let call = (!words.preview_target).then(|| command.call()).transpose()?;
    let fleet = super::open(setup, Route::Ssh, &jid)?;
    let hosts = hosts(setup, &fleet, words)?;
    let Some(call) = call else {
        return Screen::open(setup, &[])?.data("yaml", &hosts.into()).map(|()| 0);
    };
    if hosts.is_empty() {
        // Scripts match on Salt's line, and have its status.
        console::complain("[ERROR   ] No matching targets found in roster.");
        if words.is_static {
            Screen::open(setup, &[])?.data("nested", &Map::new().into())?;
        }
        return Ok(0);
    }
    if words.verbose {
        let title = format!("Executing job with jid {jid}");
        present::print(&format!("{title}\n{}\n\n", "-".repeat(title.len())));
    }
    let manner = Manner { is_static: words.is_static, has_summary: words.summary, ..Manner::default() };
    super::run(setup, &fleet, super::errand(setup, words, jid, call, hosts)?, manner)
}

/// Of a target `USER@HOST`, the roster has taken the user.
fn hosts(setup: &Setup, fleet: &Arc<Fleet>, words: &FleetCall) -> Result<Vec<String>> {
    let hosts = super::hosts(fleet, words)?;
    match setup.opts.ssh_cli_tgt.as_ref().and_then(|target| target.rsplit_once('@')) {
        Some((_, name)) if hosts.is_empty() => {
            Ok(fleet.way.hosts()?.into_iter().filter(|id| id == name).collect())
        }
        _ => Ok(hosts),
    }
}

/// A function that has raised an error, as salt-ssh shows it: by what `salt-call` would have printed.
pub fn failed_call(error: &Error, function: &str) -> Value {
    match error.kind {
        ErrorKind::Unavailable => raw_result("", &error.to_string(), 255),
        _ => raw_result("", &format!("Error running '{function}': {error}"), 1),
    }
}

/// The status for a host that has failed. salt-ssh passes on those retcodes that its own deployment has.
pub fn status(retcode: i32) -> i32 {
    if matches!(retcode, 10..=14 | 70 | 73) { retcode } else { 20 }
}
