//! What a package manager has to do, and which one this system has.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use super::apt::Apt;
use super::brew::Brew;
use super::chocolatey::Chocolatey;
use super::dnf::Dnf;
use super::inventory;
use super::options::Options;
use crate::function::prelude::*;
use crate::tools::command::Command;
use crate::tools::system;

/// How often, and how long each time, to wait for another program, such as unattended upgrades, to finish.
const WAITS: u32 = 120;
const WAIT: Duration = Duration::from_secs(5);

/// Each package with its versions.
pub type Versions = BTreeMap<String, Vec<String>>;

/// How a package stands in the database.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Installed,
    /// Installed, but selected for purging.
    Doomed,
    /// Has files here, but its installation or removal broke off.
    Broken,
    /// Gone, but for its config files.
    Removed,
}

/// What installing a package comes to.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Install,
    Downgrade,
    Reinstall,
}

/// The files of each package, and a complaint of each that was asked for and is not installed.
#[derive(Default)]
pub struct Contents {
    pub packages: BTreeMap<String, Vec<String>>,
    pub errors: Vec<String>,
}

pub trait Manager {
    /// The files that change whenever a package does.
    fn database(&self) -> &'static [&'static str];
    /// Differs whenever the packages do. If it is empty, the list of them is never kept.
    fn stamp(&self, _: &Cx) -> String {
        inventory::stamp(self.database())
    }
    /// The files and folders that say where packages come from.
    fn sources(&self) -> &'static [&'static str];
    /// The ending by which it tells a package file from a name.
    fn extension(&self) -> &'static str;

    fn compare(&self, left: &str, right: &str) -> Ordering;
    /// The name without an architecture that goes without saying.
    fn normalize<'a>(&self, name: &'a str, osarch: &str) -> &'a str;
    /// The name in `holds` of an installed package that has several.
    fn own_name(&self, _: &Cx, name: &str) -> Result<String> {
        Ok(name.to_owned())
    }
    /// How the command line names one version of a package.
    fn pin(&self, name: &str, version: &str) -> String;

    /// Every package that the database knows: its status, its name with its architecture, and its version.
    fn list(&self, cx: &Cx) -> Result<Vec<(Status, String, String)>>;
    /// The name, with its architecture, and the version of a package file.
    fn inspect(&self, cx: &Cx, path: &str) -> Result<(String, String)>;
    /// The descriptions of installed packages.
    fn describe(&self, cx: &Cx, names: &[String]) -> Result<Map>;
    fn owner(&self, cx: &Cx, path: &str) -> Result<String>;
    /// Without names, all installed packages are meant.
    fn files(&self, cx: &Cx, names: &[String]) -> Result<Contents>;
    /// The packages that came as dependencies, and that nothing needs any more.
    fn unneeded(&self, cx: &Cx) -> Result<Vec<String>>;
    /// The other packages that removing these would take along or break, as far as it can tell.
    fn dependents(&self, _: &Cx, _names: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn refresh(&self, cx: &Cx, options: &Options) -> Result<Value>;
    /// The version of each package that installing it would choose.
    fn candidates(&self, cx: &Cx, names: &[String], options: &Options) -> Result<BTreeMap<String, String>>;
    /// Every version on offer, newest first.
    fn available(&self, cx: &Cx, names: &[String], options: &Options) -> Result<Versions>;
    fn upgrades(&self, cx: &Cx, whole: bool, options: &Options) -> Result<Map>;

    fn install(&self, cx: &Cx, step: Step, packages: &[String], options: &Options) -> Result<()>;
    fn remove(&self, cx: &Cx, packages: &[String], purge: bool, options: &Options) -> Result<()>;
    fn remove_unneeded(&self, cx: &Cx, purge: bool, options: &Options) -> Result<()>;
    /// Upgrades the named packages, or all. A `whole` upgrade may also add and remove some.
    fn upgrade(&self, cx: &Cx, names: &[String], whole: bool, options: &Options) -> Result<()>;

    /// Whether it takes names in any case, and lists them in lower case.
    fn ignores_case(&self) -> bool {
        false
    }
    /// Whether it keeps the config files of removed packages.
    fn purges(&self) -> bool;
    /// Whether a state may change a held package without `update_holds`.
    fn lifts_holds(&self) -> bool;
    /// What `changes` call a package that is not held.
    fn unheld(&self) -> &'static str;
    fn holds(&self, cx: &Cx) -> Result<Vec<String>>;
    fn set_hold(&self, cx: &Cx, name: &str, held: bool) -> Result<()>;
}

/// The `os_family` whose tools manage packages here, which `providers` may choose.
pub fn family(cx: &Cx) -> Result<String> {
    match cx.opts().providers.get("pkg").map(String::as_str) {
        Some("aptpkg") => Ok("Debian".into()),
        Some("yumpkg") => Ok("RedHat".into()),
        Some("mac_brew_pkg") => Ok("MacOS".into()),
        _ => system::family(cx),
    }
}

pub fn find(cx: &Cx) -> Result<&'static dyn Manager> {
    match family(cx)?.as_str() {
        "Debian" => Ok(&Apt),
        "RedHat" => Ok(&Dnf),
        "MacOS" => Ok(&Brew),
        "Windows" => Ok(&Chocolatey),
        other => Err(Error::unavailable(format!("saltern has no package manager for the os_family {other}"))),
    }
}

/// The name by which states know a package.
pub fn plain_name(cx: &Cx, name: &str) -> Result<String> {
    let manager = find(cx)?;
    let name = manager.normalize(name, &cx.grain("osarch")?.text());
    Ok(if manager.ignores_case() { name.to_lowercase() } else { name.to_owned() })
}

/// Adds the variables of the `env` option.
pub fn with_env(command: Command, options: &Options) -> Command {
    let variables = options.env.iter().flatten().flatten();
    variables.fold(command, |command, (name, value)| command.env(name.to_string(), value.to_string()))
}

/// Runs a command, and again while it fails with one of the `signs` that another program holds a lock.
pub fn patiently(cx: &Cx, command: &Command, signs: &[&str]) -> Result<String> {
    for _ in 0..WAITS {
        match command.read(cx) {
            Err(error) if signs.iter().any(|sign| error.message.contains(sign)) => {
                tracing::info!("waiting for another program to finish with the package manager");
                if !cx.runtime.control().sleep(WAIT) {
                    return Err(error);
                }
            }
            outcome => return outcome,
        }
    }
    command.read(cx)
}

/// Reads records of `key:value` lines, each with its description last and then [`RECORD_END`].
pub fn descriptions(output: &str) -> Map {
    let record = |text: &str| {
        let (fields, description) = text.split_once("\ndescription:")?;
        let fields = fields.lines().filter_map(|line| line.split_once(':'));
        let mut info: Map = fields.filter(|(_, value)| !matches!(*value, "" | "(none)")).collect();
        info.insert("description", description);
        Some((info.get("name")?.clone(), info))
    };
    output.split(RECORD_END).filter_map(record).collect()
}

pub const RECORD_END: &str = "\n--end of package--\n";
