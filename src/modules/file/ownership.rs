//! The `user`, `group` and `mode` arguments, and how a file differs from them.

use std::fmt::{self, Display};
use std::fs::Metadata;
use std::path::Path;

use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::{Access, Found, Links, Stat, Tree};

/// Permission bits. The digits are octal however they are written: `644`, `'0644'` or `0o644`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode(pub u32);

impl FromValue for Mode {
    fn from_value(value: Value) -> Result<Self> {
        if cfg!(windows) {
            return Err(Error::usage("files have no mode on Windows"));
        }
        let bits = u32::from_str_radix(value.text().trim_matches(['"', '\'']).trim_start_matches("0o"), 8);
        bits.ok()
            .filter(|&bits| bits <= 0o7777)
            .map(Self)
            .ok_or_else(|| Error::usage(format!("'{value}' is not an octal mode")))
    }
}

impl Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:04o}", self.0)
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Self {
        mode.to_string().into()
    }
}

impl Mode {
    pub fn of(metadata: &Metadata) -> Self {
        Self(Stat::of(metadata).mode)
    }

    /// For a folder that holds a file of this mode: whoever may do anything with the file may enter.
    pub fn for_folder(self) -> Self {
        Self(
            [0, 3, 6]
                .iter()
                .filter(|&shift| self.0 >> shift & 7 != 0)
                .fold(self.0 & 0o777, |bits, shift| bits | 1 << shift),
        )
    }
}

/// A mode, or `keep` for that of the source.
#[derive(Clone, Copy)]
pub enum FileMode {
    Keep,
    Given(Mode),
}

impl FromValue for FileMode {
    fn from_value(value: Value) -> Result<Self> {
        if value.text().eq_ignore_ascii_case("keep") {
            Ok(Self::Keep)
        } else {
            Mode::from_value(value).map(Self::Given)
        }
    }
}

impl FileMode {
    pub fn given(self) -> Option<Mode> {
        if let Self::Given(mode) = self { Some(mode) } else { None }
    }
}

/// A user or a group, as it was written. In test mode it may have no id, since an earlier state would add it.
#[derive(Clone)]
pub struct Account {
    pub given: Value,
    id: Option<u32>,
}

impl Account {
    fn find(
        cx: &Cx,
        kind: &str,
        given: Option<&Value>,
        id_of: fn(&str) -> Option<u32>,
    ) -> Result<Option<Self>> {
        let Some(given) = given.filter(|it| it.is_truthy() || it.as_i64().is_some()) else { return Ok(None) };
        if cfg!(windows) {
            return Err(Error::usage("on Windows, only file.managed and file.directory set an owner"));
        }
        let id = given.as_i64().map_or_else(|| id_of(&given.text()), |number| number.try_into().ok());
        if id.is_none() && !cx.test() {
            bail!("{kind} {given} is not available");
        }
        Ok(Some(Self { given: given.clone(), id }))
    }
}

/// What is not given is left as it is.
#[derive(Clone, Default)]
pub struct Ownership {
    pub user: Option<Account>,
    pub group: Option<Account>,
    pub mode: Option<Mode>,
}

impl Ownership {
    pub fn new(cx: &Cx, user: Option<&Value>, group: Option<&Value>, mode: Option<Mode>) -> Result<Self> {
        Ok(Self {
            user: Account::find(cx, "User", user, accounts::uid_of)?,
            group: Account::find(cx, "Group", group, accounts::gid_of)?,
            mode,
        })
    }

    /// Fills in ourselves for a missing user, and the user's own group for a missing group.
    pub fn or_ours(mut self) -> Self {
        let ourselves = accounts::current_uid();
        let user =
            self.user.get_or_insert_with(|| Account { given: user_name(ourselves), id: Some(ourselves) });
        if self.group.is_none() {
            let gid =
                user.id.and_then(accounts::user_by_id).map_or_else(accounts::current_gid, |user| user.gid);
            self.group = Some(Account { given: group_name(gid), id: Some(gid) });
        }
        self
    }

    pub fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self { mode, ..self.clone() }
    }

    pub fn access(&self) -> Access {
        let id = |account: &Option<Account>| account.as_ref()?.id;
        Access { mode: self.mode.map(|mode| mode.0), uid: id(&self.user), gid: id(&self.group) }
    }

    /// The wanted `user`, `group` and `mode`, as far as the file has others. A symlink has no mode.
    pub fn differences(&self, stat: Stat) -> Map {
        let mut changes = Map::new();
        for (key, wanted, id) in [("user", &self.user, stat.uid), ("group", &self.group, stat.gid)] {
            changes.extend(wanted.iter().filter(|it| it.id != Some(id)).map(|it| (key, &it.given)));
        }
        changes.extend(
            self.mode.filter(|mode| mode.0 != stat.mode && stat.kind != "link").map(|mode| ("mode", mode)),
        );
        changes
    }

    /// The differences of a file that is new, from how it would have been made with the mode `unasked`.
    pub fn differences_of_new(&self, path: &Path, unasked: Mode) -> Map {
        let Some(folder) = path.parent().and_then(|it| it.metadata().ok()).map(|it| Stat::of(&it)) else {
            return Map::new();
        };
        let inherits_group = folder.mode & 0o2000 != 0 || cfg!(target_os = "macos");
        let gid = if inherits_group { folder.gid } else { accounts::current_gid() };
        self.differences(Stat { mode: unasked.0, uid: accounts::current_uid(), gid, ..folder })
    }

    /// Removes the differences, unless in test mode, and returns them. `metadata` says whether to follow a link.
    pub fn enforce(&self, cx: &Cx, path: &Path, metadata: &Metadata, links: Links) -> Result<Map> {
        let stat = Stat::of(metadata);
        let changes = self.differences(stat);
        if changes.is_empty() || cx.test() {
            return Ok(changes);
        }
        self.correction(stat).apply_to(cx, stat.kind, path, links).map(|()| changes)
    }

    /// As [`Self::enforce`], for what a walk has found and [`lock_found`](crate::tools::files::lock_found) has locked.
    /// What has gone or been replaced since has no differences.
    pub fn enforce_in(&self, cx: &Cx, tree: &mut Tree, found: &Found) -> Result<Map> {
        let changes = self.differences(found.stat);
        let holds = changes.is_empty()
            || cx.test()
            || tree.set_access_of_edited(cx, found, self.correction(found.stat))?;
        Ok(if holds { changes } else { Map::new() })
    }

    /// An owner that is right is not set again, since that would cost the file its set-id bits.
    fn correction(&self, stat: Stat) -> Access {
        let wanted = self.access();
        Access {
            uid: wanted.uid.filter(|&uid| uid != stat.uid),
            gid: wanted.gid.filter(|&gid| gid != stat.gid),
            mode: wanted.mode,
        }
    }
}

/// The name, or the number if no account has it.
pub fn user_name(uid: u32) -> Value {
    accounts::user_by_id(uid).map_or(uid.into(), |user| user.name.into())
}

/// As [`user_name`], for a group.
pub fn group_name(gid: u32) -> Value {
    accounts::group_by_id(gid).map_or(gid.into(), |group| group.name.into())
}
