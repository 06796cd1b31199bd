//! The mode `ssh`, where there is no sshd with mounts of its own.

use crate::case::Result;

pub fn can_run() -> bool {
    false
}

pub struct Host;

impl Host {
    pub fn start(_: &str) -> Result<Self> {
        Err("this needs Linux".into())
    }
}

pub fn as_local(code: Option<i32>, stdout: String) -> (Option<i32>, String) {
    (code, stdout)
}
