//! What the C library has no safe way to tell: every account, and a user's groups.

use std::collections::BTreeSet;

use lang::error::Result;

use crate::function::Cx;
use crate::os::accounts::{User, group_by_id, group_ids};
use crate::tools::system::{Lines, tool};

/// The names in `passwd` or `group`, from every source that the name service has.
pub fn account_names(cx: &Cx, database: &str) -> Result<Vec<String>> {
    let entries = tool("getent").arg(database).read(cx)?;
    Ok(entries.lines().filter_map(|entry| Some(entry.split_once(':')?.0.to_owned())).collect())
}

/// The sorted names of a user's groups, the primary one too. A group id with several names has them all.
pub fn groups_of(user: &User) -> Result<Vec<String>> {
    let ids = group_ids(user);
    let mut names: BTreeSet<_> =
        ids.iter().filter_map(|&gid| group_by_id(gid)).map(|group| group.name).collect();
    for entry in Lines::read("/etc/group")?.iter() {
        if let [name, _, gid, ..] = entry.split(':').collect::<Vec<_>>()[..]
            && gid.parse().is_ok_and(|gid| ids.contains(&gid))
        {
            names.insert(name.to_owned());
        }
    }
    Ok(names.into_iter().collect())
}
