//! Users and groups as the system's name service knows them now. Nothing is cached, since states add accounts.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::path::PathBuf;

pub use os::{current_gid, current_uid, group_by_id, group_by_name, group_ids, user_by_id, user_by_name};

#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub name: String,
    /// The password field, which is usually `x`.
    pub passwd: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub passwd: String,
    pub gid: u32,
    pub members: Vec<String>,
}

/// The id of a user given by name, or by a number that need not belong to any account.
pub fn uid_of(user: &str) -> Option<u32> {
    user_by_name(user).map(|user| user.uid).or_else(|| user.parse().ok())
}

/// As [`uid_of`], for a group.
pub fn gid_of(group: &str) -> Option<u32> {
    group_by_name(group).map(|group| group.gid).or_else(|| group.parse().ok())
}
