//! `kernelpkg`: whether the running kernel is the newest that is installed.

use crate::function::prelude::*;
use crate::tools::system;

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.only_on(Systems::Linux, |module| {
        module.function("active", |cx, NoArgs| active(cx), "Returns the version of the running kernel.");
        module.function("list_installed", |cx, NoArgs| installed(cx), "Lists the kernels, oldest first.");
        module.function(
            "latest_installed",
            |cx, NoArgs| Ok(installed(cx)?.pop()),
            "Returns the version of the newest kernel, or null.",
        );
        module.function(
            "needs_reboot",
            needs_reboot,
            "Whether a kernel is installed that is newer than the running one.",
        );
    });
}

fn active(cx: &Cx) -> Result<String> {
    Ok(cx.call("pkg.normalize_name", args![cx.grain("kernelrelease")?])?.to_string())
}

/// The numbers in a version, which order kernels.
fn numbers(version: &str) -> Vec<u64> {
    version.split(|letter: char| !letter.is_ascii_digit()).flat_map(str::parse).collect()
}

fn installed(cx: &Cx) -> Result<Vec<String>> {
    let packages = Map::from_value(cx.call("pkg.list_pkgs", args![; "versions_as_list" => true])?)?;
    let mut versions = if system::family(cx)? == "Debian" {
        // Each version is a package of its own, such as `linux-image-6.1.0-13-cloud-amd64`.
        let active = active(cx)?;
        let names = packages.keys().filter_map(|name| name.as_str()?.strip_prefix("linux-image-"));
        names
            .filter(|name| flavour(name).is_some_and(|it| Some(it) == flavour(&active)))
            .map(String::from)
            .collect()
    } else {
        packages.get("kernel").map(system::texts).unwrap_or_default()
    };
    versions.sort_by_key(|version| numbers(version));
    Ok(versions)
}

/// What follows the version in a release, such as `generic` or `cloud-amd64`.
fn flavour(release: &str) -> Option<&str> {
    let starts_a_word = |&(at, _): &(usize, &str)| release[at + 1..].starts_with(char::is_alphabetic);
    let (at, _) = release.match_indices('-').find(starts_a_word)?;
    release.starts_with(|first: char| first.is_ascii_digit()).then_some(&release[at + 1..])
}

fn needs_reboot(cx: &Cx, _: NoArgs) -> Result<bool> {
    let active = numbers(&active(cx)?);
    Ok(installed(cx)?.last().is_some_and(|newest| numbers(newest) > active))
}
