//! Sandboxes within sandboxes, reduced to what one worker must do to itself. It knows no system.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Refusal, Sandbox, Term};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Walls {
    /// Missing if it may write anywhere.
    pub write: Option<Rules>,
    pub offline: bool,
    pub scratch: Option<OsString>,
}

impl Walls {
    /// What both `outer` and `sandbox` allow. Links are followed now, so that a job can't redirect them later.
    pub fn within(outer: &Self, sandbox: &Sandbox) -> Result<Self, Refusal> {
        let mut walls = Self { offline: outer.offline || !sandbox.network, ..outer.clone() };
        if sandbox.write.is_none() && sandbox.read_only.is_empty() {
            return Ok(walls);
        }
        let everywhere = [PathBuf::from("/")];
        let writable = sandbox.write.as_deref().unwrap_or(&everywhere).iter().map(|path| (path, true));
        let mut rules = Vec::new();
        for (path, allows) in writable.chain(sandbox.read_only.iter().map(|path| (path, false))) {
            let real = path.canonicalize().map_err(|error| match error.kind() {
                ErrorKind::NotFound => Term::Write.refused(format!(
                    "{} does not exist; name the folder in which it is made",
                    path.display()
                )),
                _ => Term::Write.refused(format!("{}: {error}", path.display())),
            })?;
            rules.push((real.into(), allows));
        }
        rules.extend(outer.scratch.clone().map(|scratch| (scratch, true)));
        let own = Rules::new(rules);
        walls.write = Some(outer.write.as_ref().map_or_else(|| own.clone(), |outer| outer.and(&own)));
        Ok(walls)
    }

    pub fn add_scratch(&mut self, folder: &Path) {
        self.write =
            self.write.take().map(|rules| Rules::new([rules.0, vec![(folder.into(), true)]].concat()));
        self.scratch = Some(folder.into());
    }

    /// The term to blame for a failure that concerns all of them, unless there is none.
    pub fn first_term(&self) -> Option<Term> {
        self.write.as_ref().map(|_| Term::Write).or(self.offline.then_some(Term::Network))
    }
}

/// Real paths, each after those above it, and whether what is below may be changed. Nothing else may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules(Vec<(OsString, bool)>);

impl Rules {
    /// Drops those that say nothing new. Of two for one path, the one that forbids holds.
    fn new(mut given: Vec<(OsString, bool)>) -> Self {
        given.sort_by(|(a, a_allows), (b, b_allows)| (Path::new(a), a_allows).cmp(&(Path::new(b), b_allows)));
        given.dedup_by(|later, earlier| later.0 == earlier.0);
        let mut rules = Self(Vec::new());
        for (path, allows) in given {
            if rules.allows(path.as_ref()) != allows {
                rules.0.push((path, allows));
            }
        }
        rules
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Path, bool)> {
        self.0.iter().map(|(path, allows)| (Path::new(path), *allows))
    }

    pub fn allows(&self, path: &Path) -> bool {
        self.iter().rfind(|(above, _)| path.starts_with(above)).is_some_and(|(_, allows)| allows)
    }

    fn and(&self, other: &Self) -> Self {
        let both = |(path, _): (&Path, bool)| (path.into(), self.allows(path) && other.allows(path));
        Self::new(self.iter().chain(other.iter()).map(both).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_rules_allow_just_what_both_do() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            // `a.b` sorts between `a` and `a/b` as text, and is below neither.
            let mut path = || {
                let parts = (0..random.usize(..4)).map(|_| ["a", "a.b", "b"][random.usize(..3)]);
                (std::iter::once("/").chain(parts).collect::<PathBuf>().into_os_string(), random.bool())
            };
            let given: [Vec<_>; 2] = [(); 2].map(|()| (0..4).map(|_| path()).collect());
            let nested = Rules::new(given[0].clone()).and(&Rules::new(given[1].clone()));
            for (file, _) in (0..30).map(|_| path()) {
                let allows = |rules: &Vec<(OsString, bool)>| {
                    let above = rules.iter().filter(|(path, _)| Path::new(&file).starts_with(path));
                    above.max_by_key(|(path, allows)| (path.len(), !allows)).is_some_and(|rule| rule.1)
                };
                assert_eq!(nested.allows(file.as_ref()), given.iter().all(allows), "seed {seed}: {file:?}");
            }
        }
    }
}
