//! Accounts through the C library.

use nix::unistd;

use super::{Group, User};

pub fn current_uid() -> u32 {
    unistd::geteuid().as_raw()
}

pub fn current_gid() -> u32 {
    unistd::getegid().as_raw()
}

pub fn user_by_name(name: &str) -> Option<User> {
    unistd::User::from_name(name).ok()?.map(user)
}

pub fn user_by_id(uid: u32) -> Option<User> {
    unistd::User::from_uid(uid.into()).ok()?.map(user)
}

pub fn group_by_name(name: &str) -> Option<Group> {
    unistd::Group::from_name(name).ok()?.map(group)
}

pub fn group_by_id(gid: u32) -> Option<Group> {
    unistd::Group::from_gid(gid.into()).ok()?.map(group)
}

fn user(entry: unistd::User) -> User {
    User {
        name: entry.name,
        passwd: entry.passwd.to_string_lossy().into_owned(),
        uid: entry.uid.as_raw(),
        gid: entry.gid.as_raw(),
        gecos: entry.gecos.to_string_lossy().into_owned(),
        home: entry.dir,
        shell: entry.shell,
    }
}

fn group(entry: unistd::Group) -> Group {
    Group {
        name: entry.name,
        passwd: entry.passwd.to_string_lossy().into_owned(),
        gid: entry.gid.as_raw(),
        members: entry.mem,
    }
}

/// The ids of a user's groups, the primary one too.
#[allow(unsafe_code)]
pub fn group_ids(user: &User) -> Vec<u32> {
    /// The most that Linux allows.
    const MAX_GROUPS: usize = 65536;
    let Ok(name) = std::ffi::CString::new(user.name.as_str()) else { return vec![user.gid] };
    let mut groups: Vec<libc::gid_t> = vec![user.gid; MAX_GROUPS];
    let mut count = MAX_GROUPS as libc::c_int;
    // SAFETY: `count` is the length of the buffer, whose items are 32 bits wide on every system.
    unsafe { libc::getgrouplist(name.as_ptr(), user.gid as _, groups.as_mut_ptr().cast(), &mut count) };
    groups.truncate(count.max(1) as usize);
    groups
}
