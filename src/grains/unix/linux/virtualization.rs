//! Whether this is a container or a virtual machine, by the signs that `systemd-detect-virt` goes by.

use std::path::Path;

use lang::map;
use lang::value::Map;

use super::read;
use crate::grains::probe::Probe;

/// The grains `virtual` and `virtual_subtype`.
type Kind = (&'static str, Option<&'static str>);

/// A mark in the firmware's names of the maker and the product. The more specific come first.
const FIRMWARE: &[(&str, Kind)] = &[
    ("VirtualBox", ("VirtualBox", None)),
    ("RHEV Hypervisor", ("kvm", Some("rhev"))),
    ("oVirt", ("kvm", Some("ovirt"))),
    ("Google Compute Engine", ("gce", None)),
    ("Amazon EC2", ("Nitro", Some("Amazon EC2"))),
    ("Nutanix AHV", ("kvm", Some("Nutanix AHV"))),
    ("HVM domU", ("xen", Some("Xen HVM DomU"))),
    ("BHYVE", ("bhyve", None)),
    ("VMware", ("VMware", None)),
    ("Microsoft Corporation Virtual Machine", ("VirtualPC", None)),
    ("Parallels", ("Parallels", None)),
    ("KVM", ("kvm", None)),
    ("QEMU", ("kvm", None)),
    ("OpenStack", ("kvm", None)),
];

pub fn detect(probe: &Probe) -> Map {
    let (kind, subtype) = container().or_else(|| machine(probe)).unwrap_or(("physical", None));
    let mut grains = map! { "virtual" => kind };
    grains.extend(subtype.map(|subtype| ("virtual_subtype", subtype)));
    grains
}

fn container() -> Option<Kind> {
    let exists = |path| Path::new(path).exists();
    let declared = read("/run/systemd/container").or_else(|| {
        read("/proc/1/environ")?.split('\0').find_map(|it| it.strip_prefix("container=")).map(Into::into)
    });
    let groups = read("/proc/1/cgroup").unwrap_or_default();
    Some(match declared.as_deref().unwrap_or_default() {
        "systemd-nspawn" => ("systemd-nspawn", None),
        name if name.starts_with("lxc") || groups.contains(":/lxc/") => ("container", Some("LXC")),
        name if name == "podman" || exists("/run/.containerenv") => ("container", Some("Podman")),
        name if name == "docker" || exists("/.dockerenv") || groups.contains("/docker") => {
            ("container", Some("Docker"))
        }
        _ if groups.contains(":/kubepods") => ("container", Some("kubernetes")),
        _ if exists("/proc/vz/veinfo") && !exists("/proc/vz/version") => ("openvzve", None),
        _ => return None,
    })
}

fn machine(probe: &Probe) -> Option<Kind> {
    let firmware = format!("{} {}", probe.text("manufacturer"), probe.text("productname"));
    if let Some((_, kind)) = FIRMWARE.iter().find(|(mark, _)| firmware.contains(mark)) {
        return Some(*kind);
    }
    if read("/sys/hypervisor/type").as_deref() == Some("xen") {
        let controls = read("/proc/xen/capabilities").is_some_and(|it| it.contains("control_d"));
        return Some(("xen", Some(if controls { "Xen Dom0" } else { "Xen PV DomU" })));
    }
    let clocks =
        read("/sys/devices/system/clocksource/clocksource0/available_clocksource").unwrap_or_default();
    let is_guest =
        || probe.get("cpu_flags").is_some_and(|flags| flags.as_items().iter().any(|it| it == "hypervisor"));
    if clocks.contains("kvm-clock") { Some(("kvm", None)) } else { is_guest().then_some(("virtual", None)) }
}
