//! The `mount` states.

use std::path::Path;

use super::compare::{Mounted, listed_options, real, real_device};
use super::escape;
use crate::function::prelude::*;
use crate::tools::system::{self, comma_list};

pub fn register(module: &mut Module) {
    module
        .state("mounted", mounted, "Makes sure that a file system is mounted, and is in fstab.")
        .validates(validate)
        .lenient();
    module.state("unmounted", unmounted, "Makes sure that nothing is mounted on a path.").lenient();
    module.state("swap", swap, "Makes sure that a swap area is in use, and is in fstab.");
    module
        .state("mod_watch", mod_watch, "Remounts a file system when a watched state has changed.")
        .lenient();
}

arguments! {
    struct Unmounted {
        name: String,
        device: Option<String>,
        config: String = "/etc/fstab",
        /// Remove its entry from fstab too.
        persist: bool = false,
        user: Option<String>,
    }

    struct Swap {
        name: String,
        persist: bool = true,
        config: String = "/etc/fstab",
    }

    struct Watch {
        arguments: Keywords,
    }
}

/// Runs the steps of a state. If one fails, the changes of those before it are still reported.
pub fn stepwise(steps: impl FnOnce(&mut StateResult) -> Result<()>) -> Result<StateResult> {
    let mut result = StateResult::ok("");
    if let Err(error) = steps(&mut result) {
        result.result = Some(false);
        result.note(&error.to_string());
    }
    Ok(result)
}

/// Notes a step, and tells whether to take it.
fn goes_ahead(cx: &Cx, result: &mut StateResult, step: &str) -> bool {
    result.note(&format!("{} {step}", if cx.test() { "Would" } else { "Had to" }));
    if cx.test() {
        result.result = None;
    }
    !cx.test()
}

/// Salt's mount functions return true, or else what went wrong.
pub fn call(cx: &Cx, function: &str, args: Args) -> Result<()> {
    match cx.call(function, args)? {
        Value::Bool(true) => Ok(()),
        said => bail!("{function} failed: {said}"),
    }
}

fn active(cx: &Cx) -> Result<Map> {
    Map::from_value(cx.call("mount.active", args![; "extended" => true])?)
}

pub fn without_final_slash(path: &str) -> &str {
    if path == "/" { path } else { path.trim_end_matches('/') }
}

fn persist(cx: &Cx, result: &mut StateResult, mut entry: Args) -> Result<()> {
    entry.keywords.insert("test", cx.test());
    let change = match &*cx.call("mount.set_fstab", entry)?.text() {
        "present" => {
            result.note("Its entry in fstab is as it should be");
            return Ok(());
        }
        "new" => "new",
        "change" => "update",
        other => bail!("mount.set_fstab failed: {other}"),
    };
    if goes_ahead(cx, result, "write its entry in fstab") {
        result.changes.insert("persist", change);
    }
    Ok(())
}

impl Mounted {
    fn arguments(&self) -> Args {
        let (point, options) = (real(&self.name), comma_list(&self.opts));
        args![point, &self.device, self.mkmnt, &self.fstype, options; "user" => self.user.clone()]
    }

    fn unmount(&self, cx: &Cx) -> Result<()> {
        call(cx, "mount.umount", args![real(&self.name); "user" => self.user.clone()])
    }

    fn attach(&self, cx: &Cx, result: &mut StateResult) -> Result<()> {
        if let Some(current) = active(cx)?.get(&escape(&real(&self.name))) {
            if self.has_device(cx, current)? {
                return self.adjust(cx, result, current);
            }
            if !goes_ahead(cx, result, "unmount another device") {
                return Ok(());
            }
            self.unmount(cx)?;
            let (wanted, old) = (&self.device, Value::from(current.get("device")));
            let change =
                format!("Forced unmount because devices don't match. Wanted: {wanted}, current: {old}");
            result.changes.insert("umount", change);
        }
        if goes_ahead(cx, result, &format!("mount {}", self.name)) {
            if !self.mkmnt && !Path::new(&self.name).exists() {
                bail!("the mount point {} does not exist, and 'mkmnt' is off", self.name);
            }
            call(cx, "mount.mount", self.arguments())?;
            result.changes.insert("mount", true);
        }
        Ok(())
    }

    /// Brings the options of a mount into line.
    fn adjust(&self, cx: &Cx, result: &mut StateResult, current: &Value) -> Result<()> {
        let fstab = if self.persist { cx.call("mount.fstab", args![&self.config])? } else { Value::Null };
        let written = fstab.get(&escape(&self.name)).and_then(|entry| entry.get("opts")).map(system::texts);
        let stale = self.stale_options(current, &written.unwrap_or_default());
        let named = stale.join(",");
        if stale.is_empty() {
            result.note("Target was already mounted");
        } else if !goes_ahead(cx, result, &format!("remount for the options {named}")) {
            return Ok(());
        } else if ["nfs", "cvfs", "fuse"].iter().any(|kind| self.fstype.starts_with(kind)) {
            // These file systems take no new options while they are mounted.
            self.unmount(cx)
                .or_else(|_| call(cx, "mount.umount", args![real(&self.name); "lazy" => true]))?;
            call(cx, "mount.mount", self.arguments())?;
            result
                .changes
                .insert("umount", format!("Forced unmount and mount because options ({named}) changed"));
        } else {
            self.remount(cx, result, current, &stale)?;
        }
        Ok(())
    }

    /// The kernel takes some options and ignores them, so only its table tells what has changed.
    fn remount(&self, cx: &Cx, result: &mut StateResult, before: &Value, stale: &[String]) -> Result<()> {
        let mut options = comma_list(&self.opts);
        // A remount that says nothing of access times keeps them as they are, unlike the other flags.
        if stale.iter().any(|option| option.ends_with("atime") && !options.contains(option)) {
            options.insert(0, "relatime".into());
        }
        let (point, named) = (real(&self.name), stale.join(","));
        let how = args![&point, &self.device, self.mkmnt, &self.fstype, options; "user" => self.user.clone()];
        call(cx, "mount.remount", how)?;
        if active(cx)?.get(&escape(&point)).map(listed_options) == Some(listed_options(before)) {
            result.note("That changed nothing that the kernel shows");
        } else {
            result.changes.insert("umount", format!("Forced remount because options ({named}) changed"));
        }
        if let Some(option) = stale.iter().find(|option| self.is_fixed(option)) {
            // The state goes on to write fstab, so that the next boot mends it.
            result.result = Some(false);
            result.note(&format!("{option} can't be changed on a {} until it is unmounted", self.fstype));
        }
        Ok(())
    }
}

fn validate(_: &Cx, args: Mounted) -> Result<()> {
    if [&args.name, &args.device, &args.fstype].iter().any(|given| given.is_empty()) {
        bail!("name, device and fstype must not be empty");
    }
    Ok(())
}

fn mounted(cx: &Cx, mut args: Mounted) -> Result<StateResult> {
    args.name = without_final_slash(&args.name).to_owned();
    stepwise(|result| {
        if args.mount {
            args.attach(cx, result)?;
        } else if args.mkmnt
            && !Path::new(&args.name).exists()
            && goes_ahead(cx, result, "make the mount point")
        {
            super::make_mount_point(cx, &args.name, args.user.as_deref())?;
        }
        if !args.persist {
            return Ok(());
        }
        let Mounted { name, device, fstype, opts, dump, pass_num, config, match_on, .. } = &args;
        let match_on = if *match_on == ["auto"] { Value::from("auto") } else { match_on.clone().into() };
        let entry = args![
            name, device, fstype, comma_list(opts), dump, pass_num, config;
            "match_on" => match_on,
        ];
        persist(cx, result, entry)
    })
}

fn unmounted(cx: &Cx, args: Unmounted) -> Result<StateResult> {
    let name = without_final_slash(&args.name);
    stepwise(|result| {
        if !active(cx)?.contains(&escape(&real(name))) {
            result.note("Target was already unmounted");
        } else if goes_ahead(cx, result, &format!("unmount {name}")) {
            call(cx, "mount.umount", args![real(name), args.device.clone(); "user" => args.user.clone()])?;
            result.changes.insert("umount", true);
        }
        let fstab = if args.persist { cx.call("mount.fstab", args![&args.config])? } else { Value::Null };
        let written = fstab.get(&escape(name)).and_then(|entry| entry.get("device"));
        let is_written =
            written.is_some_and(|it| args.device.as_ref().is_none_or(|device| *it == *escape(device)));
        if is_written && goes_ahead(cx, result, "remove its entry from fstab") {
            call(cx, "mount.rm_fstab", args![name, args.device.clone(), &args.config])?;
            result.changes.insert("persist", "purged");
        }
        Ok(())
    })
}

fn swap(cx: &Cx, Swap { name, persist: lasting, config }: Swap) -> Result<StateResult> {
    // An earlier state may be what makes the area, and in test mode has not.
    let area = real_device(cx, &name).unwrap_or_else(|_| name.clone());
    let in_use =
        || Ok::<_, Error>(cx.call("mount.swaps", args![])?.get(&area).and_then(Value::as_map).cloned());
    stepwise(|result| {
        if in_use()?.is_some() {
            result.note(&format!("Swap {name} already active"));
        } else if goes_ahead(cx, result, &format!("activate {name}")) {
            cx.call("mount.swapon", args![&area])?;
            result.changes =
                in_use()?.with_context(|| format!("the swap area {name} did not come into use"))?;
        }
        if lasting {
            persist(cx, result, args!["none", &name, "swap", "defaults", 0, 0, &config])
        } else {
            Ok(())
        }
    })
}

fn mod_watch(cx: &Cx, Watch { arguments: Keywords(given) }: Watch) -> Result<StateResult> {
    if given.get_str("sfun") != Some("mounted") || given.get("mount").is_some_and(|mount| !mount.is_truthy())
    {
        return Ok(StateResult::ok("Only a mounted file system is remounted on a watch"));
    }
    let passed = ["name", "device", "fstype", "opts", "user"]
        .into_iter()
        .filter_map(|key| Some((key, given.get(key)?)));
    stepwise(|result| {
        if goes_ahead(cx, result, "remount, as a watched state changed") {
            call(cx, "mount.remount", Args { positional: Vec::new(), keywords: passed.collect() })?;
        }
        Ok(())
    })
}
