//! The table of what is mounted at boot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::escape;
use crate::function::prelude::*;
use crate::tools::system::{Lines, comma_list};

const COLUMNS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];
/// One device of these types may well be mounted in several places, so its entries are told by mount point.
const BY_MOUNT_POINT: &[&str] = &[
    "none",
    "tmpfs",
    "sysfs",
    "proc",
    "fusectl",
    "debugfs",
    "securityfs",
    "devtmpfs",
    "cgroup",
    "nfs",
    "nfs4",
    "glusterfs",
    "btrfs",
    "ceph",
];

pub fn register(module: &mut Module) {
    module.function("fstab", list, "Returns the entries of fstab, by mount point.");
    module
        .function("set_fstab", set, "Adds or changes an entry. Returns `new`, `change` or `present`.")
        .lenient();
    module.function("rm_fstab", remove, "Removes an entry.");
}

arguments! {
    struct Config {
        config: PathBuf = "/etc/fstab",
    }

    struct Set {
        name: String,
        device: String,
        fstype: String,
        opts: Value = "defaults",
        dump: String = "0",
        pass_num: String = "0",
        config: PathBuf = "/etc/fstab",
        test: bool = false,
        /// The columns by which an entry is found.
        match_on: Vec<String> = "auto",
        /// Leave an entry that is found as it is.
        not_change: bool = false,
    }

    struct Remove {
        name: String,
        device: Option<String>,
        config: PathBuf = "/etc/fstab",
    }
}

fn parse(line: &str) -> Option<[&str; 6]> {
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let [device, name, fstype] = [words.next()?, words.next()?, words.next()?];
    let [opts, dump, pass] = ["defaults", "0", "0"].map(|default| words.next().unwrap_or(default));
    Some([device, name, fstype, opts, dump, pass])
}

/// Whether two entries agree in these columns. The order of options is no difference.
fn agree(left: &[&str; 6], right: &[&str; 6], columns: &[&str]) -> bool {
    let mut compared =
        COLUMNS.iter().zip(left.iter().zip(right)).filter(|(column, _)| columns.contains(column));
    compared.all(|(_, (left, right))| left.split(',').collect::<BTreeSet<_>>() == right.split(',').collect())
}

fn list(_: &Cx, Config { config }: Config) -> Result<Map> {
    let mut entries = Map::new();
    for [device, name, fstype, opts, dump, pass] in Lines::read(config)?.iter().filter_map(|line| parse(line))
    {
        // Swap areas share a mount point.
        let mut name = name.to_owned();
        while entries.contains(&name) {
            name.push('_');
        }
        let opts: Value = opts.split(',').collect();
        entries.insert(
            name,
            map! { "device" => device, "fstype" => fstype, "opts" => opts, "dump" => dump, "pass" => pass },
        );
    }
    Ok(entries)
}

/// The devices that have an entry for a mount point, as the table writes them.
pub fn devices_at(config: &str, point: &str) -> Result<Vec<String>> {
    let (lines, point) = (Lines::read(config)?, escape(point));
    let entries = lines.iter().filter_map(|line| parse(line));
    Ok(entries.filter(|[_, name, ..]| *name == point).map(|[device, ..]| device.to_owned()).collect())
}

fn set(cx: &Cx, args: Set) -> Result<&'static str> {
    let opts = comma_list(&args.opts).join(",");
    let fields =
        [&args.device, &args.name, &args.fstype, &opts, &args.dump, &args.pass_num].map(|it| escape(it));
    let wanted @ [device, name, fstype, opts, dump, pass] = fields.each_ref().map(String::as_str);
    let line = format!("{device}\t\t{name}\t{fstype}\t{opts}\t{dump} {pass}");
    if parse(&line) != Some(wanted) {
        bail!("{line:?} would not be a valid line of fstab");
    }
    let columns: Vec<&str> = match args.match_on.iter().map(String::as_str).collect::<Vec<_>>() {
        columns if columns != ["auto"] => columns,
        _ if BY_MOUNT_POINT.contains(&fstype) => vec!["name"],
        _ => vec!["device"],
    };
    if columns.is_empty() || columns.iter().any(|column| !COLUMNS.contains(column)) {
        bail!("match_on takes 'auto', or some of {}", COLUMNS.join(", "));
    }
    if !Path::new(&args.config).is_file() {
        bail!("{} does not exist", args.config.display());
    }
    let change = |lines: &mut Lines| {
        let is = |old: &str, columns: &[&str]| parse(old).is_some_and(|old| agree(&old, &wanted, columns));
        if !lines.iter().any(|old| is(old, &columns)) {
            lines.push(line);
            return "new";
        }
        let stale =
            lines.iter_mut().filter(|old| !args.not_change && is(old, &columns) && !is(old, &COLUMNS));
        stale.fold("present", |_, old| {
            old.clone_from(&line);
            "change"
        })
    };
    cx.manages(args.config.as_ref(), Aspect::Content);
    if args.test {
        Ok(change(&mut Lines::read(&args.config)?))
    } else {
        Lines::edit(cx, &args.config, change)
    }
}

fn remove(cx: &Cx, Remove { name, device, config }: Remove) -> Result<bool> {
    let is_it = |[known_device, known_name, ..]: [&str; 6]| {
        known_name == escape(&name) && device.as_ref().is_none_or(|device| known_device == escape(device))
    };
    Lines::edit(cx, config, |lines| lines.retain(|line| !parse(line).is_some_and(is_it))).map(|()| true)
}
