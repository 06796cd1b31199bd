//! Keeps two states in order if one changes a path, and the other uses it or one above or below it.
//!
//! As in a database's hierarchy of locks, a use is noted at each folder above it too, so none searches a subtree.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

#[derive(Debug)]
pub struct Use {
    pub path: PathBuf,
    pub changes: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Change,
    ReadBelow,
    ChangeBelow,
}

impl Use {
    fn accesses(&self) -> impl Iterator<Item = (&Path, Access)> {
        let (own, above) = if self.changes {
            (Access::Change, Access::ChangeBelow)
        } else {
            (Access::Read, Access::ReadBelow)
        };
        self.path.ancestors().skip(1).map(move |folder| (folder, above)).chain([(&*self.path, own)])
    }
}

/// The last state that changed one path, and those that have used it since.
#[derive(Default)]
struct Users {
    changer: Option<usize>,
    readers_below: Vec<usize>,
    /// These and `changers_below` take turns. Each turn waits for the one before, so only the latest is kept.
    readers: Vec<usize>,
    changers_below: Vec<usize>,
    turn: Option<Access>,
}

impl Users {
    fn clashing(&self, access: Access) -> impl Iterator<Item = usize> {
        let lists: [&[usize]; 3] = match access {
            Access::Change => [&self.readers, &self.changers_below, &self.readers_below],
            Access::Read => [&self.changers_below, &[], &[]],
            Access::ChangeBelow => [&self.readers, &[], &[]],
            Access::ReadBelow => [&[], &[], &[]],
        };
        lists.into_iter().flatten().copied().chain(self.changer)
    }

    fn note(&mut self, access: Access, place: usize) {
        let list = match access {
            Access::Change => return *self = Self { changer: Some(place), ..Self::default() },
            Access::ReadBelow => return self.readers_below.push(place),
            Access::Read => &mut self.readers,
            Access::ChangeBelow => &mut self.changers_below,
        };
        if self.turn.replace(access) != Some(access) {
            list.clear();
        }
        list.push(place);
    }
}

#[derive(Default)]
pub struct Resources(HashMap<PathBuf, Users>);

impl Resources {
    /// What a state with these uses must wait for.
    pub fn before(&self, uses: &[Use]) -> impl Iterator<Item = usize> {
        let accesses = uses.iter().flat_map(Use::accesses);
        accesses.filter_map(|(path, access)| Some(self.0.get(path)?.clashing(access))).flatten()
    }

    /// Adds a state that waits for what [`Self::before`] has just given.
    pub fn note(&mut self, uses: &[Use], place: usize) {
        for (path, access) in uses.iter().flat_map(Use::accesses) {
            self.0.entry(path.to_owned()).or_default().note(access, place);
        }
    }
}
