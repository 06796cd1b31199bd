//! The states that manage an entry of fstab, by its device.

use super::states::{call, stepwise, without_final_slash};
use super::{escape, fstab};
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::tool;

pub fn register(module: &mut Module) {
    module.state("fstab_present", present, "Makes sure that fstab has an entry, and mounts a new one.");
    module.state("fstab_absent", absent, "Makes sure that fstab lacks an entry. Unmounts nothing.");
}

arguments! {
    struct Present {
        /// The device.
        name: String,
        /// The mount point.
        fs_file: String,
        fs_vfstype: String,
        fs_mntops: Value = "defaults",
        fs_freq: Value = 0,
        fs_passno: Value = 0,
        /// Write the device as its `device`, `label`, `uuid`, `partlabel` or `partuuid`.
        mount_by: Option<String>,
        config: String = "/etc/fstab",
        mount: bool = true,
        match_on: Value = "auto",
        /// Leave an entry that is found as it is.
        not_change: bool = false,
        /// Means something only on AIX.
        fs_mount: bool = true,
    }

    struct Absent {
        name: String,
        fs_file: String,
        mount_by: Option<String>,
        config: String = "/etc/fstab",
    }
}

/// Another name of a device, as `blkid` knows it.
fn device_by(cx: &Cx, name: &str, mount_by: Option<&str>) -> Result<String> {
    let Some(tag) = mount_by.map(str::to_uppercase) else { return Ok(name.into()) };
    if name.starts_with(&format!("{tag}=")) || (tag == "DEVICE" && name.starts_with('/')) {
        return Ok(name.into());
    }
    let shown =
        if tag == "DEVICE" { vec!["-o", "device"] } else { vec!["-o", "value", "-s", operand(&tag)?] };
    let blkid = tool("blkid").args(shown).args((!name.starts_with('/')).then_some("-t")).arg(operand(name)?);
    match blkid.run(cx)?.stdout.lines().collect::<Vec<_>>()[..] {
        [device] if tag == "DEVICE" => Ok(device.into()),
        [value] => Ok(format!("{tag}={value}")),
        _ => bail!("blkid does not find one device {name} that has a {tag}"),
    }
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let Present { fs_vfstype: fstype, fs_mntops: opts, config, fs_mount: _aix, .. } = &args;
    let (device, point) =
        (device_by(cx, &args.name, args.mount_by.as_deref())?, without_final_slash(&args.fs_file));
    let entry = args![
        point, &device, fstype, opts, &args.fs_freq, &args.fs_passno, config;
        "test" => cx.test(), "match_on" => &args.match_on, "not_change" => args.not_change,
    ];
    let outcome = cx.call("mount.set_fstab", entry)?;
    match &*outcome.text() {
        "present" => return Ok(StateResult::ok(format!("{point} is already in {config}"))),
        "new" | "change" if cx.test() => {
            return Ok(StateResult::pending(format!("Would write the entry of {point} in {config}")));
        }
        "new" | "change" => {}
        other => bail!("mount.set_fstab failed: {other}"),
    }
    stepwise(|result| {
        result.note(&format!("Wrote the entry of {point} in {config}"));
        result.changes.insert("persist", &outcome);
        if args.mount
            && outcome == *"new"
            && fstype != "swap"
            && !super::active(cx, false)?.contains(&escape(point))
        {
            // `mount` looks a mount point up in the system's table only.
            let how = if config == "/etc/fstab" {
                args![point]
            } else {
                args![point, &device, false, fstype, opts]
            };
            call(cx, "mount.mount", how)?;
            result.note(&format!("Mounted {device} on {point}"));
        }
        Ok(())
    })
}

fn absent(cx: &Cx, Absent { name, fs_file, mount_by, config }: Absent) -> Result<StateResult> {
    let point = without_final_slash(&fs_file);
    cx.manages(config.as_ref(), Aspect::Content);
    let devices = fstab::devices_at(&config, point)?;
    // A device that is gone can't be looked up, and need not be once its entry is gone too.
    let device = if devices.is_empty() { name } else { device_by(cx, &name, mount_by.as_deref())? };
    if !devices.contains(&escape(&device)) {
        return Ok(StateResult::ok(format!("{config} has no entry for {device} on {point}")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Would remove the entry of {point} from {config}")));
    }
    call(cx, "mount.rm_fstab", args![point, device, &config])?;
    let report = StateResult::ok(format!("Removed the entry of {point} from {config}"));
    Ok(report.with_changes(map! { "persist" => "removed" }))
}
