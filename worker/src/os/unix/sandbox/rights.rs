//! What a sandboxed worker gives up: by Landlock, and among its capabilities.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use nix::errno::Errno;
use nix::sys::prctl;

use crate::BuildError;
use crate::walls::Rules;

/// An older kernel enforces the part that it knows, and the mounts see to the files.
const NEWEST: ABI = ABI::V9;

/// Writing to these changes nothing.
const HARMLESS_DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What it takes to manage files and to run a command as another user. `CAP_DAC_READ_SEARCH` is not among them,
/// as it opens any file by its handle, through a mount that is writable.
const KEPT_CAPABILITIES: u32 = {
    let (chown, dac_override, fowner, fsetid, kill, setgid, setuid) = (0, 1, 3, 4, 5, 6, 7);
    let (net_bind_service, audit_write, setfcap) = (10, 29, 31);
    let files = 1 << chown | 1 << dac_override | 1 << fowner | 1 << fsetid | 1 << setfcap;
    files | 1 << kill | 1 << setgid | 1 << setuid | 1 << net_bind_service | 1 << audit_write
};

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn has_landlock() -> bool {
    strict().handle_access(AccessFs::WriteFile).is_ok()
}

pub fn covers_signals() -> bool {
    strict().scope(Scope::Signal).is_ok()
}

pub fn covers_sockets() -> bool {
    strict().handle_access(AccessFs::ResolveUnix).is_ok()
}

pub fn restrict_writing(rules: &Rules) -> Result<(), BuildError> {
    let writing = AccessFs::from_write(NEWEST);
    let mut ruleset = Ruleset::default().handle_access(writing)?.scope(Scope::from_all(NEWEST))?.create()?;
    let devices = HARMLESS_DEVICES.iter().map(Path::new).filter(|device| device.exists());
    for path in rules.iter().filter_map(|(path, allows)| allows.then_some(path)).chain(devices) {
        let granted = match path.is_dir() {
            true => writing & !(AccessFs::MakeChar | AccessFs::MakeBlock),
            false => writing & AccessFs::from_file(NEWEST),
        };
        ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(path)?, granted))?;
    }
    match ruleset.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err("the kernel does not enforce it".into()),
        _ => Ok(()),
    }
}

pub fn drop_privileges() -> nix::Result<()> {
    /// `_LINUX_CAPABILITY_VERSION_3`, and this thread.
    const HEADER: [u32; 2] = [0x2008_0522, 0];
    // The effective, permitted and inheritable sets: their low halves, and then their high ones.
    let (mut header, mut sets) = (HEADER, [0_u32; 6]);
    // SAFETY: the arrays have the layout that this version of the call takes.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) })?;
    let kept = [sets[0] & KEPT_CAPABILITIES, sets[1] & KEPT_CAPABILITIES, 0, 0, 0, 0];
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const kept) })?;
    // Root would get them all back with its next `exec`.
    prctl::set_no_new_privs()?;
    // The supervisor trusts the worker, so the job's processes must not get at its memory or its socket.
    prctl::set_dumpable(false)
}
