//! The `acl` states.

use std::path::Path;

use super::Files;
use super::entries::{self, Class, Listing};
use crate::function::prelude::*;
use crate::os::accounts;

pub fn register(module: &mut Module) {
    module
        .state("present", present, "Makes sure that a user or group has permissions on a file.")
        .validates(validate);
    module
        .state("absent", absent, "Makes sure that a user or group has no entry on a file.")
        .validates(validate);
    module
        .state("list_present", list_present, "As `present`, for several users or groups.")
        .validates(validate);
    module.state("list_absent", list_absent, "As `absent`, for several users or groups.").validates(validate);
}

arguments! {
    struct Present {
        name: String,
        /// `user`, `group`, `other` or `mask`, which may follow `default:`.
        acl_type: String,
        acl_name: Value = "",
        perms: String = "",
        recurse: bool = false,
        /// Remove all other entries when a change is made.
        force: bool = false,
    }

    struct Entry {
        acl_type: Value,
        perms: String = "",
    }

    struct Absent {
        name: String,
        acl_type: String,
        acl_name: String = "",
        /// The entry goes, whatever permissions it has.
        perms: String = "",
        recurse: bool = false,
    }

    struct ListPresent {
        name: String,
        acl_type: String,
        acl_names: Option<Vec<String>>,
        perms: String = "",
        recurse: bool = false,
        force: bool = false,
    }

    struct ListAbsent {
        name: String,
        acl_type: String,
        acl_names: Option<Vec<String>>,
        recurse: bool = false,
    }
}

fn validate(_: &Cx, Entry { acl_type, perms }: Entry) -> Result<()> {
    Class::from_value(acl_type).context("'acl_type'")?;
    entries::bits(&perms).context("'perms'").map(drop)
}

const SETTLED: &str = "Permissions are in the desired state";

/// The lists of a file, and with `recurse` of those below it, with users and groups as numbers.
struct Found {
    class: Class,
    listings: Vec<Listing>,
}

/// What the named file has for a user or group whose permissions are to change, there or below it.
struct Stale(Option<u32>);

impl Found {
    fn read(cx: &Cx, path: &str, acl_type: &str, recursive: bool) -> Result<Self> {
        let class = Class::from_value(acl_type.into())?;
        if !Path::new(path).exists() {
            bail!("{path} does not exist");
        }
        let files = Files { paths: Rest(vec![path.into()]), recursive };
        let listed = files.run(cx, "getfacl", &["--absolute-names", "--numeric"])?;
        Ok(Self { class, listings: Listing::parse_all(&listed) })
    }

    /// A name that is no account's, as yet, matches no entry.
    fn id_of(&self, name: &str) -> String {
        let id = if self.class.tag == "user" { accounts::uid_of(name) } else { accounts::gid_of(name) };
        id.map_or_else(|| name.to_owned(), |id| id.to_string())
    }

    fn stale(&self, name: &str, perms: &str) -> Result<Option<Stale>> {
        let (id, wanted) = (self.id_of(name), entries::bits(perms)?);
        let granted = |listing: &Listing| {
            let mut entries = listing.entries.iter().filter(|entry| entry.class == self.class);
            entries.rfind(|entry| entry.name == id || listing.holder(entry) == id).map(|entry| entry.bits)
        };
        let is_right = |(index, listing): (usize, &Listing)| {
            let is_file = || !Path::new(&listing.path).is_dir();
            match granted(listing) {
                // `X` is for folders, and for files that someone may execute.
                Some(bits) => bits == wanted || (perms.contains('X') && bits == wanted & !1 && is_file()),
                None => self.class.is_default && index > 0 && is_file(),
            }
        };
        let is_settled = self.listings.iter().enumerate().all(is_right);
        Ok((!is_settled).then(|| Stale(self.listings.first().and_then(granted))))
    }

    fn has_entry(&self, name: &str) -> bool {
        let id = self.id_of(name);
        self.listings.iter().flat_map(|it| &it.entries).any(|it| it.class == self.class && it.name == id)
    }
}

impl ListPresent {
    fn grant(&self, cx: &Cx, names: &[String], changes: Map) -> Result<StateResult> {
        let Self { name: path, acl_type, perms, recurse, .. } = self;
        let action = format!("give {acl_type} {} the permissions {perms}", names.join(", "));
        if cx.test() {
            return Ok(StateResult::pending(format!("Would {action}")).with_changes(changes));
        }
        if self.force {
            cx.call("acl.wipefacls", args![path; "recursive" => *recurse])?;
        }
        for name in names {
            cx.call("acl.modfacl", args![acl_type, name, perms, path; "recursive" => *recurse])?;
        }
        Ok(StateResult::ok(format!("Had to {action}")).with_changes(changes))
    }
}

fn present(
    cx: &Cx,
    Present { name, acl_type, acl_name, perms, recurse, force }: Present,
) -> Result<StateResult> {
    let (holder, _lists) = (String::from_value(acl_name.clone())?, cx.lock(super::LOCK)?);
    let Some(Stale(old)) = Found::read(cx, &name, &acl_type, recurse)?.stale(&holder, &perms)? else {
        return Ok(StateResult::ok(SETTLED));
    };
    let entry = |perms: &str| map! { "acl_name" => &acl_name, "acl_type" => &acl_type, "perms" => perms };
    let mut changes = map! { "new" => entry(&perms) };
    changes.extend(old.map(|bits| ("old", entry(&entries::letters(bits)))));
    ListPresent { name, acl_type, acl_names: None, perms, recurse, force }.grant(cx, &[holder], changes)
}

fn list_present(cx: &Cx, args: ListPresent) -> Result<StateResult> {
    let (names, _lists) = (args.acl_names.as_deref().unwrap_or_default(), cx.lock(super::LOCK)?);
    let found = Found::read(cx, &args.name, &args.acl_type, args.recurse)?;
    let stale: Result<Vec<_>> =
        names.iter().filter_map(|it| found.stale(it, &args.perms).transpose()).collect();
    let stale = stale?;
    // Salt describes one of them: the first in a test, and otherwise the last.
    let Some(Stale(old)) = (if cx.test() { stale.first() } else { stale.last() }) else {
        return Ok(StateResult::ok(SETTLED));
    };
    let entry = |perms: Value| map! { "acl_name" => names.join(", "), "acl_type" => &args.acl_type, "perms" => perms };
    let changes = match old {
        Some(old) => {
            map! { "new" => entry(entries::bits(&args.perms)?.into()), "old" => entry(old.to_string().into()) }
        }
        None => map! { "new" => entry(args.perms.as_str().into()) },
    };
    args.grant(cx, names, changes)
}

fn absent(cx: &Cx, Absent { name, acl_type, acl_name, perms: _any, recurse }: Absent) -> Result<StateResult> {
    list_absent(cx, ListAbsent { name, acl_type, acl_names: Some(vec![acl_name]), recurse })
}

fn list_absent(
    cx: &Cx,
    ListAbsent { name, acl_type, acl_names, recurse }: ListAbsent,
) -> Result<StateResult> {
    let _lists = cx.lock(super::LOCK)?;
    let found = Found::read(cx, &name, &acl_type, recurse)?;
    let holders: Vec<_> = acl_names.into_iter().flatten().filter(|holder| found.has_entry(holder)).collect();
    if holders.is_empty() {
        return Ok(StateResult::ok(SETTLED));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Would remove the permissions of {}", holders.join(", "))));
    }
    for holder in &holders {
        cx.call("acl.delfacl", args![&acl_type, holder, &name; "recursive" => recurse])?;
    }
    Ok(StateResult::ok(format!("Removed the permissions of {}", holders.join(", "))))
}
