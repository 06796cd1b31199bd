//! None of this is asked of Windows: the functions that use it are registered for other systems.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::Space;

pub fn space(_: &Path) -> io::Result<Space> {
    Err(ErrorKind::Unsupported.into())
}

pub fn device_of(_: &Path) -> io::Result<u64> {
    Err(ErrorKind::Unsupported.into())
}

pub fn load_average() -> io::Result<[f64; 3]> {
    Err(ErrorKind::Unsupported.into())
}

pub fn clock_ticks() -> u64 {
    10_000_000
}

pub fn page_size() -> u64 {
    4096
}

pub fn send_signal(_: u32, _: i32) -> io::Result<bool> {
    Err(ErrorKind::Unsupported.into())
}
