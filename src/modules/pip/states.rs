//! The `pip` states.

use super::install::UNSUPPORTED;
use super::requirement::{Requirement, normalize};
use super::stdout;
use super::target::Target;
use crate::function::prelude::*;
use crate::modules::forwarding::forwarding;

pub fn register(module: &mut Module) {
    module
        .state("installed", installed, "Installs packages, or a requirements file.")
        .previews(preview)
        .lenient()
        .unsupported(UNSUPPORTED);
    module.state("removed", removed, "Removes a package.").lenient();
    module.state("uptodate", uptodate, "Upgrades every package.").lenient();
}

forwarding! {
    struct Installed {
        /// A requirement, such as `requests>=2`.
        name: String,
        /// Requirements that take the place of `name`.
        pkgs: Option<Vec<Value>>,
        /// An older name for `bin_env`.
        pip_bin: Option<String>,
    } forwards {
        requirements, bin_env, log, proxy, timeout, editable, find_links, index_url, extra_index_url, no_index,
        target, download_cache, upgrade, force_reinstall, ignore_installed, exists_action, no_deps,
        install_options, global_options, user, cwd, pre_releases, cert, env_vars, trusted_host, no_cache_dir,
        cache_dir, no_binary, extra_args,
    }

    struct Removed {
        name: String,
    } forwards { requirements, bin_env, log, proxy, timeout, user, cwd }

    struct UpToDate {
        name: String,
    } forwards { bin_env, user, cwd }
}

fn call(cx: &Cx, function: &str, keywords: Map) -> Result<Map> {
    Map::from_value(cx.call(function, Args { positional: Vec::new(), keywords })?)
}

/// What is installed where a state's arguments point.
fn versions(cx: &Cx, options: &Map) -> Result<Map> {
    if let Some(target) = Target::of(options) {
        return target.versions(cx);
    }
    let place =
        options.iter().filter(|(key, _)| ["bin_env", "user", "cwd", "env_vars"].contains(&&*key.text()));
    call(cx, "pip.list", place.collect())
}

impl Installed {
    fn texts(&self) -> Vec<String> {
        // `- name: '>=1'` in YAML is a mapping.
        let spelt = |item: &Value| {
            item.as_map()
                .and_then(|it| it.iter().next())
                .map_or_else(|| item.to_string(), |(name, limit)| format!("{name} {limit}"))
        };
        let listed = self.pkgs.as_ref().filter(|pkgs| !pkgs.is_empty());
        listed.map_or_else(|| vec![self.name.clone()], |pkgs| pkgs.iter().map(spelt).collect())
    }
}

fn preview(_: &Cx, args: Installed) -> Result<()> {
    if ["requirements", "editable"].iter().any(|key| args.forwarded().flag(key)) {
        return Ok(());
    }
    args.texts().iter().try_for_each(|text| Requirement::parse(text).map(drop))
}

fn installed(cx: &Cx, args: Installed) -> Result<StateResult> {
    let mut options = args.forwarded();
    if !options.flag("bin_env") {
        options.insert("bin_env", args.pip_bin.clone());
    }
    if options.flag("requirements") || options.flag("editable") {
        return install_listed(cx, options);
    }
    let texts = args.texts();
    let wanted =
        texts.iter().map(|text| Ok((text, Requirement::parse(text)?))).collect::<Result<Vec<_>>>()?;

    let before = versions(cx, &options)?;
    let (upgrade, keeps_old) = (options.flag("upgrade"), keeps_old(&options));
    let always = !keeps_old && (options.flag("force_reinstall") || options.flag("ignore_installed"));
    let met =
        |it: &Requirement| !always && before.get(&it.name).is_some_and(|version| it.accepts(&version.text()));
    // Only pip knows what an extra needs.
    let pending: Vec<_> = wanted.iter().filter(|(_, it)| upgrade || it.has_extras || !met(it)).collect();
    if keeps_old && let Some((text, _)) = pending.iter().find(|(_, it)| before.contains(&it.name) && !met(it))
    {
        bail!("'{text}' would replace a package in the target, which pip does only with 'upgrade'");
    }
    options.insert("pkgs", pending.iter().map(|(text, _)| *text).collect::<Value>());
    let unchanged = StateResult::ok("All specified packages are already installed");
    if pending.is_empty()
        || (cx.test() && pending.iter().all(|(_, it)| met(it)) && !would_change(cx, options.clone(), &before))
    {
        return Ok(unchanged);
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{} would be installed", options.entry("pkgs"))));
    }
    install(cx, &options, &before)?;
    let (after, mut changes) = (versions(cx, &options)?, Map::new());
    for (text, Requirement { name, .. }) in &pending {
        if name.is_empty() {
            changes.insert(format!("{text}==???"), "Installed");
        } else if let Some(version) =
            after.get(name).filter(|version| always || before.get(name) != Some(version))
        {
            changes.insert(format!("{name}=={version}"), "Installed");
        }
    }
    // An extra of a package that was there shows only in the packages that it brought.
    if pending.iter().any(|(_, it)| it.has_extras && met(it)) {
        let brought = after.iter().filter(|(name, version)| before.lookup(name) != Some(version));
        changes.extend(brought.map(|(name, version)| (format!("{name}=={version}"), "Installed")));
    }
    Ok(if changes.is_empty() {
        unchanged
    } else {
        StateResult::ok("All packages were successfully installed").with_changes(changes)
    })
}

/// Without `upgrade`, pip replaces nothing in a target, whatever else it is told.
fn keeps_old(options: &Map) -> bool {
    options.flag("target") && !options.flag("upgrade")
}

/// The packages and versions on the line of pip's output that begins with these words.
fn reported(output: &str, words: &str) -> Map {
    let items = output.lines().filter_map(|line| line.strip_prefix(words)).flat_map(str::split_whitespace);
    items.filter_map(|it| it.rsplit_once('-')).map(|(name, version)| (normalize(name), version)).collect()
}

/// Returns what pip has installed, by its own account. `before` is needed only with a target.
fn install(cx: &Cx, options: &Map, before: &Map) -> Result<Map> {
    let ran = call(cx, "pip.install", options.clone())?;
    let mut installed = reported(stdout(&ran)?, "Successfully installed");
    if let Some(target) = Target::of(options) {
        let upgrade = options.flag("upgrade");
        target.drop_stale_records(before, &installed, upgrade)?;
        installed.retain(|name, _| upgrade || before.lookup(name).is_none());
    }
    Ok(installed)
}

/// Asks pip, which alone knows the indexes. One too old for a dry run counts as saying yes.
fn would_change(cx: &Cx, mut options: Map, before: &Map) -> bool {
    let keeps_old = keeps_old(&options);
    let extra = options.entry("extra_args");
    *extra = extra.as_items().iter().cloned().chain(["--dry-run".into()]).collect();
    let due = call(cx, "pip.install", options).and_then(|ran| Ok(reported(stdout(&ran)?, "Would install")));
    let Ok(due) = due else { return true };
    due.iter().any(|(name, version)| before.lookup(name).is_none_or(|old| old != version && !keeps_old))
}

fn install_listed(cx: &Cx, options: Map) -> Result<StateResult> {
    if cx.test() {
        return Ok(StateResult::pending("pip would be run on the requirements"));
    }
    let before = Target::of(&options).map(|target| target.versions(cx)).transpose()?.unwrap_or_default();
    let installed = !install(cx, &options, &before)?.is_empty();
    let mut changes = Map::new();
    changes.extend((installed && options.flag("requirements")).then_some(("requirements", true)));
    changes.extend(options.flag("editable").then_some(("editable", true)));
    let comment =
        if installed { "The requirements were installed" } else { "The requirements were installed already" };
    Ok(StateResult::ok(comment).with_changes(changes))
}

fn removed(cx: &Cx, args: Removed) -> Result<StateResult> {
    let (name, mut options) = (&args.name, args.forwarded());
    if !versions(cx, &options)?.contains(&normalize(name)) {
        return Ok(StateResult::ok(format!("{name} is not installed")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would be removed")));
    }
    options.insert("pkgs", name);
    stdout(&call(cx, "pip.uninstall", options)?)?;
    Ok(StateResult::ok(format!("{name} was removed")).with_changes(map! { name => "Removed" }))
}

fn uptodate(cx: &Cx, args: UpToDate) -> Result<StateResult> {
    let outdated = call(cx, "pip.list_upgrades", args.forwarded())?;
    let state = if outdated.is_empty() {
        StateResult::ok("All packages are up to date")
    } else if cx.test() {
        StateResult::pending(format!("{} would be upgraded", outdated.keys().collect::<Value>()))
    } else {
        match call(cx, "pip.upgrade", args.forwarded())? {
            // On success, Salt's changes are the function's whole return.
            upgraded if upgraded.flag("result") => {
                StateResult::ok("The packages were upgraded").with_changes(upgraded)
            }
            failure => StateResult::from_map(failure),
        }
    };
    Ok(StateResult { extra: map! { "name" => args.name }, ..state })
}
