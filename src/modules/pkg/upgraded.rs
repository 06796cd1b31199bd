//! The states `pkg.latest` and `pkg.uptodate`.

use super::options::HasOptions;
use super::{attempt, call_for_each, foreseen, inventory, targets};
use crate::function::prelude::*;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module
        .state("latest", latest, "Makes sure that packages are installed at the newest version on offer.")
        .previews(targets::preview)
        .lenient()
        .unsupported(&["sources", "resolve_capabilities"]);
    module
        .state("uptodate", uptodate, "Makes sure that no installed package has an upgrade waiting.")
        .lenient()
        .unsupported(&["downloadonly", "download_only", "minimal", "security"]);
}

with_options! {
    struct Latest {
        name: String,
        /// Refresh the index always, or never. By default it is refreshed once in a run.
        refresh: Option<Value>,
        /// Takes the place of `name`.
        pkgs: Option<Vec<Value>>,
        /// dnf: change held packages too, and hold them again.
        update_holds: bool = false,
    }

    struct UpToDate {
        name: String,
        refresh: bool = false,
        /// Look at these packages only.
        pkgs: Option<Vec<String>>,
        /// apt: also add and remove packages, as their dependencies ask.
        dist_upgrade: Option<bool>,
    }
}

fn latest(cx: &Cx, args: Latest) -> Result<StateResult> {
    if args.pkgs.as_ref().is_some_and(Vec::is_empty) {
        return Ok(StateResult::ok("No packages were listed"));
    }
    let wanted = targets::named(cx, Some(&args.name), None, args.pkgs.as_ref(), true)?;
    let names = targets::names(&wanted);
    let _packages = cx.lock(system::PACKAGES)?;
    inventory::refresh_if_due(cx, args.refresh.as_ref(), args.keywords(Map::new()))?;
    let newer = call_for_each(cx, "pkg.latest_version", &names, args.keywords(map! { "refresh" => false }))?;
    let current = call_for_each(cx, "pkg.version", &names, Map::new())?;
    if let Some(unknown) = names.iter().find(|name| !newer.flag(name) && !current.flag(name)) {
        bail!("{unknown} is not installed, and no repository has it");
    }
    let due: Vec<&str> = names.into_iter().filter(|name| newer.flag(name)).collect();
    if due.is_empty() {
        return Ok(StateResult::ok("All specified packages are up to date"));
    }
    if cx.test() {
        let mut changes = Map::new();
        for &name in &due {
            let new = foreseen(cx, name, newer.get_str(name).unwrap_or_default(), args.keywords(Map::new()))?;
            changes.insert(name, map! { "old" => current.get(name), "new" => new });
        }
        return Ok(StateResult::pending(format!("Would install or upgrade: {}", due.join(", ")))
            .with_changes(changes));
    }
    let keywords = args.keywords(map! { "pkgs" => due.clone(), "update_holds" => args.update_holds });
    let mut result = attempt(cx, || cx.call("pkg.install", Args { positional: Vec::new(), keywords }))?;
    let arrived = |name: &str| {
        let versions = result.changes.get(name).and_then(|change| change.get("new"));
        // Commas are between versions, and also within that of a cask.
        versions
            .zip(newer.get(name))
            .is_some_and(|(all, one)| format!(",{all},").contains(&format!(",{one},")))
    };
    let left: Vec<&str> = due.iter().copied().filter(|name| !arrived(name)).collect();
    conclude(&mut result, &left);
    Ok(result)
}

fn uptodate(cx: &Cx, args: UpToDate) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let mut keywords =
        args.keywords(args.dist_upgrade.map(|whole| ("dist_upgrade", whole)).into_iter().collect());
    keywords.insert("refresh", args.refresh);
    let call = |function, keywords: &Map| {
        cx.call(function, Args { positional: Vec::new(), keywords: keywords.clone() })
    };
    let mut due = Map::from_value(call("pkg.list_upgrades", &keywords)?)?;
    due.retain(|name, _| args.pkgs.as_ref().is_none_or(|pkgs| pkgs.contains(&name.to_string())));
    if due.is_empty() {
        return Ok(StateResult::ok(format!("{}: nothing is left to upgrade", args.name)));
    }
    if cx.test() {
        let current = cx.call("pkg.list_pkgs", args![])?;
        let old = |name: &Value| current.get(&name.text()).cloned().unwrap_or("".into());
        let changes = due.iter().map(|(name, version)| (name, map! { "old" => old(name), "new" => version }));
        return Ok(StateResult::pending("Packages would be upgraded").with_changes(changes.collect()));
    }
    let named: Vec<String> = due.keys().filter(|_| args.pkgs.is_some()).map(Value::to_string).collect();
    keywords.extend([("refresh", Value::from(false)), ("pkgs", named.clone().into())]);
    let mut result = attempt(cx, || call("pkg.upgrade", &keywords))?;
    let left: Vec<&str> =
        named.iter().map(String::as_str).filter(|name| !result.changes.contains(name)).collect();
    conclude(&mut result, &left);
    Ok(result)
}

fn conclude(result: &mut StateResult, left: &[&str]) {
    if !left.is_empty() {
        result.result = Some(false);
        result.note(&format!("Not brought up to date: {}", left.join(", ")));
    } else if !result.has_failed() {
        result.note(&format!("{} package(s) changed", result.changes.len()));
    }
}
