//! The core grains of Linux, from `/etc`, `/proc` and `/sys`.

mod distribution;
mod hardware;
mod virtualization;

use std::ffi::CStr;
use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use lang::map;
use lang::value::{Map, Value};

use super::read;
use crate::grains::common::on_path;
use crate::grains::probe::{Group, Probe};

pub const GROUPS: &[Group] = &[
    Group(distribution::KEYS, |_| distribution::detect(&|path| read(path))),
    Group(&["osarch"], package_architecture),
    Group(&["init"], |_| map! { "init" => init_system() }),
    Group(&["systemd"], systemd),
    Group(&["selinux"], selinux),
    Group(&["machine_id", "kernelparams", "ps", "transactional"], installation),
    Group(&["ip_gw", "ip4_gw", "ip6_gw"], gateways),
    Group(&["virtual", "virtual_subtype"], virtualization::detect),
    Group(&["num_cpus", "cpu_model", "cpu_flags"], hardware::processors),
    Group(&["mem_total", "swap_total"], hardware::memory),
    Group(&["disks", "ssds"], hardware::disks),
    Group(&["num_gpus", "gpus"], hardware::graphics),
    Group(&["efi", "efi-secure-boot"], hardware::uefi),
    Group(hardware::FIRMWARE_KEYS, hardware::firmware),
];

/// The paths in a folder, sorted; none if it can't be read.
fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn package_architecture(probe: &Probe) -> Map {
    let name = match (probe.text("os_family"), probe.text("cpuarch")) {
        ("Debian", machine) => debian_architecture().unwrap_or(machine),
        ("RedHat" | "Suse", "ppc64le") => "powerpc64le",
        (_, machine) => machine,
    };
    map! { "osarch" => name }
}

/// What `dpkg` was built for, by its ELF header. The kernel's word won't do: it may be wider than the system.
fn debian_architecture() -> Option<&'static str> {
    let mut header = [0; 40];
    fs::File::open("/usr/bin/dpkg")
        .or_else(|_| fs::File::open("/bin/sh"))
        .ok()?
        .read_exact(&mut header)
        .ok()?;
    let (wide, little) = (header[4] == 2, header[5] == 1);
    let hard_float = header[37] & 4 != 0;
    Some(match u16::from_ne_bytes([header[18], header[19]]) {
        3 => "i386",
        8 if wide => "mips64el",
        8 => "mipsel",
        21 if little => "ppc64el",
        21 => "ppc64",
        22 => "s390x",
        40 if hard_float => "armhf",
        40 => "armel",
        62 if wide => "amd64",
        62 => "x32",
        183 => "arm64",
        243 => "riscv64",
        258 => "loong64",
        _ => return None,
    })
}

fn init_system() -> &'static str {
    if Path::new("/run/systemd/system").exists() {
        return "systemd";
    }
    let command = read("/proc/1/cmdline").unwrap_or_default();
    let words: Vec<&str> = command.split(['\0', ' ']).collect();
    if let Some(init) = on_path(words[0]).filter(|path| path.to_string_lossy().ends_with("bin/init")) {
        let program = read(init).unwrap_or_default().to_ascii_lowercase();
        return ["upstart", "sysvinit", "systemd"]
            .into_iter()
            .find(|it| program.contains(it))
            .unwrap_or("unknown");
    }
    [
        ("supervisord", "supervisord"),
        ("dumb-init", "dumb-init"),
        ("tini", "tini"),
        ("runit", "runit"),
        ("my_init", "runit"),
    ]
    .into_iter()
    .find(|(program, _)| words.iter().any(|word| Path::new(word).ends_with(program)))
    .map_or("unknown", |(_, name)| name)
}

/// What `systemctl --version` prints is in the name and the text of systemd's own library.
fn systemd(probe: &Probe) -> Map {
    let multiarch = format!("/usr/lib/{}-linux-gnu/systemd", probe.text("cpuarch"));
    let folders = ["/usr/lib/systemd", "/usr/lib64/systemd", "/lib/systemd", &multiarch];
    let found = folders.into_iter().flat_map(entries).find_map(|path| {
        let version =
            path.file_name()?.to_str()?.strip_prefix("libsystemd-shared-")?.split(['.', '-']).next()?;
        let features = systemd_features(&fs::File::open(&path).ok()?);
        Some(map! { "version" => version, "features" => features.unwrap_or_default() })
    });
    found.map(|systemd| ("systemd", systemd)).into_iter().collect()
}

/// The text that begins `+PAM` or `-PAM`. Holding the library's megabytes whole would cost more than all other grains.
fn systemd_features(library: &fs::File) -> Option<String> {
    const LONGEST: usize = 4 << 10;
    let mut window = vec![0; 64 << 10];
    for start in (0..).step_by(window.len() - LONGEST) {
        let length = library.read_at(&mut window, start).ok().filter(|length| *length > 0)?;
        let window = &window[..length];
        let mut places = memchr::memmem::find_iter(window, b"PAM ");
        let place = places.find(|&place| matches!(window[..place], [.., 0, b'+' | b'-']));
        if let Some(text) = place.and_then(|place| CStr::from_bytes_until_nul(&window[place - 1..]).ok()) {
            return Some(text.to_string_lossy().into_owned());
        }
    }
    None
}

/// Trees take the grain's presence to mean that the tools are installed.
fn selinux(_: &Probe) -> Map {
    if on_path("selinuxenabled").is_none() && !Path::new("/usr/sbin/selinuxenabled").exists() {
        return Map::new();
    }
    let mode = match read("/sys/fs/selinux/enforce").as_deref() {
        Some("1") => "Enforcing",
        Some(_) => "Permissive",
        None => "Disabled",
    };
    map! { "selinux" => map! { "enabled" => mode != "Disabled", "enforced" => mode } }
}

fn installation(_: &Probe) -> Map {
    let words = read("/proc/cmdline").and_then(|line| shlex::split(&line)).unwrap_or_default();
    let parameter = |word: &String| match word.split('=').collect::<Vec<_>>()[..] {
        [name, value] => vec![Some(name), Some(value)].into(),
        ref parts => Value::from(vec![Some(parts[0]), None]),
    };
    let mut grains = map! {
        "kernelparams" => words.iter().map(parameter).collect::<Value>(),
        "ps" => "ps -efHww",
        "transactional" => on_path("transactional-update").is_some(),
    };
    let id = read("/etc/machine-id").or_else(|| read("/var/lib/dbus/machine-id"));
    grains.extend(id.map(|id| ("machine_id", id)));
    grains
}

/// Each is the gateway's address, true for a default route without one, or false.
fn gateways(_: &Probe) -> Map {
    let rows = |path| -> Vec<Vec<String>> {
        read(path)
            .unwrap_or_default()
            .lines()
            .map(|row| row.split_whitespace().map(Into::into).collect())
            .collect()
    };
    let v4 = rows("/proc/net/route").into_iter().find_map(|row| match &row[..] {
        [_, _, via, _, _, _, _, mask, ..] if mask == "00000000" => {
            Some(Ipv4Addr::from(u32::from_str_radix(via, 16).ok()?.to_ne_bytes()).into())
        }
        _ => None,
    });
    let v6 = rows("/proc/net/ipv6_route").into_iter().find_map(|row| match &row[..] {
        [_, prefix, _, _, via, .., device] if prefix == "00" && device != "lo" => {
            Some(Ipv6Addr::from(u128::from_str_radix(via, 16).ok()?).into())
        }
        _ => None,
    });
    let shown = |gateway: Option<std::net::IpAddr>| match gateway {
        Some(via) if !via.is_unspecified() => Value::from(via.to_string()),
        route => route.is_some().into(),
    };
    map! { "ip_gw" => v4.or(v6).is_some(), "ip4_gw" => shown(v4), "ip6_gw" => shown(v6) }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    #[test]
    fn systemds_features_are_found_wherever_they_lie() {
        let features = |before: usize, text: &str| {
            let mut library = tempfile::tempfile().unwrap();
            write!(library, "{}\0no +PAM here\0{text}\0", "x".repeat(before)).unwrap();
            super::systemd_features(&library)
        };
        for before in [0, 200_000].into_iter().chain(61_410..61_440).chain(65_500..65_540) {
            assert_eq!(features(before, "-PAM +AUDIT").as_deref(), Some("-PAM +AUDIT"), "{before}");
        }
        assert_eq!(features(70_000, "PAM"), None);
    }
}
