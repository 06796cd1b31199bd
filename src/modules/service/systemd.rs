//! systemd, through `systemctl`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Init, init_of, sysv};
use crate::function::prelude::*;
use crate::job::undo::Setting;
use crate::tools::command::{Output, operand};
use crate::tools::system::{self, Lines, has_tool, systemd_is_booted, tool};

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
            return Ok(file_of(name).is_some());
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
        // A reload is the one action for which the daemon does not wait until its jobs have ended.
        let no_block = no_block || (verb != "reload" && is_own(cx, name)?);
        let systemctl = system::scoped_tool(cx, "systemctl").args(no_block.then_some("--no-block"));
        systemctl.args([verb, &unit(name)]).read(cx).map(drop)
    }

    fn is_enabled(&self, cx: &Cx, name: &str) -> Result<bool> {
        let (mut name, mut answer) = (name.to_owned(), ask(cx, "is-enabled", name)?);
        // An alias says so whether or not the unit behind it is enabled.
        if answer.stdout.trim() == "alias" {
            let target = file_of(&name).and_then(|link| link.canonicalize().ok());
            let Some(target) = target.as_deref().and_then(Path::file_name) else { return Ok(false) };
            name = target.to_string_lossy().into_owned();
            answer = ask(cx, "is-enabled", &name)?;
        }
        match answer.stdout.trim() {
            // Its links are in /run, and go with the next boot.
            "enabled-runtime" => Ok(false),
            "indirect" => is_enabled_indirectly(cx, &name),
            _ => Ok(answer.succeeded()),
        }
    }

    fn set_enabled(&self, cx: &Cx, name: &str, enabled: bool) -> Result<()> {
        tool("systemctl").args([if enabled { "enable" } else { "disable" }, &unit(name)]).read(cx).map(drop)
    }
}

pub fn is_offline(cx: &Cx) -> bool {
    // Another init system, such as runit in a container, does not need systemd to run.
    let is_in_charge = cx.opts().providers.get("service").is_none_or(|name| name.starts_with("systemd"));
    is_in_charge && !systemd_is_booted() && has_tool(cx, "systemctl")
}

pub fn unit(name: &str) -> String {
    let has_type = name.rsplit_once('.').is_some_and(|(_, ending)| UNIT_TYPES.contains(&ending));
    if has_type { name.to_owned() } else { format!("{name}.service") }
}

fn ask(cx: &Cx, question: &str, name: &str) -> Result<Output> {
    tool("systemctl").args([question, &unit(name)]).run(cx)
}

/// Whether a unit is on its way up or down, as one is that crashes and is restarted over and over.
pub fn is_in_transit(cx: &Cx, name: &str) -> Result<bool> {
    Ok(systemd_is_booted()
        && matches!(ask(cx, "is-active", name)?.stdout.trim(), "activating" | "deactivating"))
}

/// Whether a unit's main process is this one or its supervisor. Such a unit can't stop before the job has ended.
pub fn is_own(cx: &Cx, name: &str) -> Result<bool> {
    let unit = unit(name);
    let groups = Lines::read("/proc/self/cgroup")?;
    if !groups.iter().any(|path| path.split('/').any(|part| part == unit)) {
        return Ok(false);
    }
    let main = tool("systemctl").args(["show", "--property=MainPID", &unit]).read(cx)?;
    let status = Lines::read("/proc/self/status")?;
    let mut ids = status.iter().filter_map(|line| line.strip_prefix("Pid:").or(line.strip_prefix("PPid:")));
    Ok(ids.any(|id| main.trim().strip_prefix("MainPID=") == Some(id.trim())))
}

/// A unit that only names others with `Also=` is `indirect` whether or not they are enabled. One without `Also=`
/// is so because it is enabled under another name.
fn is_enabled_indirectly(cx: &Cx, name: &str) -> Result<bool> {
    let lines = file_of(name).map(Lines::read).transpose()?.unwrap_or_default();
    let settings = lines.iter().filter_map(|line| line.split_once('='));
    let also = settings.filter(|(key, _)| key.trim() == "Also").flat_map(|(_, it)| it.split_whitespace());
    let (others, unit): (Vec<_>, _) = (also.collect(), unit(name));
    let stem = unit.rsplit_once('.').map_or(&*unit, |(stem, _)| stem);
    let (prefix, instance) = stem.split_once('@').unwrap_or((stem, ""));
    for other in &others {
        let other = other.replace("%N", stem).replace("%p", prefix).replace("%i", instance);
        if ask(cx, "is-enabled", operand(&other)?)?.stdout.trim() == "enabled" {
            return Ok(true);
        }
    }
    Ok(others.is_empty())
}

/// The unit, and the template of which it is an instance.
fn with_template(name: &str) -> impl Iterator<Item = String> {
    let unit = unit(name);
    let template = unit
        .split_once('@')
        .zip(unit.rsplit_once('.'))
        .map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
    [unit].into_iter().chain(template)
}

fn in_each_folder(file: String) -> [PathBuf; 4] {
    FOLDERS.map(|folder| Path::new(folder).join(&file))
}

fn file_of(name: &str) -> Option<PathBuf> {
    with_template(name).flat_map(in_each_folder).find(|path| path.exists())
}

/// systemd looks for changes only in the `.d` folders that there were at its last reload.
fn has_unread_drop_in(cx: &Cx, name: &str) -> Result<bool> {
    let unit = unit(name);
    let (stem, kind) = unit.rsplit_once('.').unwrap_or_default();
    let prefix = stem.split_once('@').map_or(stem, |(prefix, _)| prefix);
    let families = prefix.match_indices('-').map(|(dash, _)| format!("{}.{kind}", &prefix[..=dash]));
    let owners = with_template(name).chain(families).chain([kind.to_owned()]);
    let folders = owners.flat_map(|owner| in_each_folder(owner + ".d"));
    let files = folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let drop_ins: Vec<String> = files
        .map(|file| file.file_name().to_string_lossy().into_owned())
        .filter(|file| file.ends_with(".conf") && !file.starts_with('.'))
        .collect();
    if drop_ins.is_empty() {
        return Ok(false);
    }
    // By name alone, since a drop-in hides those of its name in later folders.
    let read = tool("systemctl").args(["show", "--property=DropInPaths", &unit]).read(cx)?;
    Ok(drop_ins.iter().any(|file| !read.contains(&format!(".d/{file}"))))
}

/// `systemctl status`, once systemd has read any unit file or init script that an earlier state added or changed.
fn current_status(cx: &Cx, name: &str) -> Result<Output> {
    let look = || tool("systemctl").args(["status", &unit(name), "-n", "0"]).run(cx);
    let status = look()?;
    let is_stale = if status.retcode == NO_SUCH_UNIT {
        file_of(name).is_some() || sysv::has_script(name)
    } else {
        [&status.stdout, &status.stderr].iter().any(|text| text.contains("'systemctl daemon-reload'"))
            || (!status.stdout.is_empty() && has_unread_drop_in(cx, name)?)
    };
    if is_stale {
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
    system::require_linux(cx, "masks")?;
    init_of(cx, name)?;
    if is_masked(name, runtime) != masked {
        let setting = if runtime { Setting::MaskedUntilBoot } else { Setting::Masked };
        super::states::note_switch(cx, name, setting, masked);
        let change = tool("systemctl").arg(if masked { "mask" } else { "unmask" });
        change.args(runtime.then_some("--runtime")).arg(unit(name)).read(cx)?;
    }
    Ok(true)
}
