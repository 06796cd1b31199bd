//! The registry of Windows. A key or a value that is missing is an error of the kind `NotFound`.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub use os::{announce_environment, is_link, read, remove_key, remove_value, subkeys, value_names, write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hive {
    ClassesRoot,
    CurrentConfig,
    CurrentUser,
    LocalMachine,
    Users,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub hive: Hive,
    pub path: String,
    /// As 32-bit programs see it.
    pub is_32_bit: bool,
}

/// A value as it is stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    /// The number of a type such as `REG_SZ`.
    pub kind: u32,
    pub bytes: Vec<u8>,
}
