//! apt and dpkg.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::manager::{self, Contents, Manager, RECORD_END, Status, Step, Versions};
use super::options::Options;
use super::version;
use crate::function::prelude::*;
use crate::tools::command::Command;
use crate::tools::system::{scoped_tool, tool};

/// Without this, apt takes a name that it does not know, such as `node.js`, for a regular expression.
const NO_REGEX: &str = "--option=APT::Cmd::Pattern-Only=true";

const UNATTENDED: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

pub struct Apt;

impl Manager for Apt {
    fn database(&self) -> &'static [&'static str] {
        &["/var/lib/dpkg/status", "/var/lib/dpkg/updates"]
    }

    fn sources(&self) -> &'static [&'static str] {
        &["/etc/apt/sources.list", "/etc/apt/sources.list.d", "/var/lib/dpkg/arch"]
    }

    fn extension(&self) -> &'static str {
        "deb"
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::debian(left, right)
    }

    fn normalize<'a>(&self, name: &'a str, osarch: &str) -> &'a str {
        let implied = name.rsplit_once(':').filter(|(_, arch)| [osarch, "all", "any"].contains(arch));
        implied.map_or(name, |(plain, _)| plain)
    }

    fn pin(&self, name: &str, version: &str) -> String {
        format!("{name}={version}")
    }

    fn list(&self, cx: &Cx) -> Result<Vec<(Status, String, String)>> {
        let format = "--showformat=${Status} ${Package}:${Architecture} ${Version}\n";
        let package = |line: &str| {
            let [selection, _, state, name, version] = words(line)[..] else { return None };
            let status = match (selection, state) {
                ("purge", "installed") => Status::Doomed,
                (_, "installed" | "triggers-pending" | "triggers-awaited") => Status::Installed,
                (_, "half-installed" | "unpacked" | "half-configured") => Status::Broken,
                ("deinstall" | "purge", _) | (_, "config-files") => Status::Removed,
                _ => return None,
            };
            Some((status, name.to_owned(), version.to_owned()))
        };
        Ok(tool("dpkg-query").args([format, "--show"]).read(cx)?.lines().filter_map(package).collect())
    }

    fn inspect(&self, cx: &Cx, path: &str) -> Result<(String, String)> {
        let format = "--showformat=${Package}:${Architecture} ${Version}";
        let output = tool("dpkg-deb").args([format, "--show", path]).read(cx)?;
        let (name, version) = output.split_once(' ').with_context(|| format!("{path} names no package"))?;
        Ok((name.to_owned(), version.trim().to_owned()))
    }

    fn describe(&self, cx: &Cx, names: &[String]) -> Result<Map> {
        let format = format!(
            "--showformat=name:${{Package}}\narchitecture:${{Architecture}}\npackager:${{Maintainer}}\n\
             source:${{source:Package}}\nversion:${{Version}}\ngroup:${{Section}}\nvendor:${{Origin}}\n\
             url:${{Homepage}}\ndescription:${{Description}}\n{RECORD_END}"
        );
        Ok(manager::descriptions(&tool("dpkg-query").args([&format, "--show"]).args(names).read(cx)?))
    }

    fn owner(&self, cx: &Cx, path: &str) -> Result<String> {
        let found = tool("dpkg-query").args(["--search", path]).run(cx)?.stdout;
        let owners = found.lines().find(|line| !line.starts_with("diversion by "));
        Ok(owners.and_then(|line| line.split(':').next()).unwrap_or_default().to_owned())
    }

    fn files(&self, cx: &Cx, names: &[String]) -> Result<Contents> {
        // A line that begins with a space is a file of the package above it.
        let format = "--showformat=${db:Status-Status} ${binary:Package}\n${db-fsys:Files}";
        let mut query = tool("dpkg-query").args([format, "--show"]).args(names);
        query.is_unbounded = true;
        let output = query.run(cx)?;
        let mut found =
            Contents { errors: output.stderr.lines().map(String::from).collect(), ..Contents::default() };
        let mut files = None;
        for line in output.stdout.lines() {
            match line.split_once(' ') {
                Some(("", path)) => {
                    files.iter_mut().for_each(|files: &mut &mut Vec<_>| files.push(path.to_owned()))
                }
                Some(("installed", name)) => files = Some(found.packages.entry(name.to_owned()).or_default()),
                _ => files = None,
            }
        }
        Ok(found)
    }

    fn unneeded(&self, cx: &Cx) -> Result<Vec<String>> {
        let plan = tool("apt-get").args(["--just-print", "autoremove"]).read(cx)?;
        let removed = plan.lines().filter_map(|line| line.strip_prefix("Remv ")?.split(' ').next());
        Ok(removed.map(String::from).collect())
    }

    fn dependents(&self, cx: &Cx, names: &[String]) -> Result<Vec<String>> {
        let remove =
            tool("apt-get").args(["--just-print", NO_REGEX, "--allow-change-held-packages", "-y", "remove"]);
        let plan = remove.args(names).read(cx)?;
        let removed = plan.lines().filter_map(|line| line.strip_prefix("Remv ")?.split(' ').next());
        Ok(removed.map(String::from).filter(|name| !names.contains(name)).collect())
    }

    fn refresh(&self, cx: &Cx, options: &Options) -> Result<Value> {
        let age =
            std::fs::metadata("/var/lib/apt/lists").ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.zip(options.cache_valid_time).is_some_and(|(age, valid)| age.as_secs() < valid) {
            return Ok(Map::new().into());
        }
        let source = |line: &str| {
            let (verb, source) = line.split_once(' ')?;
            let fetched = match verb.split_once(':')?.0 {
                "Get" => Some(true),
                "Hit" => None,
                "Ign" | "Err" => Some(false),
                _ => return None,
            };
            let sized = source.rsplit_once(" [").filter(|(_, size)| size.ends_with("B]"));
            Some((sized.map_or(source, |(source, _)| source).to_owned(), fetched))
        };
        let update = manager::with_env(tool("apt-get"), options).args(["-q", "update"]);
        Ok(patiently(cx, &update)?.lines().filter_map(source).collect::<Map>().into())
    }

    fn candidates(&self, cx: &Cx, names: &[String], options: &Options) -> Result<BTreeMap<String, String>> {
        let policy =
            tool("apt-cache").args(["-q", NO_REGEX, "policy"]).args(release(options)).args(names).read(cx)?;
        let (mut candidates, mut package) = (BTreeMap::new(), "");
        for line in policy.lines() {
            match words(line)[..] {
                [heading] if !line.starts_with(' ') => package = heading.trim_end_matches(':'),
                ["Candidate:", version] if version != "(none)" => {
                    candidates.insert(package.to_owned(), version.to_owned());
                }
                _ => {}
            }
        }
        Ok(candidates)
    }

    fn available(&self, cx: &Cx, names: &[String], _: &Options) -> Result<Versions> {
        let asked =
            if names.is_empty() { vec!["dump".to_owned()] } else { [&["show".into()], names].concat() };
        let (mut versions, mut package) = (Versions::new(), "");
        // `NO_REGEX` turns off every wildcard but `*`.
        let is_plain = !names.iter().any(|name| name.contains(['?', '[']));
        // It fails if it knows none of the names, which is an answer too.
        let records = tool("apt-cache").args(is_plain.then_some(NO_REGEX)).args(asked).run(cx)?.stdout;
        for line in records.lines() {
            match words(line)[..] {
                ["Package:", name] => package = name,
                ["Version:", version] => {
                    versions.entry(package.to_owned()).or_default().push(version.to_owned())
                }
                _ => {}
            }
        }
        Ok(versions)
    }

    fn upgrades(&self, cx: &Cx, whole: bool, options: &Options) -> Result<Map> {
        let plan =
            tool("apt-get").args(["--just-print", upgrade_verb(whole)]).args(release(options)).read(cx)?;
        let upgrade = |line| match words(line)[..] {
            ["Conf", name, version, ..] => Some((name, version.trim_start_matches('('))),
            _ => None,
        };
        Ok(plan.lines().filter_map(upgrade).collect())
    }

    fn install(&self, cx: &Cx, step: Step, packages: &[String], options: &Options) -> Result<()> {
        let flag = match step {
            Step::Install => None,
            Step::Downgrade => Some("--allow-downgrades"),
            Step::Reinstall => Some("--reinstall"),
        };
        patiently(cx, &apt_get(cx, options).args(flag).arg("install").args(packages)).map(drop)
    }

    fn remove(&self, cx: &Cx, packages: &[String], purge: bool, options: &Options) -> Result<()> {
        patiently(cx, &apt_get(cx, options).arg(if purge { "purge" } else { "remove" }).args(packages))
            .map(drop)
    }

    fn remove_unneeded(&self, cx: &Cx, purge: bool, options: &Options) -> Result<()> {
        patiently(cx, &apt_get(cx, options).args(purge.then_some("--purge")).arg("autoremove")).map(drop)
    }

    fn upgrade(&self, cx: &Cx, names: &[String], whole: bool, options: &Options) -> Result<()> {
        let verb: &[&str] =
            if names.is_empty() { &[upgrade_verb(whole)] } else { &["--only-upgrade", "install"] };
        patiently(cx, &apt_get(cx, options).args(verb).args(names)).map(drop)
    }

    fn purges(&self) -> bool {
        true
    }

    fn lifts_holds(&self) -> bool {
        true
    }

    fn unheld(&self) -> &'static str {
        "install"
    }

    fn holds(&self, cx: &Cx) -> Result<Vec<String>> {
        let selections = tool("dpkg").arg("--get-selections").read(cx)?;
        let held = selections.lines().filter_map(|line| line.strip_suffix("\thold"));
        held.map(|name| manager::plain_name(cx, name.trim())).collect()
    }

    fn set_hold(&self, cx: &Cx, name: &str, held: bool) -> Result<()> {
        let selection = format!("{name} {}\n", if held { "hold" } else { "install" });
        patiently(cx, &tool("dpkg").arg("--set-selections").stdin(selection)).map(drop)
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn upgrade_verb(whole: bool) -> &'static str {
    if whole { "dist-upgrade" } else { "upgrade" }
}

fn release(options: &Options) -> Option<String> {
    options.fromrepo.as_ref().map(|release| format!("--option=APT::Default-Release={release}"))
}

/// `apt-get` as it changes the system, asking no questions.
fn apt_get(cx: &Cx, options: &Options) -> Command {
    let flags: [(Option<bool>, &[&str]); 8] = [
        (options.force_conf_new, &["-o", "DPkg::Options::=--force-confnew"]),
        (
            Some(options.force_conf_new != Some(true)),
            &["-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"],
        ),
        (options.install_recommends, &["--install-recommends"]),
        (options.install_recommends.map(|wanted| !wanted), &["--no-install-recommends"]),
        (options.only_upgrade, &["--only-upgrade"]),
        (options.skip_verify, &["--allow-unauthenticated"]),
        (options.allow_downgrades, &["--allow-downgrades"]),
        (options.force_yes, &["--force-yes"]),
    ];
    let flags = flags.into_iter().filter(|(given, _)| *given == Some(true)).flat_map(|(_, flags)| flags);
    let command = manager::with_env(scoped_tool(cx, "apt-get"), options);
    let command = UNATTENDED.into_iter().fold(command, |command, (name, value)| command.env(name, value));
    command.args(["-q", "-y", NO_REGEX]).args(flags).args(release(options))
}

fn patiently(cx: &Cx, command: &Command) -> Result<String> {
    manager::patiently(cx, command, &["Could not get lock", "locked by another process"])
}
