//! The words that `--args-stdin` and a Saltfile add to the command line of `call`, `run`, `ssh` or `fleet call`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgAction, Args};
use lang::bail;
use lang::error::{Context, Result};
use lang::value::{Map, Value};

use super::arguments::{Invocation, is_fleet_call};
use super::flags::Flags;
use super::fleet::ssh::SshCall;
use super::nats::SaltCall;

/// The keys of a Saltfile that are not named as their flags are.
const RENAMED: [(&str, &str); 10] = [
    ("auth_timeout", "timeout"),
    ("grains_run", "grains"),
    ("log_level_logfile", "log-file-level"),
    ("metadata", "set-metadata"),
    ("print_metadata", "metadata"),
    ("profiling_enabled", "enable-profiling"),
    ("resources_dispatch", "resources"),
    ("resources_tgt", "tgt"),
    ("state_output_diff", "output-diff"),
    ("user", "priv"),
];

/// The same for `salt-ssh`, most of whose keys are its flags after `ssh_`.
const RENAMED_FOR_SSH: [(&str, &str); 5] = [
    ("log_level_logfile", "log-file-level"),
    ("min_extra_mods", "min-extra-modules"),
    ("ssh_options", "ssh-option"),
    ("ssh_run_pre_flight", "pre-flight"),
    ("thin_extra_mods", "thin-extra-modules"),
];

/// The same for `salt`.
const RENAMED_FOR_SALT: [(&str, &str); 3] = [
    ("cli_summary", "summary"),
    ("log_level_logfile", "log-file-level"),
    ("state_output_diff", "output-diff"),
];

/// `words` has the command in second place. Except by `ssh`, a Saltfile is looked for only `under_salts_name`.
pub fn add(words: &mut Vec<OsString>, under_salts_name: bool) -> Result<()> {
    let (section, first_flag) = match words.get(1).and_then(|word| word.to_str()) {
        Some(command @ ("call" | "run" | "ssh")) => (format!("salt-{command}"), 2),
        _ if is_fleet_call(words) => ("salt".to_owned(), 3),
        _ => return Ok(()),
    };
    let is_sought = under_salts_name || section == "salt-ssh";
    if flags_of(words).any(|word| word == "--args-stdin") {
        let lines: std::io::Result<Vec<_>> = std::io::stdin().lines().collect();
        words.extend(lines.context("cannot read the arguments from stdin")?.into_iter().map(OsString::from));
    }
    if let Some(path) = named_saltfile(words).or_else(|| is_sought.then(usual_saltfile).flatten()) {
        let added = from_saltfile(&path, &section, words)?;
        // Of a flag that is repeated the last counts, and that must be the user's own.
        words.splice(first_flag..first_flag, added);
    }
    Ok(())
}

/// The words that may be flags.
fn flags_of(words: &[OsString]) -> impl Iterator<Item = &str> {
    words.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--")
}

fn named_saltfile(words: &[OsString]) -> Option<PathBuf> {
    let value = |(place, word): (usize, &str)| match word.strip_prefix("--saltfile")? {
        "" => words.get(place + 1).map(PathBuf::from),
        attached => attached.strip_prefix('=').map(PathBuf::from),
    };
    flags_of(words).enumerate().filter_map(value).last()
}

fn usual_saltfile() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("SALT_SALTFILE") {
        return (!path.is_empty()).then(|| path.into());
    }
    let at_home = std::env::home_dir().map(|home| home.join(".salt/Saltfile"));
    [PathBuf::from("Saltfile")].into_iter().chain(at_home).find(|path| path.is_file() && is_trusted(path))
}

/// A Saltfile can name a config and modules, so one that another user left in the folder would run that user's code.
fn is_trusted(path: &Path) -> bool {
    let is_foreign = crate::os::private::is_foreign(path);
    if is_foreign {
        super::console::complain(&format!(
            "saltern: {} belongs to another user, and is not read",
            path.display()
        ));
    }
    !is_foreign
}

fn from_saltfile(path: &Path, section: &str, given: &[OsString]) -> Result<Vec<OsString>> {
    let file = lang::yaml::load(&lang::text::read(path)?, &path.to_string_lossy())?;
    let settings = match file.get(section) {
        Some(Value::Map(settings)) => settings.clone(),
        None | Some(Value::Null) if file.is_null() || file.as_map().is_some() => Map::new(),
        _ => bail!("{} must map '{section}' to a mapping of options", path.display()),
    };
    let (parser, renamed, prefix) = match (section, clap::Command::new("job")) {
        ("salt-ssh", job) => (SshCall::augment_args(job), &RENAMED_FOR_SSH[..], "ssh_"),
        ("salt", job) => (SaltCall::augment_args(job), &RENAMED_FOR_SALT[..], ""),
        (_, job) => (Invocation::augment_args(job), &RENAMED[..], ""),
    };
    let parser = Flags::augment_args(parser);
    let mut words = Vec::new();
    for (key, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
        let plain = || key.text().trim_start_matches(prefix).replace('_', "-");
        let long =
            renamed.iter().find(|(own, _)| key == *own).map_or_else(plain, |(_, long)| (*long).to_owned());
        let is_it = |flag: &&clap::Arg| {
            flag.get_long() == Some(&long) || flag.get_all_aliases().is_some_and(|all| all.contains(&&*long))
        };
        let Some(flag) = parser.get_arguments().find(is_it) else {
            super::console::complain(&format!(
                "saltern: {}: '{key}' is no option of {section}",
                path.display()
            ));
            continue;
        };
        let is_given = |word: &str| {
            word.split('=').next() == Some(&format!("--{long}"))
                || flag.get_short().is_some_and(|short| word.starts_with(&format!("-{short}")))
        };
        match flag.get_action() {
            ArgAction::SetTrue => words.extend(value.is_truthy().then(|| format!("--{long}"))),
            ArgAction::Append if flags_of(given).any(is_given) => {}
            _ => words.extend(value.as_items().iter().map(|item| format!("--{long}={item}"))),
        }
    }
    Ok(words.into_iter().map(OsString::from).collect())
}
