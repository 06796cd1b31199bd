//! Keeps a state behind the earlier ones of its own SLS file, and of all that the file includes.

use std::collections::HashMap;

use foldhash::HashSet;

pub struct Files<'a> {
    includes: &'a HashMap<String, Vec<String>>,
    known: foldhash::HashMap<&'a str, File<'a>>,
}

#[derive(Default)]
struct File<'a> {
    latest: Option<usize>,
    /// Its latest state waits for all that it includes, so there is no need to look further.
    is_ahead: bool,
    /// The includers that have looked at it since it last got a state or fell behind.
    watchers: Vec<&'a str>,
}

impl<'a> Files<'a> {
    pub fn new(includes: &'a HashMap<String, Vec<String>>) -> Self {
        Self { includes, known: foldhash::HashMap::default() }
    }

    pub fn latest_of_each(&self) -> Vec<usize> {
        self.known.values().filter_map(|file| file.latest).collect()
    }

    /// What the next state of a file must wait for.
    pub fn before(&mut self, sls: &'a str) -> Vec<usize> {
        let (mut found, mut seen, mut unseen) = (Vec::new(), HashSet::default(), vec![sls]);
        while let Some(name) = unseen.pop() {
            if !seen.insert(name) {
                continue;
            }
            let file = self.known.entry(name).or_default();
            found.extend(file.latest);
            if file.is_ahead {
                continue;
            }
            for included in self.includes.get(name).into_iter().flatten() {
                self.known.entry(included).or_default().watchers.push(name);
                unseen.push(included);
            }
        }
        found
    }

    /// Adds a state that waits for what [`Self::before`] has just given.
    pub fn note(&mut self, sls: &'a str, place: usize) {
        let file = self.known.entry(sls).or_default();
        (file.latest, file.is_ahead) = (Some(place), true);
        let mut behind = std::mem::take(&mut file.watchers);
        while let Some(name) = behind.pop() {
            let includer = self.known.entry(name).or_default();
            includer.is_ahead = false;
            behind.append(&mut includer.watchers);
        }
    }
}
