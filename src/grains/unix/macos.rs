//! The core grains of macOS, from its version file and `sysctl`.

#![allow(unsafe_code)]

use std::ffi::CStr;

use lang::map;
use lang::value::{Map, Value};

use super::{read, release_grains};
use crate::grains::probe::{Group, Probe};

pub const GROUPS: &[Group] = &[
    Group(&["os", "os_family", "init", "ps", "osarch"], basics),
    Group(&["osfullname", "osbuild", "osrelease", "osrelease_info", "osmajorrelease", "osfinger"], version),
    Group(&["num_cpus", "cpu_model", "cpu_flags", "mem_total", "swap_total"], hardware),
    Group(&["manufacturer", "productname", "virtual"], model),
];

fn basics(probe: &Probe) -> Map {
    map! { "os" => "MacOS", "os_family" => "MacOS", "init" => "launchd", "ps" => "ps auxwww", "osarch" => probe.text("cpuarch") }
}

fn version(_: &Probe) -> Map {
    let list = read("/System/Library/CoreServices/SystemVersion.plist").unwrap_or_default();
    let entry = |key: &str| {
        let (_, after) = list.split_once(&format!("<key>{key}</key>"))?;
        after.split_once("<string>")?.1.split('<').next()
    };
    let release = entry("ProductVersion").unwrap_or_default();
    let full_name = format!("{} {release}", entry("ProductName").unwrap_or("macOS"));
    let mut grains = release_grains("MacOS", &full_name, release);
    grains.extend(map! { "osfullname" => full_name, "osbuild" => entry("ProductBuildVersion") });
    grains
}

fn hardware(_: &Probe) -> Map {
    map! {
        "num_cpus" => number(c"hw.ncpu"),
        "cpu_model" => text(c"machdep.cpu.brand_string"),
        "cpu_flags" => text(c"machdep.cpu.features").split_whitespace().collect::<Value>(),
        "mem_total" => number(c"hw.memsize") >> 20,
        // The total is the first field of the record.
        "swap_total" => number(c"vm.swapusage") >> 20,
    }
}

fn model(_: &Probe) -> Map {
    let model = text(c"hw.model");
    let guest = if number(c"kern.hv_vmm_present") == 0 { "physical" } else { "virtual" };
    let kind = ["VMware", "Parallels", "VirtualBox"].into_iter().find(|name| model.contains(name));
    map! { "manufacturer" => "Apple Inc.", "virtual" => kind.unwrap_or(guest), "productname" => model }
}

fn text(name: &CStr) -> String {
    CStr::from_bytes_until_nul(&sysctl(name)).unwrap_or_default().to_string_lossy().into_owned()
}

/// Every Mac is little-endian, so a narrower number reads the same with the zeroes after it.
fn number(name: &CStr) -> u64 {
    sysctl(name).first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// The bytes of a setting, followed by zeroes; only zeroes if there is no such setting.
fn sysctl(name: &CStr) -> [u8; 1024] {
    let mut bytes = [0; 1024];
    let mut size = bytes.len() - 1;
    // SAFETY: the buffer holds `size` bytes, and no new value is given.
    unsafe {
        libc::sysctlbyname(name.as_ptr(), bytes.as_mut_ptr().cast(), &mut size, std::ptr::null_mut(), 0)
    };
    bytes
}
