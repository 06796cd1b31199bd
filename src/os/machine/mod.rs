//! What the kernel tells of the whole machine, and signals to its other processes.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub use os::{clock_ticks, device_of, load_average, page_size, send_signal, space};

/// The size of a file system, in bytes.
pub struct Space {
    pub total: u64,
    pub free: u64,
    /// What is free to others than root.
    pub available: u64,
}
