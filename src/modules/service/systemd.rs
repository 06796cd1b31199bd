//! systemd, through `systemctl`.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Init, init_of};
use crate::function::prelude::*;
use crate::tools::command::Output;
use crate::tools::system::{self, has_tool, systemd_is_booted, tool};

pub const UNIT_TYPES: &[&str] =
    &["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice"];
/// Where an administrator's own units are, and then those of packages.
const FOLDERS: [&str; 4] =
    ["/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
/// The exit status of `systemctl status` for a unit that is not known.
const NO_SUCH_UNIT: i32 = 4;

pub fn register(module: &mut Module) {
    module.function(
        "mask",
        |cx, it: Mask| set_masked(cx, &it.name, it.runtime, true),
        "Keeps a unit from being started at all.",
    );
    module.function("unmask", |cx, it: Mask| set_masked(cx, &it.name, it.runtime, false), "Lifts a mask.");
    module.function(
        "masked",
        |cx, it: Mask| init_of(cx, &it.name).map(|_| is_masked(&it.name, it.runtime)),
        "Whether a unit is masked.",
    );
    module.function(
        "systemctl_reload",
        |cx, NoArgs| reload_units(cx).map(|()| true),
        "Has systemd read its unit files again.",
    );
}

arguments! {
    pub struct Mask {
        name: String,
        /// The mask that lasts until the next boot.
        runtime: bool = false,
    }
}

pub struct Systemd;

impl Init for Systemd {
    fn is_available(&self, cx: &Cx, name: &str) -> Result<bool> {
        if !systemd_is_booted() {
            return Ok(has_file(name));
        }
        let status = current_status(cx, name)?;
        if status.retcode != 0 && status.stdout.is_empty() && status.stderr.contains("Failed to connect") {
            bail!("cannot ask systemd about {name}: {}", status.stderr.trim());
        }
        Ok((0..NO_SUCH_UNIT).contains(&status.retcode))
    }

    fn is_running(&self, cx: &Cx, name: &str, _: Option<&str>) -> Result<bool> {
        Ok(systemd_is_booted() && ask(cx, "is-active", name)?.succeeded())
    }

    fn act(&self, cx: &Cx, name: &str, verb: &str, no_block: bool) -> Result<()> {
        if !systemd_is_booted() {
            bail!("cannot {verb} {name}: systemd is not booted");
        }
        current_status(cx, name)?;
        let systemctl = system::scoped_tool(cx, "systemctl").args(no_block.then_some("--no-block"));
        systemctl.args([verb, &unit(name)]).read(cx).map(drop)
    }

    fn is_enabled(&self, cx: &Cx, name: &str) -> Result<bool> {
        let answer = ask(cx, "is-enabled", name)?;
        if answer.stdout.trim() != "alias" {
            return Ok(answer.succeeded());
        }
        // An alias says so whether or not the unit behind it is enabled.
        let target = FOLDERS.iter().find_map(|folder| Path::new(folder).join(unit(name)).canonicalize().ok());
        let target = target.as_deref().and_then(Path::file_name).map(|name| name.to_string_lossy());
        target.map_or(Ok(false), |target| Ok(ask(cx, "is-enabled", &target)?.succeeded()))
    }

    fn set_enabled(&self, cx: &Cx, name: &str, enabled: bool) -> Result<()> {
        tool("systemctl").args([if enabled { "enable" } else { "disable" }, &unit(name)]).read(cx).map(drop)
    }
}

pub fn is_offline(cx: &Cx) -> bool {
    !systemd_is_booted() && has_tool(cx, "systemctl")
}

pub fn unit(name: &str) -> String {
    let has_type = name.rsplit_once('.').is_some_and(|(_, ending)| UNIT_TYPES.contains(&ending));
    if has_type { name.to_owned() } else { format!("{name}.service") }
}

fn ask(cx: &Cx, question: &str, name: &str) -> Result<Output> {
    tool("systemctl").args([question, &unit(name)]).run(cx)
}

/// Whether the unit, or the template of which it is an instance, has a file.
fn has_file(name: &str) -> bool {
    let unit = unit(name);
    let template = unit
        .split_once('@')
        .zip(unit.rsplit_once('.'))
        .map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
    template
        .iter()
        .chain([&unit])
        .any(|file| FOLDERS.iter().any(|folder| Path::new(folder).join(file).exists()))
}

/// `systemctl status`, once systemd has read any unit file that an earlier state added or changed.
fn current_status(cx: &Cx, name: &str) -> Result<Output> {
    let look = || tool("systemctl").args(["status", &unit(name), "-n", "0"]).run(cx);
    let status = look()?;
    let changed =
        [&status.stdout, &status.stderr].iter().any(|text| text.contains("'systemctl daemon-reload'"));
    if changed || (status.retcode == NO_SUCH_UNIT && has_file(name)) {
        reload_units(cx)?;
        return look();
    }
    Ok(status)
}

fn reload_units(cx: &Cx) -> Result<()> {
    tool("systemctl").args(["--system", "daemon-reload"]).read(cx).map(drop)
}

/// Each unit with the state of its file. A service goes without its ending.
pub fn unit_files(cx: &Cx) -> Result<BTreeMap<String, String>> {
    system::require_linux(cx, "services")?;
    if !has_tool(cx, "systemctl") {
        return Ok(BTreeMap::new());
    }
    let listed =
        tool("systemctl").args(["list-unit-files", "--full", "--no-legend", "--no-pager"]).read(cx)?;
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.trim_end_matches(".service").to_owned(), words.next()?.to_owned()))
    };
    Ok(listed.lines().filter_map(entry).collect())
}

fn is_masked(name: &str, runtime: bool) -> bool {
    let link = Path::new(FOLDERS[usize::from(runtime)]).join(unit(name));
    link.read_link().is_ok_and(|target| target == Path::new("/dev/null"))
}

pub fn set_masked(cx: &Cx, name: &str, runtime: bool, masked: bool) -> Result<bool> {
    init_of(cx, name)?;
    if is_masked(name, runtime) != masked {
        let change = tool("systemctl").arg(if masked { "mask" } else { "unmask" });
        change.args(runtime.then_some("--runtime")).arg(unit(name)).read(cx)?;
    }
    Ok(true)
}
