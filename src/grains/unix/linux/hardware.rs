//! Processors, memory, disks and firmware.

use std::path::Path;

use lang::map;
use lang::value::{Map, Value};

use super::{entries, read};
use crate::grains::probe::Probe;

pub const FIRMWARE_KEYS: &[&str] = &[
    "biosversion",
    "biosvendor",
    "biosreleasedate",
    "boardname",
    "productname",
    "manufacturer",
    "serialnumber",
    "uuid",
];

/// The file of each of [`FIRMWARE_KEYS`].
const FIRMWARE_FILES: [&str; FIRMWARE_KEYS.len()] = [
    "bios_version",
    "bios_vendor",
    "bios_date",
    "board_name",
    "product_name",
    "sys_vendor",
    "product_serial",
    "product_uuid",
];

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name.trim(), value.trim()))
}

pub fn processors(_: &Probe) -> Map {
    let text = read("/proc/cpuinfo").unwrap_or_default();
    let (mut count, mut model, mut flags) = (0, "Unknown", "");
    for (name, value) in fields(&text) {
        match name {
            "processor" => count += 1,
            "# processors" => count = value.parse().unwrap_or(count),
            "vendor_id" | "model name" | "cpu" => model = value,
            "flags" | "Features" => flags = value,
            _ => {}
        }
    }
    map! { "num_cpus" => count, "cpu_model" => model, "cpu_flags" => flags.split_whitespace().collect::<Value>() }
}

pub fn memory(_: &Probe) -> Map {
    let text = read("/proc/meminfo").unwrap_or_default();
    let mebibytes = |wanted| {
        let (_, size) = fields(&text).find(|(name, _)| *name == wanted)?;
        Some(size.split(' ').next()?.parse::<u64>().ok()? / 1024)
    };
    map! { "mem_total" => mebibytes("MemTotal").unwrap_or(0), "swap_total" => mebibytes("SwapTotal").unwrap_or(0) }
}

pub fn disks(_: &Probe) -> Map {
    let mut devices = entries("/sys/block");
    devices.retain(|device| device.read_link().is_ok_and(|target| !target.starts_with("../devices/virtual")));
    let with = |rotational: &str| -> Value {
        let fitting =
            devices.iter().filter(|it| read(it.join("queue/rotational")).as_deref() == Some(rotational));
        fitting.filter_map(|device| device.file_name()?.to_str()).collect()
    };
    map! { "disks" => with("1"), "ssds" => with("0") }
}

pub fn graphics(_: &Probe) -> Map {
    let mut devices = entries("/sys/bus/pci/devices");
    // Display controllers, and accelerators.
    devices.retain(|it| {
        read(it.join("class")).is_some_and(|it| it.starts_with("0x03") || it.starts_with("0x12"))
    });
    let database = || read("/usr/share/misc/pci.ids").or_else(|| read("/usr/share/hwdata/pci.ids"));
    let names = devices.first().and_then(|_| database()).unwrap_or_default();
    let describe = |device: &Path| {
        let [vendor, model] =
            ["vendor", "device"].map(|it| read(device.join(it)).unwrap_or_default().replace("0x", ""));
        let mut models = names
            .lines()
            .skip_while(|line| !line.starts_with(&vendor))
            .skip(1)
            .take_while(|line| line.starts_with(['\t', '#']));
        let name = models.find_map(|line| line.strip_prefix('\t')?.strip_prefix(&model));
        let vendor = match &*vendor {
            "10de" => "nvidia",
            "1002" | "1022" => "amd",
            "8086" => "intel",
            "15ad" => "vmware",
            "102b" => "matrox",
            "1a03" => "aspeed",
            _ => "unknown",
        };
        map! { "vendor" => vendor, "model" => name.map_or_else(|| format!("Device {model}"), |name| name.trim().into()) }
    };
    map! { "num_gpus" => devices.len(), "gpus" => devices.iter().map(|device| describe(device)).collect::<Value>() }
}

pub fn uefi(_: &Probe) -> Map {
    const VARIABLES: &str = "/sys/firmware/efi/efivars";
    let secure = std::fs::read(format!("{VARIABLES}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"));
    map! { "efi" => Path::new(VARIABLES).exists(), "efi-secure-boot" => secure.is_ok_and(|it| it.last() == Some(&1)) }
}

pub fn firmware(_: &Probe) -> Map {
    let values = FIRMWARE_KEYS.iter().zip(FIRMWARE_FILES).filter_map(|(&key, file)| {
        let value = read(format!("/sys/class/dmi/id/{file}"))?;
        Some((key, if key == "uuid" { value.to_lowercase() } else { value }))
    });
    values.collect()
}
