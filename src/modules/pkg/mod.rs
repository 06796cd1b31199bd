//! `pkg`: packages and their repositories, through apt, dnf or Homebrew.

#[macro_use]
mod options;

mod apt;
mod brew;
mod change;
mod chocolatey;
mod contents;
mod dnf;
mod hold;
mod installed;
mod inventory;
mod manager;
mod query;
mod removed;
pub mod repo;
mod targets;
pub mod undo;
mod upgraded;
mod version;

pub use manager::family;

use crate::function::prelude::*;

/// dpkg's, and rpm's in each of its forms.
const DATABASES: &[&str] = &[
    "/var/lib/dpkg/status",
    "/var/lib/rpm/Packages",
    "/var/lib/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
];

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["aptpkg", "yumpkg", "mac_brew_pkg"];
    // A package brings users of its own, and files that may be anywhere.
    let alters = &[Resource::PACKAGES, Resource::ACCOUNTS, Resource::AnyFile];
    module.state_facts =
        StateFacts { brings_code: |_| true, ..StateFacts::altering(alters).kept_in(DATABASES) };
    query::register(module);
    contents::register(module);
    change::register(module);
    hold::register(module);
    repo::register(module);
    brew::register(module);
    installed::register(module);
    removed::register(module);
    upgraded::register(module);
    module.state("mod_watch", mod_watch, "Runs the watcher again when a watched state has changed.");
}

arguments! {
    struct Watch {
        sfun: String,
        kwargs: Keywords,
    }
}

fn mod_watch(cx: &Cx, Watch { sfun, kwargs: Keywords(keywords) }: Watch) -> Result<StateResult> {
    if !matches!(&*sfun, "installed" | "latest" | "removed" | "purged") {
        bail!("pkg.{sfun} does not work with the watch requisite");
    }
    cx.call_state(&format!("pkg.{sfun}"), keywords)
}

/// Runs `change` with the package manager, and reports what it did even if it failed halfway.
fn attempt(cx: &Cx, change: impl FnOnce() -> Result<Value>) -> Result<StateResult> {
    let list = || cx.call("pkg.list_pkgs", args![]).and_then(Map::from_value);
    let before = list()?;
    Ok(match change() {
        Ok(Value::Map(changes)) => StateResult::ok("").with_changes(changes),
        Ok(Value::Str(comment)) => StateResult::ok(comment),
        Ok(_) => StateResult::ok(""),
        Err(error) => {
            StateResult::failed(error.to_string()).with_changes(inventory::difference(&before, &list()?))
        }
    })
}

/// Calls a function that answers for one name with a value, and for several with a mapping.
fn call_for_each(cx: &Cx, function: &str, names: &[&str], keywords: Map) -> Result<Map> {
    let positional = names.iter().map(|&name| name.into()).collect();
    Ok(match (cx.call(function, Args { positional, keywords })?, names) {
        (Value::Map(answers), _) => answers,
        (answer, [name]) => map! { *name => answer },
        _ => Map::new(),
    })
}

/// What test mode reports as `new` for one version of a package. As in Salt, only apt confirms it.
fn foreseen(cx: &Cx, name: &str, version: &str, keywords: Map) -> Result<Value> {
    let offered = cx.call(
        "pkg.list_repo_pkgs",
        Args { positional: vec![format!("{name}={version}").into()], keywords },
    )?;
    Ok(offered
        .get(name)
        .and_then(|versions| versions.as_items().first())
        .cloned()
        .unwrap_or("installed".into()))
}
