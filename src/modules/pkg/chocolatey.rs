//! Chocolatey, on Windows. It takes names in any case, so here they are in lower case.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use lang::pattern;

use super::manager::{Contents, Manager, Status, Step, Versions, with_env};
use super::options::Options;
use crate::function::prelude::*;
use crate::modules::chocolatey::choco::{self, option};
use crate::tools::command::Command;

pub struct Chocolatey;

fn lacks<T>(what: &str) -> Result<T> {
    Err(Error::unavailable(format!("Chocolatey {what}")))
}

/// A command that asks the feeds.
fn remote(cx: &Cx, verb: &str, options: &Options) -> Command {
    with_env(choco::command(cx, verb), options).args(option("source", options.fromrepo.as_deref()))
}

fn fetching(cx: &Cx, verb: &str, options: &Options) -> Command {
    remote(cx, verb, options).args((options.skip_verify == Some(true)).then_some("--ignore-checksums"))
}

/// Undoes [`Manager::pin`].
fn name_and_version(package: &str) -> (&str, Option<&str>) {
    package.split_once('=').map_or((package, None), |(name, version)| (name, Some(version)))
}

/// The packages that a name or a glob means.
fn search(cx: &Cx, name: &str, all_versions: bool, options: &Options) -> Result<Versions> {
    let command = remote(cx, "search", options).args(all_versions.then_some("--all-versions"));
    let command = match name.split_once(['*', '?', '[']) {
        Some((start, _)) => {
            command.args([choco::id(start.trim_end_matches(['.', '-']))?, "--id-starts-with"])
        }
        None => command.args([choco::id(name)?, "--exact"]),
    };
    let found =
        choco::packages(cx, command)?.into_iter().map(|(name, versions)| (name.to_lowercase(), versions));
    Ok(found.filter(|(known, _)| pattern::glob(&name.to_lowercase(), known)).collect())
}

impl Manager for Chocolatey {
    /// It may be installed anywhere, so the list is read anew each time.
    fn database(&self) -> &'static [&'static str] {
        &[]
    }

    fn sources(&self) -> &'static [&'static str] {
        &[]
    }

    fn extension(&self) -> &'static str {
        "nupkg"
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        choco::compare(left, right)
    }

    fn normalize<'a>(&self, name: &'a str, _osarch: &str) -> &'a str {
        name
    }

    fn ignores_case(&self) -> bool {
        true
    }

    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    fn list(&self, cx: &Cx) -> Result<Vec<(Status, String, String)>> {
        let rows = choco::query(cx, choco::list(cx))?;
        Ok(rows.into_iter().map(|row| (Status::Installed, row[0].to_lowercase(), row[1].clone())).collect())
    }

    fn inspect(&self, _: &Cx, _path: &str) -> Result<(String, String)> {
        lacks("installs no single file: in place of 'sources', give its folder as 'fromrepo'")
    }

    fn describe(&self, cx: &Cx, names: &[String]) -> Result<Map> {
        let named = self.list(cx)?.into_iter().filter(|(_, name, _)| names.contains(name));
        Ok(named
            .map(|(_, name, version)| (name.clone(), map! { "name" => name, "version" => version }))
            .collect())
    }

    fn owner(&self, _: &Cx, _path: &str) -> Result<String> {
        lacks("does not know what files an installer wrote")
    }

    fn files(&self, _: &Cx, _names: &[String]) -> Result<Contents> {
        lacks("does not know what files an installer wrote")
    }

    fn unneeded(&self, _: &Cx) -> Result<Vec<String>> {
        lacks("does not know which packages came as dependencies")
    }

    /// There is no index: each query goes to the feeds.
    fn refresh(&self, _: &Cx, _: &Options) -> Result<Value> {
        Ok(Map::new().into())
    }

    fn candidates(&self, cx: &Cx, names: &[String], options: &Options) -> Result<BTreeMap<String, String>> {
        let mut newest = BTreeMap::new();
        for name in names {
            let found = search(cx, name, false, options)?.into_iter();
            newest.extend(found.filter_map(|(name, versions)| Some((name, versions.into_iter().next()?))));
        }
        Ok(newest)
    }

    fn available(&self, cx: &Cx, names: &[String], options: &Options) -> Result<Versions> {
        if names.is_empty() {
            return lacks("feeds are too large to list whole: give a name");
        }
        let mut offered = Versions::new();
        for (name, wanted) in names.iter().map(|name| name_and_version(name)) {
            for (name, mut versions) in search(cx, name, true, options)? {
                versions
                    .retain(|version| wanted.is_none_or(|wanted| choco::compare(version, wanted).is_eq()));
                offered.extend((!versions.is_empty()).then_some((name, versions)));
            }
        }
        Ok(offered)
    }

    fn upgrades(&self, cx: &Cx, _whole: bool, options: &Options) -> Result<Map> {
        let rows =
            choco::query(cx, remote(cx, "outdated", options).args(["--ignore-pinned", "--ignore-unfound"]))?;
        Ok(rows.iter().filter_map(|row| Some((row[0].to_lowercase(), row.get(2)?))).collect())
    }

    /// One by one, since `--version` would hold for all. Only `upgrade` moves a package that is installed.
    fn install(&self, cx: &Cx, step: Step, packages: &[String], options: &Options) -> Result<()> {
        let (verb, switch) = match step {
            Step::Install if options.only_upgrade == Some(true) => ("upgrade", "--skip-if-not-installed"),
            Step::Install => ("upgrade", "--install-if-not-installed"),
            Step::Downgrade => ("upgrade", "--allow-downgrade"),
            Step::Reinstall => ("install", "--force"),
        };
        for (name, version) in packages.iter().map(|package| name_and_version(package)) {
            let command = fetching(cx, verb, options).args([choco::id(name)?, switch]);
            choco::change(cx, command.args(option("version", version)))?;
        }
        Ok(())
    }

    fn remove(&self, cx: &Cx, packages: &[String], _purge: bool, options: &Options) -> Result<()> {
        let names =
            packages.iter().map(|it| choco::id(name_and_version(it).0)).collect::<Result<Vec<_>>>()?;
        choco::change(cx, with_env(choco::command(cx, "uninstall"), options).args(names)).map(drop)
    }

    fn remove_unneeded(&self, cx: &Cx, _purge: bool, _: &Options) -> Result<()> {
        self.unneeded(cx).map(drop)
    }

    fn upgrade(&self, cx: &Cx, names: &[String], _whole: bool, options: &Options) -> Result<()> {
        let names = names.iter().map(|name| choco::id(name)).collect::<Result<Vec<_>>>()?;
        let names = if names.is_empty() { vec!["all"] } else { names };
        choco::change(cx, fetching(cx, "upgrade", options).args(names).arg("--skip-if-not-installed"))
            .map(drop)
    }

    fn purges(&self) -> bool {
        false
    }

    fn lifts_holds(&self) -> bool {
        false
    }

    fn unheld(&self) -> &'static str {
        ""
    }

    fn holds(&self, cx: &Cx) -> Result<Vec<String>> {
        let rows = choco::query(cx, choco::command(cx, "pin").arg("list"))?;
        Ok(rows.iter().map(|row| row[0].to_lowercase()).collect())
    }

    fn set_hold(&self, cx: &Cx, name: &str, held: bool) -> Result<()> {
        let command = choco::command(cx, "pin").arg(if held { "add" } else { "remove" });
        choco::change(cx, command.args(option("name", Some(choco::id(name)?)))).map(drop)
    }
}
