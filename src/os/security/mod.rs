//! Accounts, and the owners and access lists of files, as Windows has them.

mod acl;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub use acl::{Ace, Sid};
#[cfg(windows)]
pub use os::current_user;
pub use os::{name_of, read, set_acl, set_owner, sid_of};

/// Who owns a file, and who may do what with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Security {
    pub owner: Sid,
    pub entries: Vec<Ace>,
    /// Whether its folder's entries pass to it.
    pub inherits: bool,
}
