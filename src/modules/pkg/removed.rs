//! The states `pkg.removed` and `pkg.purged`.

use super::inventory::Inventory;
use super::options::HasOptions;
use super::targets::{self, Target};
use super::version::Requirement;
use super::{attempt, manager};
use crate::function::prelude::*;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module
        .state(
            "removed",
            |cx, args| uninstalled(cx, args, false),
            "Makes sure that packages are not installed.",
        )
        .previews(targets::preview)
        .lenient();
    module
        .state(
            "purged",
            |cx, args| uninstalled(cx, args, true),
            "As `removed`, and their config files are gone too.",
        )
        .previews(targets::preview)
        .lenient();
}

with_options! {
    struct Uninstalled {
        name: String,
        /// Only if the installed version is this, or fits these comparisons.
        version: Option<String>,
        /// Names, or mappings of a name to a version. Takes the place of `name`.
        pkgs: Option<Vec<Value>>,
        normalize: bool = true,
        ignore_epoch: Option<bool>,
    }
}

fn uninstalled(cx: &Cx, args: Uninstalled, purge: bool) -> Result<StateResult> {
    let (function, done) = if purge { ("pkg.purge", "purged") } else { ("pkg.remove", "removed") };
    let unwanted =
        targets::named(cx, Some(&args.name), args.version.as_ref(), args.pkgs.as_ref(), args.normalize)?;
    let _packages = cx.lock(system::PACKAGES)?;
    let due = present(cx, &unwanted, purge, args.ignore_epoch)?;
    let names = targets::names(&due);
    if due.is_empty() {
        return Ok(StateResult::ok("All specified packages are already absent"));
    }
    if cx.test() {
        let changes = names.iter().map(|&name| (name, map! { "old" => "", "new" => done })).collect();
        return Ok(
            StateResult::pending(format!("Would be {done}: {}", names.join(", "))).with_changes(changes)
        );
    }
    // A provider in Python gets bare names from Salt, where the state has no versions.
    let is_bare = due.iter().all(|target| target.detail.is_none());
    let pkgs = if is_bare { names.iter().copied().collect() } else { targets::entries(&due) };
    let keywords = args.keywords(map! { "pkgs" => pkgs });
    let mut result = attempt(cx, || cx.call(function, Args { positional: Vec::new(), keywords }))?;
    match present(cx, &unwanted, purge, args.ignore_epoch)?.as_slice() {
        [] => result.note(&format!("These packages were {done}: {}", names.join(", "))),
        left => {
            result.result = Some(false);
            result.note(&format!("These packages were not {done}: {}", targets::names(left).join(", ")));
        }
    }
    Ok(result)
}

/// The unwanted packages that are here, with the version that is, if only some versions are unwanted.
fn present(cx: &Cx, unwanted: &[Target], purge: bool, ignore_epoch: Option<bool>) -> Result<Vec<Target>> {
    let list =
        |removed: bool| cx.call("pkg.list_pkgs", args![; "versions_as_list" => true, "removed" => removed]);
    let (installed, leftovers) = (list(false)?, if purge { list(true)? } else { Value::Null });
    let broken = match manager::find(cx) {
        Ok(manager) if manager.purges() => Inventory::current(cx)?.broken,
        _ => Map::new(),
    };
    let mut present = Vec::new();
    for Target { name, detail } in unwanted {
        let versions = installed.get(name).or(broken.get(name)).map(system::texts).unwrap_or_default();
        let found = match detail {
            _ if leftovers.get(name).is_some() => Some(None),
            None => versions.first().map(|_| None),
            Some(wanted) => Requirement::parse(wanted)?
                .choose(cx, &versions, ignore_epoch)?
                .map(|found| Some(if versions.len() > 1 { wanted } else { found }.clone())),
        };
        present.extend(found.map(|detail| Target { name: name.clone(), detail }));
    }
    Ok(present)
}
