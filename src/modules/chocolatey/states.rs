//! The `chocolatey` states.

use super::choco::{self, Packages, compare};
use super::{UNSUPPORTED, installed, offered, version_in};
use crate::function::prelude::*;
use crate::modules::forwarding::forwarding;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module
        .state("installed", present, "Makes sure that a package is installed, at a version if one is given.")
        .validates(validate)
        .unsupported(UNSUPPORTED);
    module
        .state(
            "upgraded",
            upgraded,
            "Makes sure that a package is at the newest version, or at least a given one.",
        )
        .validates(validate);
    module
        .state("uninstalled", uninstalled, "Makes sure that a package is not installed.")
        .validates(validate);
}

arguments! {
    struct Name {
        name: String,
    }
}

forwarding! {
    struct Wanted {
        name: String,
        version: Option<String>,
        /// A feed's name or URL, or a folder.
        source: Option<String>,
        /// Install it again on every run.
        force: bool = false,
        pre_versions: bool = false,
    } forwards { install_args, override_args, force_x86, package_args, execution_timeout }

    struct Unwanted {
        name: String,
        /// Only if this is the installed version.
        version: Option<String>,
    } forwards { uninstall_args, override_args }
}

fn validate(_: &Cx, Name { name }: Name) -> Result<()> {
    choco::id(&name).map(drop)
}

impl Wanted {
    fn fetch(
        &self,
        cx: &Cx,
        before: &Packages,
        function: &str,
        version: Option<&String>,
        force: bool,
    ) -> Result<StateResult> {
        let mut keywords = self.forwarded();
        keywords.extend(map! {
            "version" => version, "source" => self.source.as_ref(), "force" => force, "pre_versions" => self.pre_versions,
        });
        let is_met =
            |now: Option<&String>| now.is_some_and(|now| version.is_none_or(|it| compare(now, it).is_eq()));
        change(cx, before, (function, "installed"), &self.name, keywords, is_met)
    }

    fn leave(&self, version: &str) -> StateResult {
        StateResult::ok(format!("{} {version} is already installed", self.name))
    }
}

fn present(cx: &Cx, args: Wanted) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let before = installed(cx)?;
    let now = version_in(&before, &args.name);
    let version = args.version.as_ref().or(now);
    match now.zip(version) {
        Some((now, wanted)) if compare(now, wanted).is_eq() && !args.force => Ok(args.leave(now)),
        // Unforced, choco leaves any installed version in place.
        _ => args.fetch(cx, &before, "chocolatey.install", version, args.force || now.is_some()),
    }
}

fn upgraded(cx: &Cx, args: Wanted) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let before = installed(cx)?;
    let now = version_in(&before, &args.name);
    let version = match &args.version {
        None if now.is_some() => offered(cx, &args.name, args.source.as_deref(), args.pre_versions)?,
        given => given.clone(),
    };
    let is_due = |order: std::cmp::Ordering| order.is_lt() || (order.is_eq() && args.force);
    match now {
        Some(now) if !version.as_ref().is_some_and(|it| is_due(compare(now, it))) => Ok(args.leave(now)),
        _ => args.fetch(cx, &before, "chocolatey.upgrade", version.as_ref(), args.force),
    }
}

fn uninstalled(cx: &Cx, args: Unwanted) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let before = installed(cx)?;
    let is_unwanted = |now: &String| args.version.as_ref().is_none_or(|it| compare(now, it).is_eq());
    if !version_in(&before, &args.name).is_some_and(is_unwanted) {
        return Ok(StateResult::ok(format!("The package {} is not installed", args.name)));
    }
    change(cx, &before, ("chocolatey.uninstall", "removed"), &args.name, args.forwarded(), |now| {
        now.is_none()
    })
}

/// Calls the function, and reports what it did even if it failed halfway. Test mode has no changes, as in Salt.
fn change(
    cx: &Cx,
    before: &Packages,
    (function, done): (&str, &str),
    name: &str,
    keywords: Map,
    is_met: impl Fn(Option<&String>) -> bool,
) -> Result<StateResult> {
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would be {done}")));
    }
    let outcome = cx.call(function, Args { positional: vec![name.into()], keywords });
    let after = installed(cx)?;
    let result = match outcome {
        Ok(_) if is_met(version_in(&after, name)) => StateResult::ok(format!("{name} was {done}")),
        Ok(said) => StateResult::failed(format!("{name} was not {done} as asked: {said}")),
        Err(error) => StateResult::failed(error.to_string()),
    };
    Ok(result.with_changes(difference(before, &after)))
}

fn difference(old: &Packages, new: &Packages) -> Map {
    let versions =
        |list: &Packages, name: &String| list.get(name).cloned().map_or(Value::from(""), Value::from);
    let changed = new.keys().chain(old.keys()).filter(|name| old.get(*name) != new.get(*name));
    changed.map(|name| (name, map! { "old" => versions(old, name), "new" => versions(new, name) })).collect()
}
