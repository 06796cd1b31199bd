//! None of this is asked of Unix: the functions and arguments that use it are for Windows.

use std::io::{ErrorKind::Unsupported, Result};
use std::path::Path;

use super::{Ace, Security, Sid};

pub fn sid_of(_account: &str) -> Option<Sid> {
    None
}

pub fn name_of(sid: &Sid) -> String {
    sid.to_string()
}

pub fn read(_: &Path) -> Result<Security> {
    Err(Unsupported.into())
}

pub fn set_owner(_: &Path, _: &Sid) -> Result<()> {
    Err(Unsupported.into())
}

pub fn set_acl(_: &Path, _: &[Ace], _inherits: bool) -> Result<()> {
    Err(Unsupported.into())
}
