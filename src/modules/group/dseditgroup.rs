//! The local groups of macOS.

use super::{Add, ChangeId, Groups};
use crate::function::prelude::*;
use crate::os::accounts::Group;
use crate::tools::system::{ACCOUNTS, directory};

pub struct Directory;

impl Groups for Directory {
    fn find(&self, cx: &Cx, name: &str) -> Result<Option<Group>> {
        Ok(directory::groups(cx)?.into_iter().find(|group| group.name == name))
    }

    fn all(&self, cx: &Cx) -> Result<Vec<Group>> {
        Ok(directory::groups(cx)?.into_iter().filter(|group| !is_apples(&group.name)).collect())
    }

    fn add(&self, cx: &Cx, Add { name, gid, system, non_unique }: Add) -> Result<bool> {
        let _accounts = cx.lock(ACCOUNTS)?;
        let groups = directory::groups(cx)?;
        if groups.iter().any(|group| group.name.eq_ignore_ascii_case(&name)) {
            bail!("the group {name} exists already");
        }
        let is_taken = |gid| groups.iter().any(|group| group.gid == gid);
        // dseditgroup would make the record first, and leave it without an id.
        let shared = gid.filter(|&gid| is_taken(gid));
        if let Some(gid) = shared.filter(|_| !non_unique) {
            bail!("another group has the gid {gid}");
        }
        let own = match gid {
            None if system => Some(directory::free_id(true, is_taken)?),
            _ => gid.filter(|_| shared.is_none()),
        };
        let flags: Vec<_> = own.into_iter().flat_map(|gid| ["-i".to_owned(), gid.to_string()]).collect();
        directory::edit_group(cx, "create", &flags, not_apples(&name)?)?;
        shared.map_or(Ok(true), |gid| self.set_id(cx, ChangeId { name, gid, non_unique }))
    }

    fn delete(&self, cx: &Cx, name: &str) -> Result<bool> {
        if self.find(cx, not_apples(name)?)?.is_some() {
            directory::edit_group(cx, "delete", &["-q"], name)?;
        }
        Ok(true)
    }

    fn set_id(&self, cx: &Cx, ChangeId { name, gid, non_unique }: ChangeId) -> Result<bool> {
        let _accounts = cx.lock(ACCOUNTS)?;
        match self.existing(cx, &name)? {
            group if group.gid == gid => {}
            // dseditgroup refuses an id that is in use.
            _ if non_unique => {
                directory::edit(cx, "-create", "/Groups", &name, &["PrimaryGroupID", &gid.to_string()])?;
            }
            _ => directory::edit_group(cx, "edit", &["-i", &gid.to_string()], &name)?,
        }
        Ok(true)
    }

    fn set_member(&self, cx: &Cx, name: &str, user: &str, is_member: bool) -> Result<bool> {
        directory::set_member(cx, name, user, is_member).map(|()| true)
    }

    /// Adds before it removes, so that a wrong name does not leave `admin` empty.
    fn set_members(&self, cx: &Cx, name: &str, users: &[String]) -> Result<bool> {
        let _accounts = cx.lock(ACCOUNTS)?;
        let current = self.existing(cx, name)?.members;
        for (some, others, is_member) in [(users, &*current, true), (&*current, users, false)] {
            for user in some.iter().filter(|user| !others.contains(user)) {
                directory::set_member(cx, name, user, is_member)?;
            }
        }
        Ok(true)
    }
}

impl Directory {
    fn existing(&self, cx: &Cx, name: &str) -> Result<Group> {
        self.find(cx, name)?.with_context(|| format!("there is no local group {name}"))
    }
}

fn is_apples(name: &str) -> bool {
    name.starts_with('_')
}

fn not_apples(name: &str) -> Result<&str> {
    if is_apples(name) {
        bail!("{name} is neither added nor removed: names that begin with '_' are the system's");
    }
    Ok(name)
}
