//! Windows has no numbered accounts, so none is found.

use super::{Group, User};

/// What every file and process reports as its owner.
const NOBODY: u32 = u32::MAX;

pub fn current_uid() -> u32 {
    NOBODY
}

pub fn current_gid() -> u32 {
    NOBODY
}

pub fn user_by_name(_: &str) -> Option<User> {
    None
}

pub fn user_by_id(_: u32) -> Option<User> {
    None
}

pub fn group_by_name(_: &str) -> Option<Group> {
    None
}

pub fn group_by_id(_: u32) -> Option<Group> {
    None
}

pub fn group_ids(_: &User) -> Vec<u32> {
    Vec::new()
}
