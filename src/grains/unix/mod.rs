//! The core grains that Linux and macOS share.

#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "linux/mod.rs")]
mod system;

use std::net::IpAddr;
use std::path::Path;
use std::{env, fs};

use lang::map;
use lang::value::{Map, Value};

use super::common::release_parts;
use super::probe::{Group, Probe};
use crate::os::accounts;

const GROUPS: &[Group] = &[
    Group(&["kernel", "kernelrelease", "kernelversion", "cpuarch"], kernel),
    Group(&["uid", "gid", "username", "groupname", "shell"], account),
    Group(&["locale_info"], locale),
    Group(&["dns"], dns),
];

pub fn groups() -> impl Iterator<Item = &'static Group> {
    GROUPS.iter().chain(system::GROUPS)
}

/// The text of a small system file, without the space around it.
fn read(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn kernel(_: &Probe) -> Map {
    let Ok(names) = nix::sys::utsname::uname() else { return Map::new() };
    map! {
        "kernel" => names.sysname().to_string_lossy(),
        "kernelrelease" => names.release().to_string_lossy(),
        "kernelversion" => names.version().to_string_lossy(),
        "cpuarch" => names.machine().to_string_lossy(),
    }
}

fn account(_: &Probe) -> Map {
    let (uid, gid) = (accounts::current_uid(), accounts::current_gid());
    map! {
        "uid" => uid,
        "gid" => gid,
        "username" => accounts::user_by_id(uid).map(|user| user.name),
        "groupname" => accounts::group_by_id(gid).map(|group| group.name),
        "shell" => env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into()),
    }
}

fn locale(_: &Probe) -> Map {
    let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set).unwrap_or_else(|| "C".into());
    let (language, encoding) = locale.split_once('.').unwrap_or((&locale, "UTF-8"));
    let info = map! {
        "defaultlanguage" => if matches!(language, "C" | "POSIX") { "en_US" } else { language },
        "defaultencoding" => encoding.replace("utf8", "UTF-8"),
        "detectedencoding" => "utf-8",
        "timezone" => zone_abbreviation().unwrap_or_else(|| "unknown".into()),
    };
    map! { "locale_info" => info }
}

#[allow(unsafe_code)]
fn zone_abbreviation() -> Option<String> {
    // SAFETY: `tm` is plain data. `localtime_r` fills it, and leaves a C string or null as the zone's name.
    unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        let zone = libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut local).as_ref()?.tm_zone;
        (!zone.is_null()).then(|| std::ffi::CStr::from_ptr(zone).to_string_lossy().into_owned())
    }
}

fn dns(_: &Probe) -> Map {
    let text = read("/run/systemd/resolve/resolv.conf").or_else(|| read("/etc/resolv.conf"));
    text.map(|text| ("dns", resolver_settings(&text))).into_iter().collect()
}

fn resolver_settings(text: &str) -> Map {
    let (mut servers, mut options, mut sortlist) = (Vec::<IpAddr>::new(), Vec::new(), Vec::new());
    let (mut domain, mut search) = ("", Vec::new());
    for line in text.lines() {
        let words: Vec<&str> =
            line.split_whitespace().take_while(|word| !word.starts_with(['#', ';'])).collect();
        match words[..] {
            ["nameserver", server, ..] => {
                servers.extend(server.parse::<IpAddr>().ok().filter(|it| !servers.contains(it)))
            }
            ["domain", name, ..] => domain = name,
            ["search", ref names @ ..] => search = names.to_vec(),
            ["sortlist", ref networks @ ..] => sortlist.extend_from_slice(networks),
            ["options", option, ..] if !options.contains(&option) => options.push(option),
            _ => {}
        }
    }
    let of = |family: fn(&IpAddr) -> bool| {
        servers.iter().filter(|it| family(it)).map(IpAddr::to_string).collect::<Value>()
    };
    map! {
        "nameservers" => of(|_| true),
        "ip4_nameservers" => of(IpAddr::is_ipv4),
        "ip6_nameservers" => of(IpAddr::is_ipv6),
        "sortlist" => sortlist,
        "domain" => domain,
        "search" => search,
        "options" => options,
    }
}

/// `osrelease` and the grains that follow from it.
fn release_grains(os: &str, full_name: &str, release: &str) -> Map {
    let mut grains = map! { "osrelease" => release };
    if !release.is_empty() {
        let parts = release_parts(release.split('.'));
        let name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
        let number = if matches!(os, "Ubuntu" | "Pop" | "NixOS") { release.into() } else { parts[0].text() };
        grains.insert("osfinger", format!("{name}-{number}"));
        grains.extend(parts[0].as_i64().map(|major| ("osmajorrelease", major)));
        grains.insert("osrelease_info", parts);
    }
    grains
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolver_settings_skip_comments_and_repeats() {
        let text = "nameserver 10.0.0.1 # a\n;nameserver 10.0.0.2\nnameserver ::1\nnameserver 10.0.0.1\nsearch a b\n";
        let settings = resolver_settings(text);
        assert_eq!(settings.get("nameservers"), Some(&vec!["10.0.0.1", "::1"].into()));
        assert_eq!(settings.get("ip6_nameservers"), Some(&vec!["::1"].into()));
        assert_eq!(settings.get("search"), Some(&vec!["a", "b"].into()));
    }
}
