//! The execution functions that install, upgrade and remove packages.

use std::path::Path;

use lang::pattern;
use tempfile::TempDir;

use super::inventory::{self, Inventory};
use super::manager::{self, Manager, Step};
use super::options::{HasOptions, Options};
use super::targets::{self, PackageFile, Target};
use super::undo::Transaction;
use super::version::Requirement;
use crate::function::prelude::*;
use crate::tools::{files, system};

pub fn register(module: &mut Module) {
    module
        .function(
            "refresh_db",
            |cx, args: Options| inventory::refresh(cx, &args),
            "Refreshes the package index.",
        )
        .lenient()
        .unsupported(&["failhard"]);
    module
        .function(
            "install",
            install,
            "Installs packages, and returns the old and new version of all that changed.",
        )
        .lenient()
        .unsupported(&["downloadonly", "advisory_ids", "diff_attr"]);
    module.function("remove", |cx, args| remove(cx, args, false), "Removes packages.").lenient();
    module
        .function("purge", |cx, args| remove(cx, args, true), "Removes packages and their config files.")
        .lenient();
    module.function("autoremove", autoremove, "Removes the packages that nothing needs any more.");
    module.function("upgrade", upgrade, "Upgrades all packages, or some.").lenient().unsupported(&[
        "downloadonly",
        "download_only",
        "minimal",
        "security",
    ]);
}

with_options! {
    struct Install {
        name: Option<String>,
        refresh: bool = false,
        /// Names, or mappings of a name to a version.
        pkgs: Option<Vec<Value>>,
        /// Mappings of a name to a package file.
        sources: Option<Vec<Value>>,
        version: Option<String>,
        reinstall: bool = false,
        /// dnf: change held packages too, and hold them again.
        update_holds: bool = false,
        ignore_epoch: Option<bool>,
        normalize: bool = true,
        /// apt: a file of answers to give debconf first.
        debconf: Option<String>,
    }

    struct Remove {
        /// Names or globs, with commas between them.
        name: Option<String>,
        pkgs: Option<Vec<Value>>,
        version: Option<String>,
    }

    struct Autoremove {
        /// Only list them.
        list_only: bool = false,
        /// apt: remove their config files too.
        purge: bool = false,
    }

    struct Upgrade {
        refresh: bool = true,
        /// apt: also add and remove packages, as their dependencies ask.
        dist_upgrade: bool = false,
        /// Upgrade only these.
        pkgs: Option<Vec<Value>>,
    }
}

/// Runs a change while no other state has the package manager, and returns the lists from before and after.
fn transaction(
    cx: &Cx,
    change: impl FnOnce(&mut Transaction) -> Result<()>,
) -> Result<(Inventory, Inventory)> {
    let _packages = cx.lock(system::PACKAGES)?;
    // Install scripts add users and groups.
    let _accounts = cx.lock(system::ACCOUNTS)?;
    Transaction::run(cx, change)
}

/// One package to install: its name, and how the command line asks for it.
struct Order {
    name: String,
    operand: String,
    step: Step,
    /// Keeps the link that the operand names, if it names one, until the install is over.
    _link: Option<TempDir>,
}

fn install(cx: &Cx, args: Install) -> Result<Map> {
    let (manager, options) = (manager::find(cx)?, args.options());
    let mut orders = Vec::new();
    let (before, after) = transaction(cx, |transaction| {
        let before = &transaction.before.clone();
        if args.refresh {
            inventory::refresh(cx, &options)?;
        }
        if let Some(answers) = &args.debconf {
            cx.call("debconf.set_file", args![answers, cx.saltenv()])?;
        }
        orders = plan(cx, manager, &args, before)?;
        let mut held = if orders.iter().any(|it| before.installed.contains(&it.name)) {
            manager.holds(cx)?
        } else {
            Vec::new()
        };
        held.retain(|name| orders.iter().any(|order| order.name == *name));
        if !(held.is_empty() || args.update_holds || manager.lifts_holds()) {
            bail!("these packages are held, and update_holds is not set: {}", held.join(", "));
        }
        transaction.foresee(orders.iter().map(|order| &order.name));
        let outcome = held.iter().try_for_each(|name| manager.set_hold(cx, name, false)).and_then(|()| {
            [Step::Install, Step::Downgrade, Step::Reinstall].into_iter().try_for_each(|step| {
                let operands: Vec<_> =
                    orders.iter().filter(|it| it.step == step).map(|it| it.operand.clone()).collect();
                if operands.is_empty() { Ok(()) } else { manager.install(cx, step, &operands, &options) }
            })
        });
        outcome.and(held.iter().try_for_each(|name| manager.set_hold(cx, name, true)))
    })?;
    let mut changes = inventory::difference(&before.installed, &after.installed);
    for Order { name, .. } in orders.iter().filter(|order| order.step == Step::Reinstall) {
        let [old, new] = [&before, &after].map(|inventory| inventory.versions(name).join(","));
        changes.insert(name, map! { "old" => old, "new" => new });
    }
    Ok(changes)
}

fn plan(cx: &Cx, manager: &dyn Manager, args: &Install, inventory: &Inventory) -> Result<Vec<Order>> {
    let order = |name: String, operand: String, version: Option<&str>| {
        let step = match (inventory.versions(&name).last(), version) {
            (Some(_), None) if args.reinstall => Step::Reinstall,
            (Some(current), Some(version)) => match manager.compare(version, current) {
                order if order.is_lt() => Step::Downgrade,
                order if order.is_eq() && args.reinstall => Step::Reinstall,
                _ => Step::Install,
            },
            _ => Step::Install,
        };
        Order { name, operand, step, _link: None }
    };
    let from_file = |target: &Target| {
        let file = PackageFile::fetch(cx, target)?;
        let (path, folder) = with_extension(cx, file.path, manager.extension())?;
        Ok(Order { _link: folder, ..order(file.name, path, Some(&file.version)) })
    };
    let from_repository = |target: &Target| {
        let version = resolve(cx, manager, target, args, inventory)?;
        let operand =
            version.as_ref().map_or_else(|| target.name.clone(), |it| manager.pin(&target.name, it));
        Ok(order(target.name.clone(), operand, version.as_deref()))
    };
    match args.sources.as_ref().filter(|sources| !sources.is_empty()) {
        Some(_) if args.pkgs.as_ref().is_some_and(|pkgs| !pkgs.is_empty()) => {
            bail!("give pkgs or sources, not both")
        }
        Some(sources) => targets::listed(cx, sources, args.normalize)?.iter().map(from_file).collect(),
        None => {
            let name = args.name.as_deref();
            let targets =
                targets::named(cx, name, args.version.as_ref(), args.pkgs.as_ref(), args.normalize)?;
            targets.iter().map(from_repository).collect()
        }
    }
}

/// The path if it has the extension, or else a link to it that has, in a folder of its own.
fn with_extension(cx: &Cx, path: String, extension: &str) -> Result<(String, Option<TempDir>)> {
    if Path::new(&path).extension().is_some_and(|own| own == extension) {
        return Ok((path, None));
    }
    let folder = TempDir::with_prefix("saltern-").context("cannot make a temporary folder")?;
    let link = folder.path().join("package").with_extension(extension);
    files::replace_link(&files::lock(&cx.unrecorded(), &link)?, Path::new(&path))?;
    Ok((link.display().to_string(), Some(folder)))
}

/// The one version to ask for: of a range, a glob or one that leaves the epoch open, the newest on offer.
fn resolve(
    cx: &Cx,
    manager: &dyn Manager,
    target: &Target,
    args: &Install,
    inventory: &Inventory,
) -> Result<Option<String>> {
    let Some(wanted) = target.detail.as_ref().filter(|wanted| *wanted != "latest") else { return Ok(None) };
    let requirement = Requirement::parse(wanted)?;
    let has_epoch = inventory.versions(&target.name).iter().any(|version| version.contains(':'));
    let is_open = |exact: &str| {
        pattern::is_glob(exact) || args.ignore_epoch.unwrap_or(has_epoch && !exact.contains(':'))
    };
    if let Some(exact) = requirement.exact().filter(|exact| !is_open(exact)) {
        return Ok(Some(exact.to_owned()));
    }
    let offered = manager.available(cx, std::slice::from_ref(&target.name), &args.options())?;
    let offered: Vec<String> = offered.into_values().flatten().collect();
    match requirement.choose(cx, &offered, args.ignore_epoch)? {
        Some(version) => Ok(Some(version.clone())),
        None if offered.is_empty() => bail!("no repository has the package {}", target.name),
        None => bail!("no version of {} is {wanted}; on offer: {}", target.name, offered.join(", ")),
    }
}

fn remove(cx: &Cx, args: Remove, purge: bool) -> Result<Map> {
    let manager = manager::find(cx)?;
    let purge = purge && manager.purges();
    let targets = targets::named(cx, args.name.as_deref(), args.version.as_ref(), args.pkgs.as_ref(), true)?;
    let (before, after) = transaction(cx, |transaction| {
        let before = &transaction.before.clone();
        let mut operands = Vec::new();
        for (name, versions) in before.removable().iter().chain(before.removed.iter().filter(|_| purge)) {
            let (name, versions) = (name.to_string(), system::texts(versions));
            let Some(target) = targets.iter().find(|target| pattern::glob(&target.name, &name)) else {
                continue;
            };
            let Some(wanted) = &target.detail else {
                operands.push(name);
                continue;
            };
            let requirement = Requirement::parse(wanted)?;
            for version in &versions {
                if requirement.allows(cx, version, None)? {
                    // Only rpm has several versions at once, as of the kernel.
                    operands.push(if versions.len() > 1 {
                        manager.pin(&name, version)
                    } else {
                        name.clone()
                    });
                }
            }
        }
        if operands.is_empty() {
            return Ok(());
        }
        // A hold yields to a package's own name, but not to a glob or to the removal of what it needs.
        let mut held = if manager.lifts_holds() { manager.holds(cx)? } else { Vec::new() };
        held.retain(|name| operands.contains(name) && targets.iter().any(|target| target.name == *name));
        let outcome = held.iter().try_for_each(|name| manager.set_hold(cx, name, false));
        let remove = || manager.remove(cx, &operands, purge, &args.options());
        let outcome = outcome.and_then(|()| transaction.removing(&operands, purge, remove));
        let left = Inventory::current(cx)?.removable();
        held.retain(|name| left.contains(name));
        outcome.and(held.iter().try_for_each(|name| manager.set_hold(cx, name, true)))
    })?;
    let installed = inventory::difference(&before.removable(), &after.removable());
    let removed = inventory::difference(&before.removed, &after.removed);
    let in_two_parts = purge && !(installed.is_empty() && removed.is_empty());
    Ok(if in_two_parts {
        map! { "removed" => removed, "installed" => installed }
    } else {
        installed
    })
}

fn upgrade(cx: &Cx, args: Upgrade) -> Result<Map> {
    let targets = targets::listed(cx, args.pkgs.as_deref().unwrap_or_default(), true)?;
    let names: Vec<_> = targets.into_iter().map(|target| target.name).collect();
    let (before, after) = transaction(cx, |_| {
        if args.refresh {
            inventory::refresh(cx, &args.options())?;
        }
        manager::find(cx)?.upgrade(cx, &names, args.dist_upgrade, &args.options())
    })?;
    Ok(inventory::difference(&before.installed, &after.installed))
}

fn autoremove(cx: &Cx, args: Autoremove) -> Result<Value> {
    let manager = manager::find(cx)?;
    if args.list_only {
        let mut names = manager.unneeded(cx)?;
        names.sort();
        return Ok(names.into());
    }
    let (before, after) = transaction(cx, |_| manager.remove_unneeded(cx, args.purge, &args.options()))?;
    Ok(inventory::difference(&before.installed, &after.installed).into())
}
