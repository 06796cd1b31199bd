//! An archive's members by name and type, as `archive.list` reports them.

use std::collections::BTreeSet;

use super::reader::{Format, Kind, Member};
use crate::function::prelude::*;

/// A folder's name ends in a slash.
#[derive(Default)]
pub struct Listing {
    dirs: BTreeSet<String>,
    files: BTreeSet<String>,
    links: BTreeSet<String>,
}

impl Listing {
    pub fn new<'a>(
        members: impl Iterator<Item = &'a Member>,
        format: Format,
        strip_components: usize,
    ) -> Self {
        let mut listing = Self::default();
        for member in members {
            let name = listed_name(member);
            let Some(name) =
                name.splitn(strip_components + 1, '/').nth(strip_components).filter(|it| !it.is_empty())
            else {
                continue;
            };
            // A zip file need not list its folders.
            listing
                .dirs
                .extend(name.rfind('/').filter(|_| format == Format::Zip).map(|at| name[..=at].to_owned()));
            let names = match member.kind {
                Kind::Folder => &mut listing.dirs,
                Kind::Symlink(_) => &mut listing.links,
                _ => &mut listing.files,
            };
            names.insert(name.to_owned());
        }
        listing
    }

    pub fn all(&self) -> BTreeSet<&String> {
        self.dirs.iter().chain(&self.files).chain(&self.links).collect()
    }

    /// Those that are listed, and one that all members share.
    fn top_level_dirs(&self) -> BTreeSet<&str> {
        let all = self.all();
        let shared = all
            .first()
            .and_then(|name| Some(&name[..=name.find('/')?]))
            .filter(|top| all.iter().all(|it| it.starts_with(top)));
        self.dirs.iter().map(String::as_str).filter(|it| it.matches('/').count() == 1).chain(shared).collect()
    }

    pub fn has_one_top(&self) -> bool {
        self.top_level_dirs().len() <= 1 && self.files.iter().all(|name| name.contains('/'))
    }

    pub fn to_map(&self) -> Map {
        let at_top =
            |names: &BTreeSet<String>| Value::from_iter(names.iter().filter(|name| !name.contains('/')));
        map! {
            "dirs" => Value::from_iter(&self.dirs),
            "files" => Value::from_iter(&self.files),
            "links" => Value::from_iter(&self.links),
            "top_level_dirs" => Value::from_iter(self.top_level_dirs()),
            "top_level_files" => at_top(&self.files),
            "top_level_links" => at_top(&self.links),
        }
    }
}

pub fn listed_name(member: &Member) -> String {
    let name = member.name.to_string_lossy();
    format!("{}{}", name.trim_end_matches('/'), if member.kind == Kind::Folder { "/" } else { "" })
}
