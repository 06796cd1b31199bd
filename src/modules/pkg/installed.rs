//! The state `pkg.installed`.

use super::options::HasOptions;
use super::targets::{self, PackageFile, Target};
use super::version::Requirement;
use super::{attempt, call_for_each, foreseen, hold, inventory, manager};
use crate::function::prelude::*;
use crate::tools::system;
use crate::tree::fileserver::{Fetch, Location};

pub fn register(module: &mut Module) {
    module
        .state(
            "installed",
            installed,
            "Makes sure that packages are installed, at a version if one is given.",
        )
        .previews(preview)
        .lenient()
        .unsupported(&["pkg_verify", "resolve_capabilities", "downloadonly", "advisory_ids", "diff_attr"]);
}

with_options! {
    struct Installed {
        name: String,
        /// A version, a glob, `latest`, or comparisons such as `>=1.2, <2`.
        version: Option<String>,
        /// Refresh the index before installing always, or never. By default it is refreshed once in a run.
        refresh: Option<Value>,
        /// Names, or mappings of a name to a version. Takes the place of `name`.
        pkgs: Option<Vec<Value>>,
        /// Mappings of a name to a package file. Takes the place of `name`.
        sources: Option<Vec<Value>>,
        /// Accept a later version than the one given.
        allow_updates: bool = false,
        /// Whether to drop the machine's own architecture from names.
        normalize: bool = true,
        ignore_epoch: Option<bool>,
        /// Install again on every run.
        reinstall: bool = false,
        /// Whether the packages are to be held at their versions.
        hold: Option<bool>,
        /// dnf: change held packages too, and hold them again.
        update_holds: bool = false,
        /// apt: a file of answers to give debconf first.
        debconf: Option<String>,
        /// Say nothing of similar names when a package is not found.
        skip_suggestions: bool = false,
    }
}

/// One run of the state.
struct Installation<'a> {
    cx: &'a Cx,
    args: &'a Installed,
    from_files: bool,
    /// The state's `refresh`, until it has been acted on.
    refresh: Option<Value>,
}

impl Installed {
    fn files(&self) -> Option<&Vec<Value>> {
        self.sources.as_ref().filter(|sources| !sources.is_empty())
    }

    fn targets(&self, cx: &Cx, normalize: bool) -> Result<Vec<Target>> {
        match (&self.pkgs, self.files()) {
            (Some(pkgs), _) if pkgs.is_empty() => Ok(Vec::new()),
            (Some(_), Some(_)) => bail!("give pkgs or sources, not both"),
            (Some(entries), None) | (None, Some(entries)) => targets::listed(cx, entries, normalize),
            (None, None) => targets::named(cx, Some(&self.name), self.version.as_ref(), None, normalize),
        }
    }
}

fn preview(cx: &Cx, args: Installed) -> Result<()> {
    let wanted = args.targets(cx, false)?;
    for source in wanted.iter().filter(|_| args.files().is_some()).filter_map(|it| it.detail.as_ref()) {
        cx.note(Location::parse(source, cx.saltenv()).and_then(|it| Fetch::default().get(cx, &it)));
    }
    Ok(())
}

fn installed(cx: &Cx, args: Installed) -> Result<StateResult> {
    let (sources, mut wanted) = (args.files(), args.targets(cx, args.normalize)?);
    if wanted.is_empty() {
        return Ok(StateResult::ok("No packages were listed"));
    }
    let _packages = cx.lock(system::PACKAGES)?;
    let mut run =
        Installation { cx, args: &args, from_files: sources.is_some(), refresh: args.refresh.clone() };
    run.pin_latest(&mut wanted)?;
    let missing = run.missing(&wanted)?;
    let due = if args.reinstall { &wanted } else { &missing };
    let mut result = match due.as_slice() {
        [] => StateResult::ok("All specified packages are already installed"),
        _ if cx.test() => return run.foresee(due),
        _ => run.install(due)?,
    };
    if result.has_failed() {
        return Ok(result);
    }
    run.rescue_from_purging(&wanted, &mut result)?;
    if let Some(held) = args.hold {
        for (name, report) in hold::apply(cx, &mut result, &targets::names(&wanted), held)? {
            add_hold(&mut result.changes, &name, report.changes, !due.is_empty());
        }
    }
    Ok(result)
}

impl Installation<'_> {
    fn list(&self, keywords: Map) -> Result<Map> {
        Map::from_value(self.cx.call("pkg.list_pkgs", Args { positional: Vec::new(), keywords })?)
    }

    fn refresh(&mut self) -> Result<()> {
        let wish = self.refresh.replace(false.into());
        inventory::refresh_if_due(self.cx, wish.as_ref(), self.args.keywords(Map::new()))
    }

    /// The newer version on offer of each package that has one.
    fn newer(&mut self, names: &[&str]) -> Result<Map> {
        if names.is_empty() {
            return Ok(Map::new());
        }
        self.refresh()?;
        let mut newer = call_for_each(
            self.cx,
            "pkg.latest_version",
            names,
            self.args.keywords(map! { "refresh" => false }),
        )?;
        newer.retain(|_, version| version.is_truthy());
        Ok(newer)
    }

    /// Puts a number in the place of `latest`, or nothing if what is installed will do.
    fn pin_latest(&mut self, wanted: &mut [Target]) -> Result<()> {
        let mut latest: Vec<_> =
            wanted.iter_mut().filter(|it| it.detail.as_deref() == Some("latest")).collect();
        let newer = self.newer(&latest.iter().map(|target| target.name.as_str()).collect::<Vec<_>>())?;
        for target in &mut latest {
            target.detail = newer.get(&target.name).map(Value::to_string);
        }
        Ok(())
    }

    /// The packages that are not installed at a version that will do.
    fn missing(&self, wanted: &[Target]) -> Result<Vec<Target>> {
        let installed = self.list(map! { "versions_as_list" => true })?;
        let mut missing = Vec::new();
        for target in wanted {
            let versions = installed.get(&target.name).map(system::texts).unwrap_or_default();
            if versions.is_empty() || !self.is_satisfied(target, &versions)? {
                missing.push(target.clone());
            }
        }
        Ok(missing)
    }

    fn is_satisfied(&self, target: &Target, versions: &[String]) -> Result<bool> {
        let requirement = match &target.detail {
            _ if self.from_files => Requirement::parse(&PackageFile::fetch(self.cx, target)?.version)?,
            Some(version) if self.args.allow_updates => Requirement::parse(version)?.or_later(),
            Some(version) => Requirement::parse(version)?,
            None => return Ok(true),
        };
        Ok(requirement.choose(self.cx, versions, self.args.ignore_epoch)?.is_some())
    }

    /// Test mode: the version that each package would get, where that is plain, or else `installed`.
    fn foresee(&mut self, due: &[Target]) -> Result<StateResult> {
        let unpinned: Vec<_> =
            due.iter().filter(|it| it.detail.is_none()).map(|it| it.name.as_str()).collect();
        let mut versions = self.newer(&unpinned)?;
        for target in due.iter().filter(|_| !self.from_files) {
            let requirement = target.detail.as_deref().map(Requirement::parse).transpose()?;
            if let Some(exact) = requirement.as_ref().and_then(Requirement::exact) {
                versions.insert(
                    &target.name,
                    foreseen(self.cx, &target.name, exact, self.args.keywords(Map::new()))?,
                );
            }
        }
        let change =
            |name| (name, map! { "old" => "", "new" => versions.get_str(name).unwrap_or("installed") });
        let names = targets::names(due);
        Ok(StateResult::pending(format!("Would install or update: {}", names.join(", ")))
            .with_changes(names.into_iter().map(change).collect()))
    }

    fn install(&mut self, due: &[Target]) -> Result<StateResult> {
        self.refresh()?;
        let args = self.args;
        let mut keywords = args.keywords(map! {
            if self.from_files { "sources" } else { "pkgs" } => targets::entries(due),
            "reinstall" => args.reinstall,
            "normalize" => args.normalize,
            "update_holds" => args.update_holds,
            "ignore_epoch" => args.ignore_epoch,
        });
        keywords.extend(args.debconf.as_ref().map(|answers| ("debconf", answers)));
        let mut result =
            attempt(self.cx, || self.cx.call("pkg.install", Args { positional: Vec::new(), keywords }))?;
        let missing = self.missing(due)?;
        if missing.is_empty() {
            result.note(&format!("Installed or updated: {}", targets::names(due).join(", ")));
            return Ok(result);
        }
        if !result.has_failed() {
            result.note("The package manager saw no fault. A virtual package must be named by its provider.");
        }
        result.result = Some(false);
        result.note(&format!("Not installed as asked: {}", targets::names(&missing).join(", ")));
        if !(args.skip_suggestions || self.from_files) {
            missing
                .iter()
                .filter_map(|target| self.suggest(&target.name))
                .for_each(|hint| result.note(&hint));
        }
        Ok(result)
    }

    /// Names a few packages that begin like one that no repository has.
    fn suggest(&self, name: &str) -> Option<String> {
        let call =
            Args { positional: vec![format!("{name}*").into()], keywords: self.args.keywords(Map::new()) };
        let offered = self.cx.call("pkg.list_repo_pkgs", call).ok()?;
        let similar = offered.as_map().filter(|it| !it.is_empty() && !it.contains(name))?;
        let names: Vec<_> = similar.keys().take(5).map(Value::to_string).collect();
        Some(format!("Similar to {name}: {}", names.join(", ")))
    }

    /// Takes wanted packages off dpkg's list of those to purge.
    fn rescue_from_purging(&self, wanted: &[Target], result: &mut StateResult) -> Result<()> {
        let Some(manager) = manager::find(self.cx).ok().filter(|manager| manager.purges()) else {
            return Ok(());
        };
        let mut doomed = inventory::Inventory::current(self.cx)?.doomed;
        doomed.retain(|name, _| wanted.iter().any(|target| name == target.name.as_str()));
        if doomed.is_empty() {
            return Ok(());
        }
        if self.cx.test() {
            result.result = None;
            result
                .changes
                .extend(doomed.keys().map(|name| (name, map! { "old" => "", "new" => "installed" })));
        } else {
            doomed.keys().try_for_each(|name| manager.set_hold(self.cx, &name.text(), false))?;
            result.changes.insert("purge_desired", inventory::difference(&doomed, &Map::new()));
        }
        Ok(())
    }
}

/// Salt writes a change of hold below the package's change of version, in the same two strings.
fn add_hold(changes: &mut Map, name: &str, mut hold: Map, installed_some: bool) {
    match changes.get_map(name) {
        Some(versions) => {
            for (key, text) in hold.clone() {
                if let Some(version) = versions.lookup(&key).filter(|version| version.is_truthy()) {
                    hold.insert(key, format!("{version}\n{text}"));
                }
            }
        }
        None if installed_some => drop(hold.remove("old")),
        None => {}
    }
    changes.insert(name, hold);
}
