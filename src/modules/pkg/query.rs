//! The execution functions that only ask about packages.

use lang::pattern;

use super::inventory::{self, Inventory};
use super::manager;
use super::options::HasOptions;
use super::version::without_epoch;
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module
        .function("list_pkgs", list_pkgs, "Returns each installed package with its version.")
        .lenient()
        .unsupported(&["attr"]);
    module.function("version", version, "Returns the installed version of each package, or ''.").lenient();
    module
        .function(
            "version_cmp",
            version_cmp,
            "Returns -1, 0 or 1 as one version is below, at or above another.",
        )
        .lenient();
    module.function(
        "normalize_name",
        normalize_name,
        "Returns a name without the machine's own architecture.",
    );
    for name in ["latest_version", "available_version"] {
        module
            .function(name, latest_version, "Returns the version on offer, or '' if it is installed already.")
            .lenient();
    }
    module.function("upgrade_available", upgrade_available, "Whether a newer version is on offer.").lenient();
    module
        .function("list_upgrades", list_upgrades, "Returns the packages that an upgrade would change.")
        .lenient();
    module
        .function("list_repo_pkgs", list_repo_pkgs, "Returns every version on offer.")
        .lenient()
        .unsupported(&["byrepo"]);
    module
        .function("info_installed", info_installed, "Describes installed packages.")
        .unsupported(&["attr", "all_versions"]);
    module.function("owner", owner, "Returns the package that each file belongs to, or ''.").lenient();
}

arguments! {
    struct ListPkgs {
        versions_as_list: bool = false,
        /// List the packages of which only config files are left.
        removed: bool = false,
        /// List the packages that are selected for purging.
        purge_desired: bool = false,
    }

    struct Version {
        /// Names or globs.
        names: Rest,
        versions_as_list: bool = false,
    }

    struct VersionCmp {
        pkg1: String,
        pkg2: String,
        ignore_epoch: bool = false,
    }

    struct Name {
        name: String,
    }

    struct Info {
        names: Rest,
        /// Whether a package that is not installed is an error.
        failhard: bool = true,
    }

    struct Paths {
        paths: Rest,
    }
}

with_options! {
    struct Latest {
        names: Rest,
        /// Refresh the index always, or never. By default it is refreshed once in a run.
        refresh: Option<Value>,
        /// Return the version even if it is installed.
        show_installed: bool = false,
    }

    struct ListUpgrades {
        refresh: bool = true,
        dist_upgrade: bool = true,
    }

    struct Names {
        names: Rest,
    }
}

pub fn operands(names: &Rest) -> Result<Vec<String>> {
    names.0.iter().map(|name| operand(&name.text()).map(str::to_owned)).collect()
}

/// One name has one answer; several have a mapping.
fn answer(answers: Map) -> Value {
    match answers.len() {
        0 => "".into(),
        1 => answers.into_iter().next().map(|(_, only)| only).into(),
        _ => answers.into(),
    }
}

fn list_pkgs(cx: &Cx, args: ListPkgs) -> Result<Map> {
    let Inventory { installed, doomed, removed, .. } = Inventory::current(cx)?;
    let list = match args {
        ListPkgs { removed: true, .. } => removed,
        ListPkgs { purge_desired: true, .. } => doomed,
        _ => installed,
    };
    Ok(if args.versions_as_list { list } else { inventory::joined(&list) })
}

fn version(cx: &Cx, args: Version) -> Result<Value> {
    let installed = Map::from_value(cx.call("pkg.list_pkgs", args![; "versions_as_list" => true])?)?;
    let (mut found, mut globbed) = (Map::new(), false);
    for name in args.names.0.iter().map(Value::text) {
        if name.contains('*') {
            globbed = true;
            found.extend(installed.iter().filter(|(known, _)| pattern::glob(&name, &known.text())));
        } else {
            found.insert(&*name, installed.get(&name).cloned().unwrap_or(Value::List(Vec::new())));
        }
    }
    let found = if args.versions_as_list { found } else { inventory::joined(&found) };
    Ok(if globbed || found.is_empty() { found.into() } else { answer(found) })
}

fn version_cmp(cx: &Cx, args: VersionCmp) -> Result<i32> {
    let [left, right] = [&args.pkg1, &args.pkg2]
        .map(|version| if args.ignore_epoch { without_epoch(version) } else { version });
    Ok(manager::find(cx)?.compare(left, right) as i32)
}

fn normalize_name(cx: &Cx, Name { name }: Name) -> Result<String> {
    // The states also serve a user's own `pkg` module, on a system for which we have no back end.
    if manager::find(cx).is_err() { Ok(name) } else { manager::plain_name(cx, &name) }
}

fn latest_version(cx: &Cx, args: Latest) -> Result<Value> {
    let (manager, names) = (manager::find(cx)?, operands(&args.names)?);
    if names.is_empty() {
        return Ok("".into());
    }
    let _packages = cx.lock(system::PACKAGES)?;
    inventory::refresh_if_due(cx, args.refresh.as_ref(), args.keywords(Map::new()))?;
    let (inventory, candidates) = (Inventory::current(cx)?, manager.candidates(cx, &names, &args.options())?);
    let mut newer = Map::new();
    for name in names {
        let plain = manager::plain_name(cx, &name)?;
        let is_new = |candidate: &&String| {
            args.show_installed
                || inventory.versions(&plain).iter().all(|it| manager.compare(it, candidate).is_lt())
        };
        newer.insert(name, candidates.get(&plain).filter(is_new).cloned().unwrap_or_default());
    }
    Ok(answer(newer))
}

fn upgrade_available(cx: &Cx, args: Latest) -> Result<bool> {
    latest_version(cx, args).map(|version| version.is_truthy())
}

fn list_upgrades(cx: &Cx, args: ListUpgrades) -> Result<Map> {
    let _packages = cx.lock(system::PACKAGES)?;
    if args.refresh {
        inventory::refresh(cx, &args.options())?;
    }
    manager::find(cx)?.upgrades(cx, args.dist_upgrade, &args.options())
}

fn list_repo_pkgs(cx: &Cx, args: Names) -> Result<Map> {
    Ok(manager::find(cx)?.available(cx, &operands(&args.names)?, &args.options())?.into_iter().collect())
}

fn info_installed(cx: &Cx, args: Info) -> Result<Map> {
    let installed = Inventory::current(cx)?.installed;
    let patterns = if args.names.0.is_empty() { vec!["*".to_owned()] } else { operands(&args.names)? };
    let mut names = Vec::new();
    for wanted in patterns {
        let count = names.len();
        names.extend(installed.keys().map(Value::to_string).filter(|name| pattern::glob(&wanted, name)));
        if args.failhard && names.len() == count {
            bail!("the package {wanted} is not installed");
        }
    }
    if names.is_empty() { Ok(Map::new()) } else { manager::find(cx)?.describe(cx, &names) }
}

fn owner(cx: &Cx, args: Paths) -> Result<Value> {
    let manager = manager::find(cx)?;
    let owners =
        operands(&args.paths)?.into_iter().map(|path| manager.owner(cx, &path).map(|owner| (path, owner)));
    owners.collect::<Result<_>>().map(answer)
}
