//! Homebrew's formulae and casks.

mod package;
mod program;
mod taps;
mod version;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;

use lang::pattern;
use package::Package;
use program::{brew, prefix, read_json, read_lines};
pub use taps::Taps;

use super::manager::{Contents, Manager, Status, Step, Versions, patiently, with_env};
use super::options::Options;
use crate::function::prelude::*;
use crate::tools::command::Command;
use crate::tools::system::names_in;

/// The folders in the prefix that have a folder for each package, with one for each of its versions.
const STORES: [&str; 2] = ["Cellar", "Caskroom"];
const LOCKED: &[&str] = &["has already locked", "is already running"];

pub fn register(module: &mut Module) {
    module.function(
        "homebrew_prefix",
        |cx, NoArgs| Ok(prefix(cx).ok().map(|prefix| prefix.display().to_string())),
        "Returns the folder of Homebrew, or nothing.",
    );
}

pub struct Brew;

/// `brew VERB`, with the user's own flags and variables.
fn with_options(cx: &Cx, verb: &str, options: &Options) -> Result<Command> {
    if options.fromrepo.is_some() || options.skip_verify == Some(true) {
        bail!("Homebrew has neither 'fromrepo' nor 'skip_verify'; name a package as USER/TAP/NAME");
    }
    Ok(with_env(brew(cx, verb)?, options).args(options.options.iter().flatten()))
}

fn run(cx: &Cx, command: &Command) -> Result<()> {
    patiently(cx, command, LOCKED).map(drop)
}

impl Manager for Brew {
    fn database(&self) -> &'static [&'static str] {
        &[]
    }

    fn stamp(&self, cx: &Cx) -> String {
        let stores = prefix(cx).into_iter().flat_map(|prefix| STORES.map(|store| prefix.join(store)));
        let racks = stores.flat_map(|store| names_in(&store).into_iter().map(move |name| store.join(name)));
        racks.map(|rack| format!("{} {:?}\n", rack.display(), names_in(&rack))).collect()
    }

    fn sources(&self) -> &'static [&'static str] {
        &[]
    }

    fn extension(&self) -> &'static str {
        "rb"
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::compare(left, right)
    }

    fn normalize<'a>(&self, name: &'a str, _: &str) -> &'a str {
        name.strip_prefix("homebrew/core/").unwrap_or(name)
    }

    fn own_name(&self, cx: &Cx, name: &str) -> Result<String> {
        let package = Package::installed(cx)?.into_iter().find(|package| package.is(name));
        Ok(package.map_or_else(|| name.to_owned(), |package| package.names[0].clone()))
    }

    /// brew has no such form. `install` and `remove` take it apart again.
    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    /// As in Salt, a package is listed under each of its names.
    fn list(&self, cx: &Cx) -> Result<Vec<(Status, String, String)>> {
        let mut list = Vec::new();
        for Package { names, installed, .. } in Package::installed(cx)? {
            for name in names {
                list.extend(installed.iter().map(|it| (Status::Installed, name.clone(), it.clone())));
            }
        }
        Ok(list)
    }

    fn inspect(&self, _: &Cx, _: &str) -> Result<(String, String)> {
        bail!("Homebrew installs from taps only, and not from 'sources'")
    }

    fn describe(&self, cx: &Cx, names: &[String]) -> Result<Map> {
        let installed = Package::installed(cx)?;
        let record = |name: &str| installed.iter().find(|it| it.is(name)).map(|it| it.record.clone());
        Ok(names.iter().filter_map(|name| Some((name, record(name)?))).collect())
    }

    fn owner(&self, cx: &Cx, path: &str) -> Result<String> {
        let (prefix, real) = (prefix(cx)?, Path::new(path).canonicalize().unwrap_or_default());
        let owner = |store: &&str| {
            let inside = real.strip_prefix(prefix.join(store).canonicalize().ok()?).ok()?;
            Some(inside.iter().next()?.display().to_string())
        };
        Ok(STORES.iter().find_map(owner).unwrap_or_default())
    }

    fn files(&self, cx: &Cx, names: &[String]) -> Result<Contents> {
        let installed = Package::installed(cx)?;
        let all: Vec<_> = installed.iter().map(|package| package.names[0].clone()).collect();
        let mut found = Contents::default();
        for name in if names.is_empty() { &all } else { names } {
            if installed.iter().any(|package| package.is(name)) {
                let files = read_lines(cx, &brew(cx, "list")?.args(["--verbose", name]))?;
                found.packages.insert(name.clone(), files);
            } else {
                found.errors.push(format!("package {name} is not installed"));
            }
        }
        Ok(found)
    }

    fn unneeded(&self, cx: &Cx) -> Result<Vec<String>> {
        let mut names = read_lines(cx, &brew(cx, "autoremove")?.arg("--dry-run"))?;
        names.retain(|line| !line.starts_with("==>"));
        Ok(names)
    }

    fn refresh(&self, cx: &Cx, options: &Options) -> Result<Value> {
        run(cx, &with_env(brew(cx, "update")?, options)).map(|()| true.into())
    }

    fn candidates(&self, cx: &Cx, names: &[String], options: &Options) -> Result<BTreeMap<String, String>> {
        if !cx.test() {
            taps::ensure(cx, options.taps.as_deref().unwrap_or_default())?;
        }
        let is_kind = |flag: &&String| matches!(&***flag, "--cask" | "--casks" | "--formula" | "--formulae");
        let kind: Vec<_> = options.options.iter().flatten().filter(is_kind).collect();
        let packages = Package::named(cx, names, &kind)?;
        let candidate = |name: &String| {
            let name = self.normalize(name, "");
            Some((name.to_owned(), packages.iter().find(|package| package.is(name))?.offered.clone()?))
        };
        Ok(names.iter().filter_map(candidate).collect())
    }

    /// A tap has one version of each package.
    fn available(&self, cx: &Cx, names: &[String], options: &Options) -> Result<Versions> {
        if names.is_empty() {
            bail!("name some packages: Homebrew does not list the versions of all");
        }
        let (globs, mut names): (Vec<_>, Vec<_>) =
            names.iter().filter(|name| !name.contains('=')).cloned().partition(|name| pattern::is_glob(name));
        for kind in ["formulae", "casks"].into_iter().filter(|_| !globs.is_empty()) {
            let known = read_lines(cx, &brew(cx, kind)?)?.into_iter();
            names.extend(known.filter(|name| globs.iter().any(|glob| pattern::glob(glob, name))));
        }
        let offered = self.candidates(cx, &names, options)?;
        Ok(offered.into_iter().map(|(name, version)| (name, vec![version])).collect())
    }

    fn upgrades(&self, cx: &Cx, _: bool, options: &Options) -> Result<Map> {
        let outdated = read_json(cx, &with_options(cx, "outdated", options)?.arg("--json=v2"))?;
        let kinds = ["formulae"].into_iter().chain((options.include_casks == Some(true)).then_some("casks"));
        let packages = kinds.filter_map(|kind| outdated.get(kind)).flat_map(Value::as_items);
        let due = packages.filter(|package| !package.get("pinned").is_some_and(Value::is_truthy));
        Ok(due.filter_map(|package| package.get("name").zip(package.get("current_version"))).collect())
    }

    fn install(&self, cx: &Cx, step: Step, packages: &[String], options: &Options) -> Result<()> {
        let command =
            with_options(cx, if step == Step::Reinstall { "reinstall" } else { "install" }, options)?;
        taps::ensure(cx, options.taps.as_deref().unwrap_or_default())?;
        let pins: Vec<_> = packages.iter().filter_map(|package| package.split_once('=')).collect();
        let pinned: Vec<_> = pins.iter().map(|(name, _)| name.to_string()).collect();
        let offered = if pins.is_empty() { BTreeMap::new() } else { self.candidates(cx, &pinned, options)? };
        for (name, wanted) in pins {
            match offered.get(name) {
                Some(version) if self.compare(version, wanted).is_eq() => {}
                Some(version) => bail!("Homebrew has only version {version} of {name}, and not {wanted}"),
                None => bail!("no tap has the package {name}"),
            }
        }
        run(cx, &command.args(packages.iter().filter_map(|package| package.split('=').next())))
    }

    fn remove(&self, cx: &Cx, packages: &[String], _: bool, options: &Options) -> Result<()> {
        if let Some((name, version)) = packages.iter().find_map(|package| package.split_once('=')) {
            bail!("Homebrew can't remove version {version} of {name} and keep the others");
        }
        let mut doomed = Package::installed(cx)?;
        doomed.retain(|package| packages.iter().any(|name| package.is(name)));
        if let Some(held) = doomed.iter().find(|it| it.record.get("pinned").is_some_and(Value::is_truthy)) {
            bail!("{} is held; unhold it first", held.names[0]);
        }
        // Without it, only the newest version goes.
        let force = doomed.iter().any(|package| package.installed.len() > 1).then_some("--force");
        // A glob may have matched several names of one package.
        let mut names: Vec<_> =
            doomed.iter().filter_map(|it| packages.iter().find(|name| it.is(name))).collect();
        names.dedup();
        run(cx, &with_options(cx, "uninstall", options)?.args(force).args(names))
    }

    fn remove_unneeded(&self, cx: &Cx, _: bool, options: &Options) -> Result<()> {
        run(cx, &with_options(cx, "autoremove", options)?)
    }

    fn upgrade(&self, cx: &Cx, names: &[String], _: bool, options: &Options) -> Result<()> {
        run(cx, &with_options(cx, "upgrade", options)?.args(names))
    }

    fn purges(&self) -> bool {
        false
    }

    fn lifts_holds(&self) -> bool {
        false
    }

    fn unheld(&self) -> &'static str {
        "install"
    }

    fn holds(&self, cx: &Cx) -> Result<Vec<String>> {
        read_lines(cx, &brew(cx, "list")?.arg("--pinned"))
    }

    fn set_hold(&self, cx: &Cx, name: &str, held: bool) -> Result<()> {
        run(cx, &brew(cx, if held { "pin" } else { "unpin" })?.arg(name))
    }
}
