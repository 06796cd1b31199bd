//! What `mount.mounted` asks for, and how a mount in the kernel's table differs from that.

use std::fs;
use std::path::Path;

use lang::pattern::Regex;

use super::unescape;
use crate::function::prelude::*;
use crate::os::{accounts, machine};
use crate::tools::files::Stat;
use crate::tools::system::{self, comma_list, tool};

/// Options, and keys of options, that `mount` or its helpers act on and the kernel does not show.
const UNSEEN: &[&str] = &[
    "_netdev",
    "actimeo",
    "async",
    "atime",
    "auto",
    "backup-volfile-servers",
    "bg",
    "bind",
    "comment",
    "credentials",
    "defaults",
    "delay_connect",
    "dev",
    "diratime",
    "direct-io-mode",
    "exec",
    "group",
    "intr",
    "loop",
    "noauto",
    "nobootwait",
    "nofail",
    "nointr",
    "nonempty",
    "nouser",
    "offset",
    "owner",
    "password",
    "port",
    "rbind",
    "reconnect",
    "retry",
    "secretfile",
    "sizelimit",
    "soft",
    "suid",
    "transform_symlinks",
    "user",
    "users",
];
/// The defaults for the top folder of a tmpfs.
const TMPFS_ROOT: [&str; 3] = ["mode=1777", "uid=0", "gid=0"];

arguments! {
    pub struct Mounted {
        /// The mount point.
        name: String,
        /// A path, `UUID=`, `LABEL=`, or what the file system takes.
        device: String,
        fstype: String,
        /// Make the mount point if it is missing.
        mkmnt: bool = false,
        opts: Value = "defaults",
        dump: String = "0",
        pass_num: String = "0",
        config: String = "/etc/fstab",
        /// Keep an entry in fstab.
        persist: bool = true,
        /// Whether to mount it now.
        mount: bool = true,
        /// Run `mount` as this user.
        user: Option<String>,
        /// The columns by which its entry in fstab is found.
        match_on: Vec<String> = "auto",
        /// Patterns for other names under which the kernel may show the device.
        device_name_regex: Option<Vec<String>>,
        /// More options that the kernel does not show.
        extra_mount_invisible_options: Option<Vec<String>>,
        /// More keys of options that the kernel does not show.
        extra_mount_invisible_keys: Option<Vec<String>>,
        /// Such keys, by type of file system.
        extra_mount_ignore_fs_keys: Option<Map>,
        /// Options that the kernel shows in other words.
        extra_mount_translate_options: Option<Map>,
        /// As `extra_mount_invisible_options`.
        hidden_opts: Option<Value>,

    }
}

/// A path with its symlinks resolved, if it exists.
pub fn real(path: &str) -> String {
    let resolved =
        Some(path).filter(|path| path.starts_with('/')).and_then(|path| fs::canonicalize(path).ok());
    resolved.map_or_else(|| path.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// The path of a device that is given by a link, or by a tag such as `UUID=`.
pub fn real_device(cx: &Cx, device: &str) -> Result<String> {
    Ok(match device.split_once('=') {
        Some(("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL", _)) => {
            real(tool("findfs").arg(device).read(cx)?.trim_end())
        }
        _ => real(device),
    })
}

/// The options that the kernel's table lists for a mount, and for its file system.
pub fn listed_options(mounted: &Value) -> Vec<String> {
    ["opts", "superopts"].into_iter().filter_map(|key| mounted.get(key)).flat_map(system::texts).collect()
}

fn key(option: &str) -> &str {
    option.split_once('=').map_or(option, |(key, _)| key)
}

fn field(entry: &Value, key: &str) -> String {
    entry.get(key).map(Value::to_string).unwrap_or_default()
}

impl Mounted {
    /// Whether what is mounted is the wanted device.
    pub fn has_device(&self, cx: &Cx, mounted: &Value) -> Result<bool> {
        let current = field(mounted, "device").replace("\\ ", " ");
        for pattern in self.device_name_regex.iter().flatten() {
            if Regex::new(pattern)?.at_start(&current)?.is_some() {
                return Ok(true);
            }
        }
        if comma_list(&self.opts).iter().any(|option| option == "bind" || option == "rbind") {
            return self.shows_source(cx);
        }
        let device = real_device(cx, &self.device)?;
        // FUSE's `helper#source` shows as the source.
        let wanted = real(device.rsplit('#').next().unwrap_or_default());
        let backing = current
            .strip_prefix("/dev/")
            .and_then(|it| fs::read_to_string(format!("/sys/block/{it}/loop/backing_file")).ok());
        let names = [real(&unescape(&current))].into_iter().chain(backing);
        Ok(names
            .into_iter()
            .any(|name| name.trim_end().trim_end_matches('/') == wanted.trim_end_matches('/')))
    }

    /// The table names only the device of a bind mount, which all of that device's folders share.
    fn shows_source(&self, cx: &Cx) -> Result<bool> {
        let (source, point) = (real(&self.device), real(&self.name));
        let stat = |path: &str| {
            fs::metadata(path).map(|it| Stat::of(&it)).with_context(|| format!("cannot look at {path}"))
        };
        // A source below the mount point is hidden by the mount itself.
        if Path::new(&source).starts_with(&point) {
            return Ok(true);
        }
        let is_yet_to_come = cx.test() && !Path::new(&source).exists();
        Ok(!is_yet_to_come && stat(&source)?.is_same(&stat(&point)?))
    }

    /// The options in force, with the defaults that the kernel's table leaves out.
    fn options_in_force(&self, mounted: &Value) -> Vec<String> {
        let mut options = listed_options(mounted);
        let has = |options: &[String], wanted: &str| options.iter().any(|option| key(option) == wanted);
        // A mount and its file system each have their say.
        if has(&options, "ro") {
            options.retain(|option| option != "rw");
        }
        if !has(&options, "relatime") && !has(&options, "noatime") {
            options.push("strictatime".into());
        }
        if self.fstype == "tmpfs" {
            let unlisted: Vec<_> = TMPFS_ROOT.iter().filter(|it| !has(&options, key(it))).collect();
            options.extend(unlisted.into_iter().map(|it| (*it).to_owned()));
        } else if let Some(device) = real(&field(mounted, "device")).strip_prefix("/dev/") {
            let all = fs::read_to_string(format!("/proc/fs/ext4/{device}/options")).unwrap_or_default();
            options.extend(all.lines().filter(|option| *option != "rw").map(str::to_owned));
        }
        options.iter().map(|option| self.as_shown(option)).collect()
    }

    /// Whether a remount takes this option and ignores it.
    pub fn is_fixed(&self, option: &str) -> bool {
        self.fstype == "tmpfs" && TMPFS_ROOT.iter().any(|it| key(it) == key(option))
    }

    /// The options that are wanted and not in force, and those in force that only fstab's old entry asks for.
    pub fn stale_options(&self, mounted: &Value, written: &[String]) -> Vec<String> {
        let shown = self.options_in_force(mounted);
        let seen = |options: &[String]| -> Vec<String> {
            options
                .iter()
                .map(|option| self.as_shown(option))
                .filter(|option| !self.is_unseen(option))
                .collect()
        };
        let wanted = seen(&comma_list(&self.opts));
        let missing = wanted.iter().filter(|option| !shown.contains(option)).cloned();
        let is_default = |option: &str| self.fstype == "tmpfs" && TMPFS_ROOT.contains(&option);
        let is_dropped = |option: &String| {
            shown.contains(option) && !is_default(option) && wanted.iter().all(|it| key(it) != key(option))
        };
        let mut stale: Vec<String> = missing.chain(seen(written).into_iter().filter(is_dropped)).collect();
        stale.sort();
        stale
    }

    fn is_unseen(&self, option: &str) -> bool {
        let key = key(option);
        let by_type = self.extra_mount_ignore_fs_keys.as_ref().and_then(|keys| keys.get(&self.fstype));
        let listed = self
            .extra_mount_invisible_options
            .iter()
            .chain(&self.extra_mount_invisible_keys)
            .flatten()
            .cloned();
        let mut more = listed.chain(by_type.into_iter().chain(&self.hidden_opts).flat_map(comma_list));
        UNSEEN.contains(&key)
            || key.starts_with("x-")
            || key.starts_with("X-")
            || (key == "size" && (self.fstype == "ramfs" || option.ends_with('%')))
            || more.any(|unseen| unseen == key || unseen == option)
    }

    /// An option in the kernel's spelling.
    fn as_shown(&self, option: &str) -> String {
        if let Some(other) = self.extra_mount_translate_options.as_ref().and_then(|words| words.get(option)) {
            return other.to_string();
        }
        let spelt = match option.split_once('=').unwrap_or((option, "")) {
            ("tcp" | "udp", _) => Some(format!("proto={option}")),
            ("user", name) if self.fstype == "cifs" => Some(format!("username={name}")),
            ("uid", user) => accounts::uid_of(user).map(|uid| format!("uid={uid}")),
            ("gid", group) => accounts::gid_of(group).map(|gid| format!("gid={gid}")),
            ("mode", mode) => Some(format!("mode={}", mode.trim_start_matches('0'))),
            ("size", size) => kibibytes(size).map(|size| format!("size={size}k")),
            _ => None,
        };
        spelt.unwrap_or_else(|| option.to_owned())
    }
}

/// A size as tmpfs takes it, in whole pages.
fn kibibytes(size: &str) -> Option<u64> {
    let bytes = size.parse::<u64>().ok().or_else(|| {
        let (count, unit) = size.split_at_checked(size.len().checked_sub(1)?)?;
        count.parse::<u64>().ok()?.checked_mul(1024 << (10 * "kmgt".find(&unit.to_lowercase())?))
    })?;
    Some(bytes.checked_next_multiple_of(machine::page_size())? / 1024)
}
