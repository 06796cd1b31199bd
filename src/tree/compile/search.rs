//! Finds the declarations that `extend`, `use` or an `_in` requisite means, while those rewrite them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use lang::names::Names;
use lang::pattern;
use lang::value::Value;

use super::declaration::Declaration;

/// Each index is made on first use.
#[derive(Default)]
pub struct Search {
    by_sls: Option<Index>,
    /// By id and by name.
    by_name: Option<Index>,
    by_argument: Option<Index>,
}

#[derive(Default)]
struct Index {
    places: HashMap<String, BTreeSet<usize>>,
    keys: Option<Names<String>>,
}

type Keys = fn(&Declaration) -> Vec<&str>;

fn sls(it: &Declaration) -> Vec<&str> {
    it.origin.sls().into_iter().collect()
}

fn id_and_name(it: &Declaration) -> Vec<&str> {
    vec![&it.origin.id, it.name()]
}

fn arguments(it: &Declaration) -> Vec<&str> {
    let names = it.arguments.get("names").map(Value::as_items).unwrap_or_default();
    it.arguments.values().chain(names).filter_map(Value::as_str).collect()
}

impl Index {
    fn of(list: &[Declaration], keys: Keys) -> Self {
        let mut index = Self::default();
        list.iter().enumerate().for_each(|(place, it)| index.add(place, keys(it)));
        index
    }

    fn add(&mut self, place: usize, keys: Vec<&str>) {
        let known = self.places.len();
        for key in keys {
            self.places.entry(key.to_owned()).or_default().insert(place);
        }
        self.keys.take_if(|_| self.places.len() > known);
    }

    fn remove(&mut self, place: usize, keys: Vec<&str>) {
        for key in keys {
            self.places.get_mut(key).map(|places| places.remove(&place));
        }
    }

    fn exactly(&self, key: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.places.get(key).into_iter().flatten().copied()
    }

    fn matching(&mut self, glob: &str) -> BTreeSet<usize> {
        if !pattern::is_glob(glob) {
            return self.exactly(glob).collect();
        }
        let keys = self.keys.get_or_insert_with(|| self.places.keys().cloned().collect());
        keys.matching(glob).into_iter().flat_map(|key| &self.places[key]).copied().collect()
    }
}

impl Search {
    /// The declarations that a target means, in order: by id, or else by name, or else by any argument or as a glob.
    pub fn find(&mut self, list: &[Declaration], module: &str, target: &str) -> Vec<usize> {
        if module == "sls" {
            return Vec::from_iter(self.by_sls.get_or_insert_with(|| Index::of(list, sls)).matching(target));
        }
        let fits = |&place: &usize| module == "id" || list[place].module == module;
        let index = self.by_name.get_or_insert_with(|| Index::of(list, id_and_name));
        let (by_id, by_name): (Vec<usize>, Vec<usize>) =
            index.exactly(target).filter(fits).partition(|&place| list[place].origin.id == target);
        [by_id, by_name].into_iter().find(|found| !found.is_empty()).unwrap_or_else(|| {
            let mut loosely = index.matching(target);
            loosely
                .extend(self.by_argument.get_or_insert_with(|| Index::of(list, arguments)).exactly(target));
            loosely.into_iter().filter(fits).collect()
        })
    }

    /// Changes a declaration, or takes note of a new one.
    pub fn update(&mut self, place: usize, it: &mut Declaration, change: impl FnOnce(&mut Declaration)) {
        self.indexes().for_each(|(index, keys)| index.remove(place, keys(it)));
        change(it);
        self.indexes().for_each(|(index, keys)| index.add(place, keys(it)));
    }

    fn indexes(&mut self) -> impl Iterator<Item = (&mut Index, Keys)> {
        let all: [(_, Keys); 3] =
            [(&mut self.by_sls, sls), (&mut self.by_name, id_and_name), (&mut self.by_argument, arguments)];
        all.into_iter().filter_map(|(index, keys)| Some((index.as_mut()?, keys)))
    }
}
