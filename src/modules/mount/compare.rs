//! What `mount.mounted` asks for, and how a mount in the kernel's table differs from that.

use std::fs;
use std::path::Path;

use lang::pattern::Regex;

use super::{escape, unescape};
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::system::{self, comma_list, tool};

/// Options, and keys of options, that `mount` or its helpers act on and the kernel does not show.
const UNSEEN: &[&str] = &[
    "_netdev",
    "actimeo",
    "async",
    "auto",
    "backup-volfile-servers",
    "bg",
    "bind",
    "comment",
    "credentials",
    "defaults",
    "delay_connect",
    "dev",
    "direct-io-mode",
    "exec",
    "intr",
    "loop",
    "noauto",
    "nobootwait",
    "nofail",
    "nointr",
    "nonempty",
    "nouser",
    "owner",
    "password",
    "port",
    "rbind",
    "reconnect",
    "retry",
    "secretfile",
    "soft",
    "suid",
    "transform_symlinks",
    "user",
    "users",
];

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

fn field(entry: &Value, key: &str) -> String {
    entry.get(key).map(Value::to_string).unwrap_or_default()
}

impl Mounted {
    /// Whether what is mounted is the wanted device. `table` is every mount.
    pub fn has_device(&self, cx: &Cx, mounted: &Value, table: &Map) -> Result<bool> {
        let current = field(mounted, "device").replace("\\ ", " ");
        for pattern in self.device_name_regex.iter().flatten() {
            if Regex::new(pattern)?.at_start(&current)?.is_some() {
                return Ok(true);
            }
        }
        if comma_list(&self.opts).iter().any(|option| option == "bind" || option == "rbind") {
            // A bind mount shows the device of the file system that its source is in.
            let source = real(&self.device);
            let holder =
                Path::new(&source).ancestors().find_map(|it| table.get(&escape(&it.to_string_lossy())));
            return Ok(holder.is_none_or(|holder| holder.get("device") == mounted.get("device")));
        }
        let wanted = match self.device.split_once('=') {
            Some(("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL", _)) => {
                tool("findfs").arg(&self.device).read(cx)?
            }
            // FUSE's `helper#source` shows as the source.
            _ => self.device.rsplit('#').next().unwrap_or_default().to_owned(),
        };
        let wanted = real(wanted.trim_end());
        let backing = current
            .strip_prefix("/dev/")
            .and_then(|it| fs::read_to_string(format!("/sys/block/{it}/loop/backing_file")).ok());
        let names = [real(&unescape(&current))].into_iter().chain(backing);
        Ok(names
            .into_iter()
            .any(|name| name.trim_end().trim_end_matches('/') == wanted.trim_end_matches('/')))
    }

    /// The options that are wanted and not in force, and those in force that only fstab's old entry asks for.
    pub fn stale_options(&self, mounted: &Value, written: &[String]) -> Vec<String> {
        let shown =
            ["opts", "superopts"].into_iter().filter_map(|key| mounted.get(key)).flat_map(system::texts);
        let shown: Vec<String> = shown.map(|option| self.as_shown(&option)).collect();
        let seen = |options: &[String]| -> Vec<String> {
            options
                .iter()
                .map(|option| self.as_shown(option))
                .filter(|option| !self.is_unseen(option))
                .collect()
        };
        let wanted = seen(&comma_list(&self.opts));
        let missing = wanted.iter().filter(|option| !shown.contains(option)).cloned();
        let key = |option: &str| option.split('=').next().map(str::to_owned);
        let is_dropped =
            |option: &String| shown.contains(option) && wanted.iter().all(|it| key(it) != key(option));
        let mut stale: Vec<String> = missing.chain(seen(written).into_iter().filter(is_dropped)).collect();
        stale.sort();
        stale
    }

    fn is_unseen(&self, option: &str) -> bool {
        let key = option.split('=').next().unwrap_or_default();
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

fn kibibytes(size: &str) -> Option<u64> {
    let (count, unit) = size.split_at_checked(size.len().checked_sub(1)?)?;
    count.parse::<u64>().ok()?.checked_mul(1 << (10 * "kmgt".find(&unit.to_lowercase())?))
}
