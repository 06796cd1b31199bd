//! `disk`: how full the file systems are, and what the block devices hold.

use lang::pattern::Regex;

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::proc;
use crate::tools::system::{has_tool, tool};

/// What `blockdev` is asked, and the keys of its answers.
const QUERIES: [&str; 12] = [
    "getro",
    "getsz",
    "getss",
    "getpbsz",
    "getiomin",
    "getioopt",
    "getalignoff",
    "getmaxsect",
    "getsize",
    "getsize64",
    "getra",
    "getfra",
];

pub fn register(module: &mut Module) {
    module.only_on(Systems::Unix, |module| {
        module.function("usage", usage, "Returns the size and use of each file system, by mount point.");
        module.function("percent", percent, "Returns how full each file system is, or one.");
    });
    module.only_on(Systems::Linux, |module| {
        module.function("inodeusage", inodeusage, "Returns the inodes of each file system, by mount point.");
        module.function("blkid", blkid, "Returns the UUID, label and type of block devices.");
        module.function("dump", dump, "Returns what `blockdev` tells of a device, or false.");
        module.function(
            "fstype",
            |cx, Device { device }| fstype(cx, &device),
            "Returns the type of a device's file system, or ''.",
        );
        module.function("get_fstype_from_path", fstype_at, "Returns the type of the file system of a path.");
    });
}

arguments! {
    struct Flags {
        /// Letters that are flags of `df`, such as `a` or `l`.
        args: String = "",
    }

    struct Percent {
        /// A mount point.
        args: String = "",
    }

    struct Blkid {
        device: Option<String>,
        /// Such as `TYPE=ext4`.
        token: Option<String>,
    }

    struct Dump {
        device: String,
        /// The keys to return.
        args: Option<Vec<String>>,
    }

    struct Device {
        device: String,
    }

    struct Located {
        path: String,
    }
}

/// `df` chooses which mounts are worth showing, so its table is read and not the kernel's.
fn df(cx: &Cx, own_flags: &str, flags: &str, keys: [&str; 4]) -> Result<Map> {
    if let Some(flag) = flags.chars().find(|flag| !"aBhHiklPtTxv".contains(*flag)) {
        return Err(Error::usage(format!("Invalid flag passed to df: '{flag}'")));
    }
    // It fails if any one mount is closed to us, and still lists the others.
    let output = tool("df").arg(format!("-{own_flags}{flags}")).run(cx)?;
    if output.stdout.is_empty() {
        bail!("df failed: {}", output.stderr.trim());
    }
    // Both the device and the mount point may have spaces.
    let is_row = Regex::new(r"^.+?(?: +[\d.,-]+[A-Za-z]?){3} +(?:\d+%|-) +(?=/)")?;
    let mut table = Map::new();
    for line in output.stdout.lines() {
        let Some(found) = is_row.search(line)? else { continue };
        let (columns, point) = line.split_at(found.span.end);
        let columns: Vec<_> = columns.split_whitespace().collect();
        let (device, numbers) = columns.split_at(columns.len() - keys.len());
        let mut entry = map! { "filesystem" => device.join(" ") };
        entry.extend(keys.into_iter().zip(numbers.iter().copied()));
        table.insert(point, entry);
    }
    Ok(table)
}

fn usage(cx: &Cx, Flags { args }: Flags) -> Result<Map> {
    df(cx, "kP", &args, ["1K-blocks", "used", "available", "capacity"])
}

fn inodeusage(cx: &Cx, Flags { args }: Flags) -> Result<Map> {
    df(cx, "iP", &args, ["inodes", "used", "free", "use"])
}

fn percent(cx: &Cx, Percent { args: point }: Percent) -> Result<Value> {
    let table = usage(cx, Flags { args: String::new() })?;
    let mut all: Map = table.iter().map(|(point, entry)| (point, entry.get("capacity"))).collect();
    if point.is_empty() {
        return Ok(all.into());
    }
    Ok(all.remove(&point).unwrap_or_else(|| {
        tracing::error!("{point} is not a mount point");
        Map::new().into()
    }))
}

fn blkid(cx: &Cx, Blkid { device, token }: Blkid) -> Result<Map> {
    let choice = match (&device, &token) {
        (Some(device), _) => vec![operand(device)?],
        (None, Some(token)) => vec!["-t", token],
        (None, None) => Vec::new(),
    };
    let device = |line: &str| {
        let (name, tags) = line.split_once(": ")?;
        let tags = shlex::split(tags)?;
        Some((name.to_owned(), tags.iter().filter_map(|tag| tag.split_once('=')).collect::<Map>()))
    };
    // It fails where it finds nothing, which is an answer too.
    Ok(tool("blkid").args(choice).run(cx)?.stdout.lines().filter_map(device).collect())
}

fn dump(cx: &Cx, Dump { device, args }: Dump) -> Result<Value> {
    let keys = args.filter(|keys| !keys.is_empty()).unwrap_or_else(|| QUERIES.map(String::from).into());
    if let Some(key) = keys.iter().find(|key| !QUERIES.contains(&key.as_str())) {
        return Err(Error::usage(format!("'{key}' is none of {}", QUERIES.join(", "))));
    }
    let flags = keys.iter().map(|key| format!("--{key}"));
    let output = tool("blockdev").args(flags).arg(operand(&device)?).run(cx)?;
    if !output.succeeded() {
        tracing::error!("{}", output.stderr.trim());
        return Ok(false.into());
    }
    Ok(keys.iter().zip(output.stdout.lines()).collect::<Map>().into())
}

fn fstype(cx: &Cx, device: &str) -> Result<String> {
    if has_tool(cx, "lsblk") {
        let listed = tool("lsblk").args(["--nodeps", "-no", "fstype", operand(device)?]).run(cx)?.stdout;
        if !listed.trim().is_empty() {
            return Ok(listed.trim().to_owned());
        }
    }
    // Without udev, `lsblk` knows no types. For a device that is not mounted, `df` would describe /dev.
    let mounted = proc::mounts()?.into_iter().find(|mount| mount.device == device);
    Ok(mounted.map(|mount| mount.fstype).unwrap_or_default())
}

fn fstype_at(cx: &Cx, Located { path }: Located) -> Result<String> {
    let point = cx.call("mount.get_mount_from_path", args![path])?;
    let topmost = proc::mounts()?.into_iter().rfind(|mount| point == *mount.point);
    Ok(topmost.map(|mount| mount.fstype).unwrap_or_default())
}
