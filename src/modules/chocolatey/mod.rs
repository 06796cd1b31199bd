//! `chocolatey`: packages on Windows, with the options that only Chocolatey has.

pub mod choco;
mod states;

use choco::{Packages, option};

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system;

pub fn register(module: &mut Module) {
    let alters = &[Resource::PACKAGES, Resource::ACCOUNTS, Resource::AnyFile];
    // Its `source` is a feed, and no file.
    module.state_facts =
        StateFacts { brings_code: |_| true, sources: &[], ..StateFacts::altering(alters).polled() };
    module.only_on(Systems::Windows, |module| {
        module.function("chocolatey_version", own_version, "Returns the version of Chocolatey itself.");
        module.function(
            "list",
            list,
            "Returns the packages on offer, or those installed, with their versions.",
        );
        module.function(
            "version",
            version,
            "Returns the installed version of a package, and the one on offer.",
        );
        module
            .function("install", |cx, args| fetch(cx, "install", args), "Installs a package.")
            .unsupported(UNSUPPORTED);
        module.function("upgrade", |cx, args| fetch(cx, "upgrade", args), "Upgrades a package, or `all`.");
        module.function("uninstall", uninstall, "Removes a package.");
        states::register(module);
    });
}

/// Chocolatey 2 has dropped the first, and only its paid editions have the second.
const UNSUPPORTED: &[&str] = &["allow_multiple", "virus_check"];

arguments! {
    struct List {
        /// Text to search for.
        narrow: Option<String>,
        all_versions: bool = false,
        pre_versions: bool = false,
        source: Option<String>,
        local_only: bool = false,
        exact: bool = false,
    }

    struct Version {
        name: String,
        check_remote: bool = false,
        source: Option<String>,
        pre_versions: bool = false,
    }

    struct Install {
        name: String,
        version: Option<String>,
        /// A feed's name or URL, or a folder.
        source: Option<String>,
        /// Install it again.
        force: bool = false,
        pre_versions: bool = false,
        /// For the package's own installer.
        install_args: Option<String>,
        /// `install_args` take the place of the package's.
        override_args: bool = false,
        force_x86: bool = false,
        package_args: Option<String>,
        /// Seconds.
        execution_timeout: Option<u32>,
    }

    struct Uninstall {
        name: String,
        version: Option<String>,
        uninstall_args: Option<String>,
        override_args: bool = false,
        force: bool = false,
    }
}

fn switches<const N: usize>(all: [(&'static str, bool); N]) -> impl Iterator<Item = &'static str> {
    all.into_iter().filter(|(_, is_on)| *is_on).map(|(switch, _)| switch)
}

/// A package's newest version, whatever the case of its name.
fn version_in<'a>(packages: &'a Packages, name: &str) -> Option<&'a String> {
    packages.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1.first()
}

fn installed(cx: &Cx) -> Result<Packages> {
    choco::packages(cx, choco::list(cx))
}

fn offered(cx: &Cx, name: &str, source: Option<&str>, prereleases: bool) -> Result<Option<String>> {
    let search =
        choco::command(cx, "search").args([choco::id(name)?, "--exact"]).args(option("source", source));
    let found = choco::packages(cx, search.args(switches([("--prerelease", prereleases)])))?;
    Ok(version_in(&found, name).cloned())
}

fn own_version(cx: &Cx, _: NoArgs) -> Result<String> {
    Ok(choco::command(cx, "--version").read(cx)?.trim().lines().last().unwrap_or_default().to_owned())
}

fn list(cx: &Cx, args: List) -> Result<Map> {
    let command = if args.local_only { choco::list(cx) } else { choco::command(cx, "search") };
    let command = command
        .args(args.narrow.as_deref().map(operand).transpose()?)
        .args(option("source", args.source.as_deref()))
        .args(switches([
            ("--all-versions", args.all_versions && !args.local_only),
            ("--prerelease", args.pre_versions),
            ("--exact", args.exact),
        ]));
    Ok(choco::packages(cx, command)?.into_iter().collect())
}

fn version(cx: &Cx, Version { name, check_remote, source, pre_versions }: Version) -> Result<Map> {
    let available = if check_remote { offered(cx, &name, source.as_deref(), pre_versions)? } else { None };
    let found = [("installed", version_in(&installed(cx)?, &name).cloned()), ("available", available)];
    let found: Map = found.into_iter().filter_map(|(key, version)| Some((key, vec![version?]))).collect();
    Ok((!found.is_empty()).then(|| (name.to_lowercase(), found)).into_iter().collect())
}

fn fetch(cx: &Cx, verb: &str, args: Install) -> Result<String> {
    let name = if verb == "upgrade" && args.name == "all" { "all" } else { choco::id(&args.name)? };
    let options = [
        ("version", args.version),
        ("source", args.source),
        ("install-arguments", args.install_args),
        ("package-parameters", args.package_args),
        ("execution-timeout", args.execution_timeout.map(|seconds| seconds.to_string())),
    ];
    let command = choco::command(cx, verb)
        .arg(name)
        .args(options.iter().filter_map(|(name, value)| option(name, value.as_deref())))
        .args(switches([
            ("--force", args.force),
            ("--prerelease", args.pre_versions),
            ("--override-arguments", args.override_args),
            ("--forcex86", args.force_x86),
        ]));
    let _packages = cx.lock(system::PACKAGES)?;
    choco::change(cx, command)
}

fn uninstall(cx: &Cx, args: Uninstall) -> Result<String> {
    let command = choco::command(cx, "uninstall")
        .arg(choco::id(&args.name)?)
        .args(option("version", args.version.as_deref()))
        .args(option("uninstall-arguments", args.uninstall_args.as_deref()))
        .args(switches([("--override-arguments", args.override_args), ("--force", args.force)]));
    let _packages = cx.lock(system::PACKAGES)?;
    choco::change(cx, command)
}
