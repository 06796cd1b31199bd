//! dnf, or yum where there is none, and rpm.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;

use super::manager::{self, Contents, Manager, RECORD_END, Status, Step, Versions};
use super::options::Options;
use super::version;
use crate::function::prelude::*;
use crate::tools::command::Command;
use crate::tools::system::{has_tool, scoped_tool, tool};

const NAME_AND_VERSION: &str = "--queryformat=%{NAME}.%{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}\n";
const ARCHES: &[&str] =
    &["noarch", "x86_64", "i386", "i586", "i686", "aarch64", "armv7hl", "ppc64le", "s390x", "riscv64"];

/// The exit status of `check-update` if it found some.
const HAS_UPGRADES: i32 = 100;

/// Where repositories are defined. Only dnf 5 knows more than the first.
pub const FOLDERS: [&str; 3] = ["/etc/yum.repos.d", "/etc/distro.repos.d", "/usr/share/dnf5/repos.d"];
/// Where dnf 5 finds settings that take the place of a repository's own.
pub const OVERRIDE_FOLDERS: [&str; 2] = ["/usr/share/dnf5/repos.override.d", "/etc/dnf/repos.override.d"];

pub struct Dnf;

impl Manager for Dnf {
    fn database(&self) -> &'static [&'static str] {
        // Not the whole folder, as reading touches `-shm`. While another program reads, commits stay in `-wal`.
        &[
            "/var/lib/rpm/Packages",
            "/var/lib/rpm/rpmdb.sqlite",
            "/var/lib/rpm/rpmdb.sqlite-wal",
            "/usr/lib/sysimage/rpm/rpmdb.sqlite",
            "/usr/lib/sysimage/rpm/rpmdb.sqlite-wal",
        ]
    }

    fn sources(&self) -> &'static [&'static str] {
        &[FOLDERS[0], FOLDERS[1], FOLDERS[2], OVERRIDE_FOLDERS[0], OVERRIDE_FOLDERS[1]]
    }

    fn extension(&self) -> &'static str {
        "rpm"
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::rpm(left, right)
    }

    fn normalize<'a>(&self, name: &'a str, osarch: &str) -> &'a str {
        // Imported keys are listed as packages without an architecture.
        let implied = name.rsplit_once('.').filter(|(_, arch)| [osarch, "noarch", "(none)"].contains(arch));
        implied.map_or(name, |(plain, _)| plain)
    }

    fn pin(&self, name: &str, version: &str) -> String {
        match name.rsplit_once('.').filter(|(_, arch)| ARCHES.contains(arch)) {
            Some((name, arch)) => format!("{name}-{version}.{arch}"),
            None => format!("{name}-{version}"),
        }
    }

    fn list(&self, cx: &Cx) -> Result<Vec<(Status, String, String)>> {
        let output = tool("rpm").args(["-qa", "--nodigest", "--nosignature", NAME_AND_VERSION]).read(cx)?;
        let packages = output.lines().filter_map(name_and_version);
        Ok(packages.map(|(name, version)| (Status::Installed, name, version)).collect())
    }

    fn inspect(&self, cx: &Cx, path: &str) -> Result<(String, String)> {
        let output = tool("rpm").args(["-qp", "--nosignature", NAME_AND_VERSION, path]).read(cx)?;
        name_and_version(output.trim()).with_context(|| format!("{path} names no package"))
    }

    fn describe(&self, cx: &Cx, names: &[String]) -> Result<Map> {
        let format = format!(
            "--queryformat=name:%{{NAME}}\nepoch:%{{EPOCH}}\nversion:%{{VERSION}}\nrelease:%{{RELEASE}}\n\
             arch:%{{ARCH}}\nvendor:%{{VENDOR}}\ngroup:%{{GROUP}}\nsource:%{{SOURCERPM}}\n\
             license:%{{LICENSE}}\npackager:%{{PACKAGER}}\nurl:%{{URL}}\nsummary:%{{SUMMARY}}\n\
             description:%{{DESCRIPTION}}{RECORD_END}"
        );
        Ok(manager::descriptions(&tool("rpm").args(["-q", &format]).args(names).read(cx)?))
    }

    fn owner(&self, cx: &Cx, path: &str) -> Result<String> {
        let found = tool("rpm").args(["-qf", "--queryformat=%{NAME}\n", path]).run(cx)?;
        Ok(found.stdout.lines().next().filter(|_| found.succeeded()).unwrap_or_default().to_owned())
    }

    fn files(&self, cx: &Cx, names: &[String]) -> Result<Contents> {
        // A line that begins with a space is a file of the package above it.
        let format = "--queryformat=%{NAME}\n[ %{FILENAMES}\n]";
        let mut query = tool("rpm").args([if names.is_empty() { "-qa" } else { "-q" }, format]).args(names);
        query.is_unbounded = true;
        let (mut found, mut package) = (Contents::default(), "");
        let output = query.run(cx)?;
        found.errors.extend(output.stderr.lines().map(String::from));
        for line in output.stdout.lines() {
            match line.split_once(' ') {
                Some(("", path)) => {
                    found.packages.entry(package.to_owned()).or_default().push(path.to_owned())
                }
                Some(_) => found.errors.push(line.to_owned()),
                None => {
                    package = line;
                    found.packages.entry(package.to_owned()).or_default();
                }
            }
        }
        Ok(found)
    }

    fn unneeded(&self, cx: &Cx) -> Result<Vec<String>> {
        let asked = ["--quiet", "repoquery", "--unneeded", "--queryformat=%{name}\n"];
        Ok(tool(program(cx)).args(asked).read(cx)?.split_whitespace().map(String::from).collect())
    }

    fn dependents(&self, cx: &Cx, names: &[String]) -> Result<Vec<String>> {
        let said = tool("rpm").args(["--erase", "--test", "--"]).args(names).run(cx)?.stderr;
        let needy = said.lines().filter_map(|line| Some(line.split_once(" is needed by (installed) ")?.1));
        Ok(needy.map(String::from).collect())
    }

    fn refresh(&self, cx: &Cx, options: &Options) -> Result<Value> {
        query(cx, options).args(["clean", "expire-cache"]).read(cx)?;
        let check = query(cx, options).arg("check-update").run(cx)?;
        Ok(match check.retcode {
            HAS_UPGRADES => true.into(),
            0 => Value::Null,
            // One broken repository need not stop an install from another.
            _ => false.into(),
        })
    }

    fn candidates(&self, cx: &Cx, names: &[String], options: &Options) -> Result<BTreeMap<String, String>> {
        // With `--available`, dnf 4 would leave out the version that is installed.
        Ok(newest(listed(cx, query(cx, options).arg("list").args(names))?).collect())
    }

    fn available(&self, cx: &Cx, names: &[String], options: &Options) -> Result<Versions> {
        listed(cx, query(cx, options).args(["list", "--showduplicates"]).args(names))
    }

    fn upgrades(&self, cx: &Cx, _: bool, options: &Options) -> Result<Map> {
        // `list --upgrades` would ignore holds.
        Ok(newest(listed(cx, query(cx, options).arg("check-update"))?).collect())
    }

    fn install(&self, cx: &Cx, step: Step, packages: &[String], options: &Options) -> Result<()> {
        let is_yum = program(cx) == "yum";
        let verb = match step {
            Step::Reinstall => "reinstall",
            // dnf's `install` goes either way, and puts an older kernel beside a newer one.
            Step::Downgrade if is_yum => "downgrade",
            _ => "install",
        };
        // Without `--best`, dnf may leave an installed package as it is rather than upgrade it.
        let command = transaction(cx, options).arg(verb).args((!is_yum).then_some("--best"));
        match patiently(cx, &command.clone().args(packages)) {
            Err(error) if !is_yum && is_rivalry(&error.message) => {
                patiently(cx, &command.arg("--allowerasing").args(packages))
            }
            outcome => outcome,
        }
    }

    fn remove(&self, cx: &Cx, packages: &[String], _: bool, options: &Options) -> Result<()> {
        patiently(cx, &transaction(cx, options).arg("remove").args(packages))
    }

    fn remove_unneeded(&self, cx: &Cx, _: bool, options: &Options) -> Result<()> {
        patiently(cx, &transaction(cx, options).arg("autoremove"))
    }

    fn upgrade(&self, cx: &Cx, names: &[String], _: bool, options: &Options) -> Result<()> {
        patiently(cx, &transaction(cx, options).arg("upgrade").args(names))
    }

    fn purges(&self) -> bool {
        false
    }

    fn lifts_holds(&self) -> bool {
        false
    }

    fn unheld(&self) -> &'static str {
        ""
    }

    fn holds(&self, cx: &Cx) -> Result<Vec<String>> {
        // Without the versionlock plugin this fails, and nothing is held.
        let locks = tool(program(cx)).args(["--quiet", "versionlock", "list"]).run(cx)?.stdout;
        Ok(locks.lines().filter_map(held_name).map(str::to_owned).collect())
    }

    fn set_hold(&self, cx: &Cx, name: &str, held: bool) -> Result<()> {
        let change = tool(program(cx)).args(["versionlock", if held { "add" } else { "delete" }, name]);
        change.read(cx).map(drop).context("holds need the versionlock plugin")
    }
}

pub fn program(cx: &Cx) -> &'static str {
    if !has_tool(cx, "dnf") && has_tool(cx, "yum") { "yum" } else { "dnf" }
}

pub fn is_dnf5() -> bool {
    Path::new("/usr/bin/dnf").canonicalize().is_ok_and(|program| program.ends_with("dnf5"))
}

/// Whether a package is in the way because it conflicts with a wanted one, as `curl-minimal` does with `curl`,
/// and not because it needs another version of something.
fn is_rivalry(complaint: &str) -> bool {
    complaint.contains(" conflicts with ") && !complaint.contains("cannot install both")
}

/// dnf 4 waits for another dnf but not for rpm, and dnf 5 before 5.4 waits for neither.
fn patiently(cx: &Cx, command: &Command) -> Result<()> {
    let signs = ["Failed to obtain rpm transaction lock", ".rpm.lock (Resource temporarily unavailable)"];
    manager::patiently(cx, command, &signs).map(drop)
}

fn query(cx: &Cx, options: &Options) -> Command {
    with_flags(tool(program(cx)).arg("--quiet"), options)
}

fn transaction(cx: &Cx, options: &Options) -> Command {
    with_flags(scoped_tool(cx, program(cx)), options)
        .args(options.skip_verify.filter(|&it| it).map(|_| "--nogpgcheck"))
}

fn with_flags(command: Command, options: &Options) -> Command {
    let each = |flag: &str, values: &Option<Vec<String>>| -> Vec<String> {
        values.iter().flatten().map(|value| format!("--{flag}={value}")).collect()
    };
    let repositories = match &options.fromrepo {
        Some(only) => vec!["--disablerepo=*".to_owned(), format!("--enablerepo={only}")],
        None => [each("disablerepo", &options.disablerepo), each("enablerepo", &options.enablerepo)].concat(),
    };
    let excludes = options.disableexcludes.as_deref().map(|which| match which {
        _ if !is_dnf5() => format!("--disableexcludes={which}"),
        "all" => "--setopt=disable_excludes=*".to_owned(),
        _ => format!("--setopt=disable_excludes={which}"),
    });
    manager::with_env(command, options)
        .arg("-y")
        .args(repositories)
        .args(excludes)
        .args(each("setopt", &options.setopt))
}

fn name_and_version(line: &str) -> Option<(String, String)> {
    let (name, version) = line.split_once(' ')?;
    Some((name.to_owned(), version.strip_prefix("0:").unwrap_or(version).to_owned()))
}

/// Reads `dnf list` or `check-update`: under headings, a name with its architecture, a version and a repository
/// each, which may wrap onto more lines.
fn listed(cx: &Cx, command: Command) -> Result<Versions> {
    let output = command.run(cx)?;
    let is_answer = output.succeeded() || output.retcode == HAS_UPGRADES;
    if !is_answer && !output.stderr.to_lowercase().contains("no matching packages") {
        bail!("{} cannot list packages: {}", program(cx), output.stderr.trim());
    }
    let is_row = |line: &&str| line.split(' ').next().is_some_and(|it| it.is_empty() || it.contains('.'));
    let lines = output.stdout.lines().take_while(|line| !line.starts_with("Obsoleting "));
    let words: Vec<_> = lines.filter(is_row).flat_map(str::split_whitespace).collect();
    let mut found = Versions::new();
    for [name, version, _] in words.as_chunks().0 {
        let version = version.strip_prefix("0:").unwrap_or(version);
        found.entry(manager::plain_name(cx, name)?).or_default().push(version.to_owned());
    }
    for versions in found.values_mut() {
        versions.sort_by(|left, right| version::rpm(right, left));
        versions.dedup();
    }
    Ok(found)
}

fn newest(offered: Versions) -> impl Iterator<Item = (String, String)> {
    offered.into_iter().map(|(name, mut versions)| (name, versions.swap_remove(0)))
}

/// From dnf 5's `Package name: vim`, dnf 4's `vim-2:9.0-1.el9.*` or yum's `2:vim-9.0-1.el7.*`.
fn held_name(line: &str) -> Option<&str> {
    line.strip_prefix("Package name: ").or_else(|| {
        let name = line.strip_suffix(".*").filter(|lock| !lock.starts_with('!'))?.rsplitn(3, '-').nth(2)?;
        Some(version::without_epoch(name))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn locks_are_read_in_each_spelling() {
        for line in ["Package name: vim-common", "vim-common-2:9.0-1.el9.*", "2:vim-common-9.0-1.el7.*"] {
            assert_eq!(super::held_name(line), Some("vim-common"));
        }
        assert_eq!(super::held_name("evr = 2:9.0-1.fc41"), None);
    }
}
