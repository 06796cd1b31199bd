//! A sandboxed worker's first steps, while it still has one thread.
//!
//! It enters its namespaces and then runs the program again, so that it holds nothing from outside them: through
//! `/proc/self/exe` or an open `/dev/null`, it could otherwise reach a mount that is not read-only. After that it
//! connects to the pool, and gives up its rights.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use crate::Refusal;
use crate::os::sandbox;
use crate::walls::Walls;

/// Stdin can't carry these, as it must be left unread for the second start.
const VARIABLE: &str = "SALTERN_WORKER_WALLS";

/// Has the worker that `command` starts enter namespaces, from which it can still reach the socket `pool`.
pub fn prepare(command: &mut Command, walls: &Walls, pool: &Path) -> Result<(), saltern_ipc::Error> {
    if walls.first_term().is_some() {
        let mut text = String::new();
        saltern_ipc::encode(&(walls, pool.as_os_str()))?
            .iter()
            .for_each(|byte| _ = write!(text, "{byte:02x}"));
        command.env(VARIABLE, text);
    }
    Ok(())
}

/// Returns only if there is nothing to enter, or no way to.
pub fn enter() -> Result<Option<Refusal>, saltern_ipc::Error> {
    let Ok(text) = std::env::var(VARIABLE) else { return Ok(None) };
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    let bytes: Vec<u8> = text.as_bytes().chunks(2).filter_map(byte).collect();
    let (walls, pool): (Walls, std::ffi::OsString) = saltern_ipc::decode(&bytes)?;
    Ok(sandbox::enter(&walls, pool.as_ref(), VARIABLE).err())
}
