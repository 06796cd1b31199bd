//! Unix has no registry: the functions that use it are registered for Windows.

use std::io::{ErrorKind::Unsupported, Result};

use super::{Data, Key};

pub fn read(_: &Key, _name: &str) -> Result<Data> {
    Err(Unsupported.into())
}

pub fn write(_: &Key, _name: &str, _: &Data, _is_volatile: bool) -> Result<()> {
    Err(Unsupported.into())
}

pub fn remove_value(_: &Key, _name: &str) -> Result<()> {
    Err(Unsupported.into())
}

pub fn remove_key(_: &Key) -> Result<()> {
    Err(Unsupported.into())
}

pub fn is_link(_: &Key) -> bool {
    false
}

pub fn subkeys(_: &Key) -> Result<Vec<String>> {
    Err(Unsupported.into())
}

pub fn value_names(_: &Key) -> Result<Vec<String>> {
    Err(Unsupported.into())
}

pub fn announce_environment() -> bool {
    false
}
