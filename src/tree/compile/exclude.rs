//! Which declarations `exclude` drops.

use foldhash::HashSet;
use lang::names::Names;
use lang::value::Value;

use super::problems::Origin;

#[derive(Default)]
pub struct Excluded {
    ids: HashSet<String>,
    files: HashSet<String>,
}

impl Excluded {
    /// `files` are the SLS names that globs may match.
    pub fn new<'a>(excludes: &[Value], files: impl Iterator<Item = &'a str>) -> Self {
        let mut excluded = Self::default();
        let files = std::cell::LazyCell::new(|| files.collect::<Names<_>>());
        for exclude in excludes {
            match (exclude.get("id"), exclude.get("sls").unwrap_or(exclude).as_str()) {
                (Some(id), _) => excluded.ids.extend(id.as_str().map(str::to_owned)),
                (None, Some(glob)) => {
                    excluded.files.extend(files.matching(glob).into_iter().map(|&sls| sls.into()))
                }
                (None, None) => {}
            }
        }
        excluded
    }

    pub fn has_file_of(&self, origin: &Origin) -> bool {
        !self.files.is_empty() && origin.sls().is_some_and(|sls| self.files.contains(sls))
    }

    pub fn has(&self, origin: &Origin) -> bool {
        self.ids.contains(&origin.id) || self.has_file_of(origin)
    }
}
