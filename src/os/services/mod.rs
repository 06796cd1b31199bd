//! The service control manager of Windows. The numbers are those of its calls.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub use os::{config, create, delete, list, set_start, start, status, stop};

pub const STOPPED: u32 = 1;
pub const START_PENDING: u32 = 2;
pub const STOP_PENDING: u32 = 3;
pub const RUNNING: u32 = 4;

pub const STARTS_AT_BOOT: u32 = 2;
pub const STARTS_ON_DEMAND: u32 = 3;
pub const NEVER_STARTS: u32 = 4;

pub struct Config {
    pub display_name: String,
    pub description: Option<String>,
    pub command_line: String,
    pub kind: u32,
    pub start: u32,
    pub is_delayed: bool,
    pub error_control: u32,
    pub group: String,
    pub tag: u32,
    pub dependencies: Vec<String>,
    pub account: String,
}

pub struct Status {
    pub state: u32,
    pub pid: Option<u32>,
    pub controls: u32,
    pub exit_code: u32,
    pub own_exit_code: u32,
    pub checkpoint: u32,
    pub wait_hint: u32,
}
