//! The core grains of Windows, from the registry and the environment.

#![allow(unsafe_code)]

use std::{env, ptr};

use lang::map;
use lang::value::Map;
use windows_sys::Win32::System::Registry::{
    HKEY_LOCAL_MACHINE, RRF_RT_REG_DWORD, RRF_RT_REG_SZ, RegGetValueW,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

use super::common::release_parts;
use super::probe::{Group, Probe};

const VERSION: &str = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion";
const BIOS: &str = r"HARDWARE\DESCRIPTION\System\BIOS";

const GROUPS: &[Group] = &[
    Group(&["kernel", "os", "os_family", "init", "ps", "cpuarch", "osarch", "shell", "username"], basics),
    Group(
        &[
            "osfullname",
            "osrelease",
            "osrelease_info",
            "osfinger",
            "osversion",
            "kernelrelease",
            "kernelversion",
        ],
        version,
    ),
    Group(&["num_cpus", "cpu_model"], processors),
    Group(&["mem_total", "swap_total"], memory),
    Group(&["manufacturer", "productname", "biosversion", "virtual"], firmware),
];

pub fn groups() -> impl Iterator<Item = &'static Group> {
    GROUPS.iter()
}

fn basics(_: &Probe) -> Map {
    let architecture =
        env::var("PROCESSOR_ARCHITEW6432").or_else(|_| env::var("PROCESSOR_ARCHITECTURE")).ok();
    map! {
        "kernel" => "Windows",
        "os" => "Windows",
        "os_family" => "Windows",
        "init" => "Windows",
        "ps" => "tasklist.exe",
        "cpuarch" => architecture.clone(),
        "osarch" => architecture,
        "shell" => env::var("COMSPEC").unwrap_or_else(|_| r"C:\Windows\system32\cmd.exe".into()),
        "username" => env::var("USERNAME").ok(),
    }
}

fn version(_: &Probe) -> Map {
    let build = text(VERSION, "CurrentBuildNumber").and_then(|build| build.parse().ok()).unwrap_or(0);
    let numbers =
        number(VERSION, "CurrentMajorVersionNumber").zip(number(VERSION, "CurrentMinorVersionNumber"));
    let kernel =
        numbers.map(|(major, minor)| format!("{major}.{minor}")).or_else(|| text(VERSION, "CurrentVersion"));
    describe(&text(VERSION, "ProductName").unwrap_or_default(), &kernel.unwrap_or_default(), build)
}

fn describe(product: &str, kernel: &str, build: u32) -> Map {
    // Windows 11 kept the name of Windows 10 in the registry.
    let product =
        if build >= 22000 { product.replace("Windows 10", "Windows 11") } else { product.to_owned() };
    let number = product.split(' ').rfind(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let revision = product.split(' ').find(|word| *word == "R2").unwrap_or_default();
    let (release, parts) = if product.contains("Server") {
        let year = number.unwrap_or("2019");
        let parts = [year, revision.trim_start_matches('R')].into_iter().filter(|part| !part.is_empty());
        (format!("{year}Server{revision}"), release_parts(parts))
    } else {
        let number = number.unwrap_or("Unknown");
        (number.to_owned(), release_parts(number.split('.')))
    };
    let version = format!("{kernel}.{build}");
    map! {
        "osfullname" => format!("Microsoft {}", product.trim_start_matches("Microsoft ")),
        "osfinger" => format!("Windows-{release}"),
        "osrelease" => release,
        "osrelease_info" => parts,
        "osversion" => &version,
        "kernelrelease" => &version,
        "kernelversion" => &version,
    }
}

fn processors(_: &Probe) -> Map {
    let model = text(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0", "ProcessorNameString");
    let count = env::var("NUMBER_OF_PROCESSORS").ok().and_then(|count| count.parse::<u32>().ok());
    map! { "num_cpus" => count.unwrap_or(1), "cpu_model" => model.as_deref().unwrap_or("Unknown").trim() }
}

fn memory(_: &Probe) -> Map {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the record states its own size. If the call fails, the figures stay zero.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    let swap = status.ullTotalPageFile.saturating_sub(status.ullTotalPhys);
    map! { "mem_total" => status.ullTotalPhys >> 20, "swap_total" => swap >> 20 }
}

fn firmware(_: &Probe) -> Map {
    const HYPERVISORS: [(&str, &str); 7] = [
        ("QEMU", "kvm"),
        ("KVM", "kvm"),
        ("VirtualBox", "VirtualBox"),
        ("VMware", "VMware"),
        ("Virtual Machine", "VirtualPC"),
        ("Parallels", "Parallels"),
        ("Xen", "Xen"),
    ];
    let (maker, product) = (text(BIOS, "SystemManufacturer"), text(BIOS, "SystemProductName"));
    let says = |mark: &str| maker.iter().chain(&product).any(|name| name.contains(mark));
    map! {
        "virtual" => HYPERVISORS.iter().find(|(mark, _)| says(mark)).map_or("physical", |(_, name)| name),
        "manufacturer" => maker,
        "productname" => product,
        "biosversion" => text(BIOS, "BIOSVersion"),
    }
}

fn text(key: &str, name: &str) -> Option<String> {
    let units = read(key, name, RRF_RT_REG_SZ)?;
    Some(String::from_utf16_lossy(units.split(|&unit| unit == 0).next()?))
}

fn number(key: &str, name: &str) -> Option<u32> {
    read(key, name, RRF_RT_REG_DWORD).map(|units| u32::from(units[0]) | u32::from(units[1]) << 16)
}

/// A short value below `HKEY_LOCAL_MACHINE`, followed by zeroes.
fn read(key: &str, name: &str, kind: u32) -> Option<[u16; 512]> {
    let [key, name] = [key, name].map(|text| text.encode_utf16().chain([0]).collect::<Vec<_>>());
    let mut units = [0_u16; 512];
    let mut size = size_of_val(&units) as u32;
    // SAFETY: both names end with a zero, and the buffer holds `size` bytes.
    let status = unsafe {
        let buffer = units.as_mut_ptr().cast();
        RegGetValueW(
            HKEY_LOCAL_MACHINE,
            key.as_ptr(),
            name.as_ptr(),
            kind,
            ptr::null_mut(),
            buffer,
            &mut size,
        )
    };
    (status == 0).then_some(units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_named_as_salt_names_them() {
        for (product, build, release, parts) in [
            ("Windows 10 Pro", 19045, "10", "[10]"),
            ("Windows 10 Pro", 22631, "11", "[11]"),
            ("Windows Server 2022 Datacenter", 20348, "2022Server", "[2022]"),
            ("Windows Server 2012 R2 Standard", 9600, "2012ServerR2", "[2012, 2]"),
        ] {
            let grains = describe(product, "10.0", build);
            assert_eq!(grains.get_str("osrelease"), Some(release));
            assert_eq!(grains.get("osrelease_info").unwrap().to_string(), parts);
        }
    }
}
