//! None of this is asked of Unix: the functions that use it are registered for Windows.

use std::io::{ErrorKind::Unsupported, Result};

use super::{Config, Status};

pub fn list() -> Result<Vec<(String, String)>> {
    Err(Unsupported.into())
}

pub fn status(_name: &str) -> Result<Option<Status>> {
    Err(Unsupported.into())
}

pub fn config(_name: &str) -> Result<Config> {
    Err(Unsupported.into())
}

pub fn start(_name: &str) -> Result<()> {
    Err(Unsupported.into())
}

pub fn stop(_name: &str) -> Result<()> {
    Err(Unsupported.into())
}

pub fn set_start(_name: &str, _start: u32, _is_delayed: Option<bool>) -> Result<()> {
    Err(Unsupported.into())
}

pub fn create(_name: &str, _: &Config, _password: Option<&str>) -> Result<()> {
    Err(Unsupported.into())
}

pub fn delete(_name: &str) -> Result<()> {
    Err(Unsupported.into())
}
