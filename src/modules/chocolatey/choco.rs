//! Runs `choco`, and reads what it prints for programs.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::function::prelude::*;
use crate::tools::command::{self, Command};

/// Each package with its versions.
pub type Packages = BTreeMap<String, Vec<String>>;

/// With the feature `useEnhancedExitCodes`: nothing was found, was to be done, or is up to date.
const NOTHING: i32 = 2;
/// An installer's word that all went well and a restart has begun or is due, or that the product is gone.
const SUCCESSES: [i32; 4] = [1641, 3010, 1605, 1614];

/// A service's `PATH` lacks a Chocolatey that was installed after it started.
pub fn command(cx: &Cx, verb: &str) -> Command {
    let environment = cx.runtime.environment();
    let folder = |name| command::variable(&environment, name).map(PathBuf::from);
    let homes =
        folder("ChocolateyInstall").into_iter().chain(folder("ProgramData").map(|it| it.join("chocolatey")));
    let installed = || homes.map(|home| home.join(r"bin\choco.exe")).find(|path| path.is_file());
    let program = command::which(cx, "choco").or_else(installed).unwrap_or_else(|| "choco".into());
    Command::new(program).arg(verb)
}

/// `--name=value`, which no value can turn into another option.
pub fn option(name: &str, value: Option<&str>) -> Option<String> {
    value.filter(|value| !value.is_empty()).map(|value| format!("--{name}={value}"))
}

/// Checks that choco takes a name for one package, and not for an option, a list, a file or every package.
pub fn id(name: &str) -> Result<&str> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || it == '_');
    let lower = name.to_lowercase();
    let is_file = [".config", ".nupkg", ".nuspec"].iter().any(|ending| lower.ends_with(ending));
    if !name.split(['.', '-']).all(is_word) || lower == "all" || is_file {
        return Err(Error::usage(format!("{name:?} is not the name of a Chocolatey package")));
    }
    Ok(name)
}

fn run(cx: &Cx, command: &Command) -> Result<String> {
    let output = command.run(cx)?;
    if !(output.succeeded() || output.retcode == NOTHING || SUCCESSES.contains(&output.retcode)) {
        let said = [output.stdout.trim(), output.stderr.trim()].join("\n");
        bail!("Running chocolatey failed with status {}: {}", output.retcode, said.trim());
    }
    Ok(output.stdout)
}

/// Runs a command that changes packages, and returns what it printed.
pub fn change(cx: &Cx, command: Command) -> Result<String> {
    run(cx, &command.args(["--yes", "--no-progress"]))
}

/// The rows that a query prints: a name, a version and perhaps more.
pub fn query(cx: &Cx, mut command: Command) -> Result<Vec<Vec<String>>> {
    command.is_unbounded = true;
    Ok(rows(&run(cx, &command.arg("--limit-output"))?))
}

/// Warnings go to the same stream, and so does a heading with the feature `alwaysIncludeHeaders`.
fn rows(output: &str) -> Vec<Vec<String>> {
    let is_row = |row: &Vec<String>| {
        matches!(&row[..], [name, version, ..]
            if !name.contains(' ') && version.starts_with(|first: char| first.is_ascii_digit()))
    };
    output.lines().map(|line| line.trim().split('|').map(str::to_owned).collect()).filter(is_row).collect()
}

/// The versions are newest first.
pub fn packages(cx: &Cx, command: Command) -> Result<Packages> {
    let mut packages = Packages::new();
    for row in query(cx, command)? {
        packages.entry(row[0].clone()).or_default().push(row[1].clone());
    }
    packages.values_mut().for_each(|versions| versions.sort_by(|a, b| compare(b, a)));
    Ok(packages)
}

/// Before version 2, `list` needs `--local-only`. Since then it passes over that option when its output is limited.
pub fn list(cx: &Cx) -> Command {
    command(cx, "list").arg("--local-only")
}

/// By NuGet's rules: missing numbers are 0, a prerelease comes before its release, and a build does not count.
pub fn compare(left: &str, right: &str) -> Ordering {
    fn pieces(text: &str) -> Vec<Result<u64, String>> {
        text.split('.').map(|piece| piece.parse().map_err(|_| piece.to_lowercase())).collect()
    }
    let key = |version: &str| {
        let version = version.split('+').next().unwrap_or_default();
        let (release, label) = version.split_once('-').unwrap_or((version, ""));
        let mut numbers = pieces(release);
        while numbers.pop_if(|last| *last == Ok(0)).is_some() {}
        (numbers, label.is_empty(), pieces(label))
    };
    key(left).cmp(&key(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_in_nuget() {
        let versions = [
            "0.9",
            "1.0.0-2",
            "1.0-alpha",
            "1.0-alpha.2",
            "1.0-alpha.10",
            "1.0-Beta",
            "1.0",
            "1.0.0.1",
            "1.10",
        ];
        assert!(versions.is_sorted_by(|a, b| compare(a, b).is_lt()));
        assert!(compare("1.02", "1.2.0.0+build").is_eq());
    }

    #[test]
    fn headings_and_warnings_are_no_rows() {
        let output = "Id|Version\r\nA newer one is out | 2.0\r\nGit|2.4.1\r\n7zip|1.0|2.0|false\r\n\r\n";
        assert_eq!(rows(output), [vec!["Git", "2.4.1"], vec!["7zip", "1.0", "2.0", "false"]]);
    }

    #[test]
    fn a_name_means_one_package() {
        assert!(["7zip.install", "dotnet-8.0-sdk"].iter().all(|name| id(name).is_ok()));
        assert!(
            ["", "ALL", "a;b", "a b", "--force", "packages.config", r"C:\a"]
                .iter()
                .all(|name| id(name).is_err())
        );
    }
}
