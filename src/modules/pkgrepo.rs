//! `pkgrepo`: the states for package repositories. Their execution functions are in `pkg`.

use super::pkg::repo;
use crate::function::prelude::*;
use crate::tools::system::{self, is_true};

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    let sources = &["/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/yum.repos.d"];
    module.state_facts = StateFacts {
        changes: &["file"],
        ..StateFacts::altering(&[Resource::PACKAGES, Resource::ACCOUNTS]).kept_in(sources)
    };
    module
        .state(
            "managed",
            managed,
            "Makes sure that a repository is configured. For apt, `name` is a line of sources.list, and the \
             keywords are file, clean_file, dist, comps, architectures, signedby, trusted, comments, \
             key_url, key_text, keyid, keyserver, aptkey, allow_insecure_key and refresh. For dnf, `name` is \
             the id, and each keyword is a setting of the repository. For Homebrew, `name` is a tap, and the \
             keyword is url.",
        )
        .validates(validate)
        .previews(preview)
        .unsupported(repo::UNSUPPORTED);
    module
        .state("absent", absent, "Makes sure that a repository is not configured.")
        .unsupported(repo::UNSUPPORTED);
}

arguments! {
    struct Managed {
        name: String,
        /// Ubuntu: a Launchpad archive, as `OWNER/NAME`.
        ppa: Option<String>,
        /// dnf: a Copr project, as `OWNER/NAME`.
        copr: Option<String>,
        /// dnf: the name that people see.
        humanname: Option<String>,
        enabled: Option<Value>,
        disabled: Option<Value>,
        kwargs: Keywords,
    }

    struct Absent {
        name: String,
        ppa: Option<String>,
        copr: Option<String>,
        /// apt: also remove this key from apt-key's ring.
        keyid: Option<String>,
        kwargs: Keywords,
    }
}

/// What the execution functions call the repository.
fn address(is_apt: bool, name: &str, ppa: Option<String>, copr: Option<String>) -> String {
    let (prefix, hosted) = if is_apt { ("ppa:", ppa) } else { ("copr:", copr) };
    hosted.map_or_else(|| name.to_owned(), |it| format!("{prefix}{}", it.trim_start_matches(prefix)))
}

fn call(cx: &Cx, function: &str, repo: &str, settings: &Map) -> Result<Value> {
    cx.call(function, Args { positional: vec![repo.into()], keywords: settings.clone() })
}

fn validate(_: &Cx, args: Managed) -> Result<()> {
    if args.enabled.is_some() && args.disabled.is_some() {
        bail!("give enabled or disabled, not both");
    }
    if args.kwargs.0.contains("repo") {
        bail!("the repository goes in 'name', not in 'repo'");
    }
    Ok(())
}

fn preview(cx: &Cx, args: Managed) -> Result<()> {
    if !super::pkg::family(cx).is_ok_and(|family| family == "Debian") {
        return Ok(());
    }
    repo::expect_apt_source(cx, &address(true, &args.name, args.ppa, args.copr))
}

fn managed(cx: &Cx, args: Managed) -> Result<StateResult> {
    let (repositories, is_apt) = (repo::find(cx)?, super::pkg::family(cx)? == "Debian");
    let (repo, mut settings) = (address(is_apt, &args.name, args.ppa, args.copr), args.kwargs.0);
    let enabled = args.enabled.as_ref().is_none_or(is_true) && !args.disabled.as_ref().is_some_and(is_true);
    settings.extend(map! { "name" => args.humanname.as_ref().unwrap_or(&args.name), "enabled" => enabled });

    let _packages = cx.lock(system::PACKAGES)?;
    let get = || call(cx, "pkg.get_repo", &repo, &settings).and_then(Map::from_value);
    let before = get()?;
    let wanted = repositories.wanted(cx, &repo, &settings, &before)?;
    let changes = |after: &Map, name: &str| {
        let pairs =
            wanted.keys().map(|key| (key, Value::from(before.lookup(key)), Value::from(after.lookup(key))));
        let changed = pairs.filter(|(_, old, new)| old != new);
        let changed = changed.map(|(key, old, new)| (key, map! { "old" => old, "new" => new }));
        if before.is_empty() {
            map! { "repo" => name }
        } else {
            changed.collect()
        }
    };
    let foreseen = changes(&wanted, &args.name);
    if foreseen.is_empty() {
        return Ok(StateResult::ok(format!("The repository '{}' is already configured", args.name)));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("The repository '{}' would be configured", args.name))
            .with_changes(foreseen));
    }
    // The source stays written if only the refresh fails, and the changes say so.
    let result = match call(cx, "pkg.mod_repo", &repo, &settings) {
        Ok(_) => StateResult::ok(format!("Configured the repository '{}'", args.name)),
        Err(error) => StateResult::failed(error.to_string()),
    };
    let after = get()?;
    Ok(if after.is_empty() { result } else { result.with_changes(changes(&after, &repo)) })
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let (repositories, is_apt) = (repo::find(cx)?, super::pkg::family(cx)? == "Debian");
    let (repo, settings) = (address(is_apt, &args.name, args.ppa, args.copr), args.kwargs.0);
    // Trees often name an apt source by a bare id, as they would for dnf. No such source can exist.
    if is_apt && !repo.starts_with("ppa:") && repo.split_whitespace().count() < 3 {
        return Ok(StateResult::ok(format!(
            "'{repo}' is no line of sources.list, so apt has no such source"
        )));
    }
    let _packages = cx.lock(system::PACKAGES)?;
    let current = Map::from_value(call(cx, "pkg.get_repo", &repo, &settings)?)?;
    let wanted = repositories.wanted(cx, &repo, &settings, &current)?;
    let for_others = wanted.get("architectures").is_some_and(|it| Some(it) != current.get("architectures"));
    if current.is_empty() || for_others {
        return Ok(StateResult::ok(format!("The repository '{repo}' is already absent")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("The repository '{repo}' would be removed")));
    }
    let comment = call(cx, "pkg.del_repo", &repo, &settings)?.to_string();
    let mut result = StateResult::ok(comment).with_changes(map! { "repo" => &repo });
    match args.keyid.map(|keyid| cx.call("pkg.del_repo_key", args![&repo; "keyid" => keyid])) {
        Some(Ok(keyid)) => drop(result.changes.insert("keyid", keyid)),
        Some(Err(error)) => {
            result.result = Some(false);
            result.note(&error.to_string());
        }
        None => {}
    }
    Ok(result)
}
