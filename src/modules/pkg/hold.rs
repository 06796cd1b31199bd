//! Holds, which keep a package at its version.

use super::inventory::Inventory;
use super::{manager, targets};
use crate::function::prelude::*;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module.function("hold", |cx, args| set(cx, args, true), "Keeps packages at their versions.").lenient();
    module.function("unhold", |cx, args| set(cx, args, false), "Lets packages be upgraded again.").lenient();
    module.function("list_holds", |cx, NoArgs| manager::find(cx)?.holds(cx), "Returns the held packages.");
    module.state("held", held, "Makes sure that packages are held.").lenient();
    module.state("unheld", unheld, "Makes sure that packages are not held.").lenient();
}

arguments! {
    struct Hold {
        name: Option<String>,
        pkgs: Option<Vec<Value>>,
        sources: Option<Vec<Value>>,
    }

    struct Held {
        name: String,
        pkgs: Option<Vec<Value>>,
        /// Lift every other hold.
        replace: bool = false,
    }

    struct Unheld {
        name: String,
        pkgs: Option<Vec<Value>>,
        /// Lift every hold.
        all: bool = false,
    }
}

/// Returns a state's report for each package.
fn set(cx: &Cx, args: Hold, wanted: bool) -> Result<Map> {
    let manager = manager::find(cx)?;
    let targets = targets::named(cx, args.name.as_deref(), None, args.pkgs.or(args.sources).as_ref(), true)?;
    if targets.is_empty() {
        return Err(Error::usage("give name, pkgs or sources"));
    }
    let _packages = cx.lock(system::PACKAGES)?;
    let (holds, inventory) = (manager.holds(cx)?, Inventory::current(cx)?);
    let (old, new) = if wanted { (manager.unheld(), "hold") } else { ("hold", manager.unheld()) };
    let state = if wanted { "held" } else { "free of holds" };
    let report = |name: &str, own_name: String| {
        if holds.contains(&own_name) == wanted {
            StateResult::ok(format!("Package {name} is already {state}."))
        } else if cx.test() {
            StateResult::pending(format!("Package {name} would be {state}."))
        } else if wanted && !inventory.installed.contains(name) {
            StateResult::failed(format!("Package {name} can't be held, as it is not installed."))
        } else if let Err(error) = super::undo::set_hold(cx, manager, name, wanted) {
            StateResult::failed(error.to_string())
        } else {
            // `pkg.held` has this comment among its changes, so the words are Salt's.
            StateResult::ok(format!(
                "Package {name} is {} being held.",
                if wanted { "now" } else { "no longer" }
            ))
            .with_changes(map! { "old" => old, "new" => new })
        }
    };
    let named_report = |name: &str| {
        let report = report(name, manager.own_name(cx, name)?);
        Ok((name.to_owned(), StateResult { extra: map! { "name" => name }, ..report }.into_map()))
    };
    targets::names(&targets).into_iter().map(named_report).collect()
}

/// Holds or frees packages for a state, and adds to its result and comment. Returns each change, by package.
pub fn apply(
    cx: &Cx,
    result: &mut StateResult,
    names: &[&str],
    wanted: bool,
) -> Result<Vec<(String, StateResult)>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let function = if wanted { "pkg.hold" } else { "pkg.unhold" };
    let mut changed = Vec::new();
    for (name, report) in Map::from_value(cx.call(function, args![; "pkgs" => names.to_vec()])?)? {
        let report = StateResult::from_map(Map::from_value(report)?);
        result.note(&report.comment);
        if !result.has_failed() && report.result != Some(true) {
            result.result = report.result;
        }
        if !report.changes.is_empty() {
            changed.push((name.to_string(), report));
        }
    }
    Ok(changed)
}

fn held(cx: &Cx, args: Held) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let targets = targets::listed(cx, &args.pkgs.unwrap_or_else(|| vec![args.name.into()]), true)?;
    let names = targets::names(&targets);
    let mut others =
        if args.replace { system::texts(&cx.call("pkg.list_holds", args![])?) } else { Vec::new() };
    for &name in names.iter().filter(|_| args.replace) {
        // A user's own `pkg` module may serve a system for which we have no back end.
        let own = manager::find(cx).map_or_else(|_| Ok(name.to_owned()), |it| it.own_name(cx, name))?;
        others.retain(|other| *other != own);
    }
    settle(cx, &names, &others.iter().map(String::as_str).collect::<Vec<_>>())
}

fn unheld(cx: &Cx, args: Unheld) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let entries = match args.pkgs {
        _ if args.all => cx.call("pkg.list_holds", args![])?.as_items().to_vec(),
        pkgs => pkgs.unwrap_or_else(|| vec![args.name.into()]),
    };
    settle(cx, &[], &targets::names(&targets::listed(cx, &entries, true)?))
}

fn settle(cx: &Cx, to_hold: &[&str], to_free: &[&str]) -> Result<StateResult> {
    let mut result = StateResult::ok("");
    let changed = [apply(cx, &mut result, to_hold, true)?, apply(cx, &mut result, to_free, false)?].concat();
    Ok(result.with_changes(changed.into_iter().map(|(name, report)| (name, report.into_map())).collect()))
}
