//! `mount`: Linux's file systems and swap, now and in fstab.

mod compare;
mod entries;
mod fstab;
mod states;

use std::collections::HashMap;
use std::path::Path;

use compare::real_device;

use crate::function::prelude::*;
use crate::tools::command::{Command, operand};
use crate::tools::files::{self, Access};
use crate::tools::system::{self, Lines, comma_list, tool};

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts { changes: &[], keeps: |_| Some(Aspect::Content), ..StateFacts::BARRIER };
    module.function("active", describe_active, "Returns what is mounted, by mount point.");
    module.function(
        "is_mounted",
        |cx, Name { name }| Ok(active(cx, false)?.contains(&escape(&name))),
        "Whether a path is a mount point.",
    );
    module
        .function("mount", |cx, args| mount(cx, args, false), "Mounts a file system.")
        .unsupported(&["util"]);
    module.function("remount", |cx, args| mount(cx, args, true), "Changes a mount's options, or mounts it.");
    module.function("umount", umount, "Unmounts a file system.").unsupported(&["util"]);
    module.only_on(Systems::Unix, |module| {
        module.function("get_mount_from_path", mount_point, "Returns the mount point above a path.");
    });
    module.function("get_device_from_path", device, "Returns the device that holds a path.");
    module.function("swaps", |cx, NoArgs| swaps(cx), "Returns the swap areas in use.");
    module.function("swapon", swapon, "Starts to use a swap area.");
    module.function("swapoff", swapoff, "Stops using a swap area.");
    fstab::register(module);
    entries::register(module);
    states::register(module);
}

arguments! {
    struct Active {
        /// Add the kernel's ids, and keep the file system's own options apart.
        extended: bool = false,
    }

    struct Name {
        name: String,
    }

    struct Located {
        path: String,
    }

    struct Mount {
        name: String,
        device: String = "",
        /// Make the mount point if it is missing.
        mkmnt: bool = false,
        fstype: String = "",
        opts: Value = "defaults",
        /// Run `mount` as this user.
        user: Option<String>,
    }

    struct Umount {
        name: String,
        /// Unmount by this name instead.
        device: Option<String>,
        user: Option<String>,
        lazy: bool = false,
    }

    struct Swapon {
        name: String,
        priority: Option<i32>,
    }
}

/// A path as fstab and the kernel's tables write it.
fn escape(text: &str) -> String {
    text.replace("\\ ", " ").replace(' ', "\\040").replace('\t', "\\011").replace('\n', "\\012")
}

fn unescape(text: &str) -> String {
    text.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n")
}

fn active(cx: &Cx, extended: bool) -> Result<Map> {
    system::require_linux(cx, "mounts")?;
    let entry = |line: &str| {
        let (own, shared) = line.split_once(" - ")?;
        let [id, parent, numbers, root, point, options, ..] = own.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let [fstype, device, more] = shared.split(' ').collect::<Vec<_>>()[..] else { return None };
        let [mut options, more] = [options, more].map(|list| list.split(',').collect::<Vec<_>>());
        let mut entry = map! { "device" => device.replace("\\040", "\\ "), "fstype" => fstype };
        if extended {
            let (major, minor) = numbers.split_once(':')?;
            entry.extend(map! {
                "mountid" => id, "parentid" => parent, "major" => major, "minor" => minor, "root" => root,
                "superopts" => more,
            });
        } else {
            options.extend(more.iter().filter(|option| !matches!(**option, "rw" | "ro")));
        }
        entry.insert("opts", options);
        Some((point.to_owned(), entry))
    };
    let table = Lines::read("/proc/self/mountinfo")?;
    if table.is_empty() {
        bail!("cannot tell what is mounted, as /proc is not");
    }
    Ok(table.iter().filter_map(|line| entry(line)).collect())
}

/// Adds the name that `mount` shows for each device, such as the file behind a loop device.
fn describe_active(cx: &Cx, Active { extended }: Active) -> Result<Map> {
    let mut table = active(cx, extended)?;
    let listing = tool("mount").arg("-l").read(cx).unwrap_or_default();
    let shown: HashMap<_, _> = (listing.lines())
        .filter_map(|line| line.rsplit_once(" type ")?.0.split_once(" on "))
        .map(|(device, point)| (escape(point), device))
        .collect();
    for point in table.keys().map(Value::to_string).collect::<Vec<_>>() {
        table.child(&point).insert("alt_device", shown.get(&point).copied());
    }
    Ok(table)
}

/// The highest folder that is on the same file system. The path need not exist.
fn mount_point(_: &Cx, Located { path }: Located) -> Result<String> {
    let absolute = std::path::absolute(&path).with_context(|| format!("bad path '{path}'"))?;
    let real =
        absolute.ancestors().find_map(|it| it.canonicalize().ok()).context("cannot find the root folder")?;
    let device_of = |path| crate::os::machine::device_of(path).ok();
    let own = device_of(&real);
    Ok(real
        .ancestors()
        .take_while(|above| device_of(above) == own)
        .last()
        .unwrap_or(&real)
        .display()
        .to_string())
}

fn device(cx: &Cx, path: Located) -> Result<Option<Value>> {
    let point = escape(&mount_point(cx, path)?);
    Ok(active(cx, false)?.get(&point).and_then(|entry| entry.get("device")).cloned())
}

fn as_user(program: &str, user: Option<String>) -> Command {
    let mut command = tool(program);
    command.user = user;
    command
}

fn make_mount_point(cx: &Cx, path: &str, user: Option<&str>) -> Result<()> {
    let uid = user
        .map(|user| crate::os::accounts::uid_of(user).with_context(|| format!("there is no user {user}")));
    files::create_dirs(cx, Path::new(path), Access { uid: uid.transpose()?, ..Access::default() })
}

fn mount(cx: &Cx, args: Mount, again: bool) -> Result<bool> {
    let mut options = comma_list(&args.opts);
    if active(cx, false)?.contains(&escape(&args.name)) && again {
        options.push("remount".into());
    }
    if args.mkmnt && !Path::new(&args.name).exists() {
        make_mount_point(cx, &args.name, args.user.as_deref())?;
    }
    let mut command = as_user("mount", args.user);
    if !args.device.is_empty() {
        let given = [("-o", options.join(",")), ("-t", args.fstype)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        command = command
            .args(given.flat_map(|(flag, value)| [flag.to_owned(), value]))
            .arg(operand(&args.device)?);
    }
    command.arg(operand(&args.name)?).read(cx).map(|_| true)
}

fn umount(cx: &Cx, args: Umount) -> Result<bool> {
    system::require_linux(cx, "mounts")?;
    let target = operand(args.device.as_ref().unwrap_or(&args.name))?;
    as_user("umount", args.user).args(args.lazy.then_some("-l")).arg(target).read(cx).map(|_| true)
}

fn swaps(cx: &Cx) -> Result<Map> {
    system::require_linux(cx, "swap")?;
    let area = |line: &String| {
        let mut words = line.split_whitespace();
        Some((
            unescape(words.next()?),
            ["type", "size", "used", "priority"].into_iter().zip(words).collect::<Map>(),
        ))
    };
    Ok(Lines::read("/proc/swaps")?.iter().skip(1).filter_map(area).collect())
}

fn swapon(cx: &Cx, Swapon { name, priority }: Swapon) -> Result<Map> {
    let name = real_device(cx, &name)?;
    let is_new = !swaps(cx)?.contains(&name);
    if is_new {
        tool("swapon").args(priority.map(|it| format!("--priority={it}"))).arg(operand(&name)?).read(cx)?;
    }
    Ok(map! { "stats" => swaps(cx)?.get(&name), "new" => is_new })
}

/// Null if it was not in use.
fn swapoff(cx: &Cx, Name { name }: Name) -> Result<Option<bool>> {
    let name = real_device(cx, &name).unwrap_or(name);
    let in_use = swaps(cx)?.contains(&name);
    in_use.then(|| tool("swapoff").arg(operand(&name)?).read(cx).map(|_| true)).transpose()
}
