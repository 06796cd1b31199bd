//! What declarations do to each other: `extend`, the `_in` requisites, `use` and `exclude`.

use foldhash::HashMap;
use lang::map;
use lang::value::{Map, Value};

use super::FEW;
use super::declaration::{self, Declaration, is_requisite};
use super::exclude::Excluded;
use super::lookup::{Written, targets};
use super::problems::Problems;
use super::search::Search;
use crate::function::Cx;
use crate::job::SharedLists;

pub fn apply(
    cx: &Cx,
    declarations: &mut Vec<Declaration>,
    extends: &[(Value, Map)],
    excludes: &[Value],
    problems: &mut Problems,
) -> SharedLists {
    let files = declarations.iter().filter_map(|it| it.origin.sls());
    let excluded =
        Excluded::new(excludes, files.chain(extends.iter().filter_map(|it| it.1.get_str("__sls__"))));
    let mut all = Declarations { list: std::mem::take(declarations), ..Declarations::default() };
    for (id, body) in extends {
        for extension in declaration::read_body(id, body, problems) {
            if !excluded.has_file_of(&extension.origin) {
                all.extend(extension, problems);
            }
        }
    }
    let disabled = &cx.opts().disabled_requisites;
    for place in 0..all.list.len() {
        let acts =
            |key: &str| key == "use" || (key.ends_with("_in") && is_requisite(key) && key != "listen_in");
        let acting = all.list[place]
            .arguments
            .iter()
            .filter(|(key, _)| acts(&key.text()) && !disabled.iter().any(|name| *key == name.as_str()));
        for (key, written) in
            acting.map(|(key, written)| (key.to_string(), targets(written))).collect::<Vec<_>>()
        {
            written.into_iter().for_each(|target| all.reach_out(place, &key, target, problems));
        }
    }
    for (heir, arguments) in all.inherited {
        lend(&arguments, &mut all.list[heir].arguments);
    }
    all.list.retain(|declaration| !excluded.has(&declaration.origin));
    *declarations = all.list;
    all.shared
}

/// Adds the arguments that `use` passes on and that the heir lacks. Returns whether there were any.
fn lend(arguments: &Map, heir: &mut Map) -> bool {
    let is_personal = |key: &Value| matches!(&*key.text(), "name" | "names") || is_requisite(&key.text());
    let lent = arguments.iter().filter(|(key, _)| !is_personal(key) && heir.lookup(key).is_none());
    let before = heir.len();
    heir.extend(lent.collect::<Vec<_>>());
    heir.len() > before
}

#[derive(Default)]
struct Declarations {
    list: Vec<Declaration>,
    search: Search,
    /// What `use` lends to whom. It is handed out last, so that nothing is lent on.
    inherited: Vec<(usize, Map)>,
    /// Each target that has been reached out to, by the argument that did.
    reached: HashMap<(String, Written), Reached>,
    shared: SharedLists,
}

/// Many states may name the same many others, so each but the first finds most of the work done.
struct Reached {
    places: Vec<usize>,
    /// What `use` borrows from them, or what `use_in` has lent them so far.
    arguments: Map,
    /// The list that they share, of the states that an `_in` requisite has them need.
    list: Option<usize>,
}

impl Declarations {
    fn extend(&mut self, mut extension: Declaration, problems: &mut Problems) {
        let id = extension.origin.id.clone();
        if let [place] = self.search.find(&self.list, &extension.module, &id)[..] {
            self.search.update(place, &mut self.list[place], |declaration| overlay(declaration, extension));
        } else if !extension.function.is_empty()
            && let found = self.search.find(&self.list, "id", &id)
            && let Some(sibling) = found.into_iter().find(|&place| self.list[place].origin.id == id)
        {
            extension.origin = self.list[sibling].origin.clone();
            self.search.update(self.list.len(), &mut extension, |_| ());
            self.list.push(extension);
        } else if !problems.incomplete {
            let problem = format!(
                "Cannot extend ID '{id}': no single '{}' state of this run has it; is its SLS included?",
                extension.module
            );
            problems.note(&extension.origin, "", problem);
        }
    }

    /// Acts on one target of an `_in` or `use` argument of the declaration at `place`.
    fn reach_out(&mut self, place: usize, key: &str, written: Written, problems: &mut Problems) {
        let (module, target) = written.clone();
        let Self { list, search, inherited, shared, .. } = self;
        let Reached { places, arguments, list: their_list } =
            self.reached.entry((key.to_owned(), written)).or_insert_with(|| {
                let (mut places, mut arguments) = (search.find(list, &module, &target), Map::new());
                // As in Salt, a bare id here means only the first of its states.
                if module == "id" && !lang::pattern::is_glob(&target) {
                    places.truncate(1);
                }
                for &lender in places.iter().filter(|_| key == "use") {
                    lend(&list[lender].arguments, &mut arguments);
                }
                Reached { places, arguments, list: None }
            });
        let own = &list[place];
        match key {
            "use" => inherited.push((place, arguments.clone())),
            "use_in" => {
                if lend(&own.arguments, arguments) {
                    inherited.extend(places.iter().map(|&heir| (heir, own.arguments.clone())));
                }
            }
            _ if places.is_empty() => {
                if module != "sls" && !problems.incomplete {
                    let id = &own.origin.id;
                    let problem = format!(
                        "Cannot extend ID '{target}' by the '{key}' of ID '{id}': '{module}: {target}' does not exist"
                    );
                    problems.note(&own.origin, &target, problem);
                }
            }
            _ => {
                let mut entry = Value::from(map! { &own.module => &own.origin.id });
                if let Some(their_list) = *their_list {
                    return shared.push(their_list, entry);
                }
                if places.len() > FEW {
                    entry = SharedLists::reference(*their_list.insert(shared.add(vec![entry])));
                }
                for &other in &*places {
                    match list[other].arguments.entry(key.trim_end_matches("_in")) {
                        Value::List(requisites) => requisites.push(entry.clone()),
                        requisites => *requisites = vec![&entry].into(),
                    }
                }
            }
        }
    }
}

fn overlay(declaration: &mut Declaration, extension: Declaration) {
    if !extension.function.is_empty() {
        declaration.function = extension.function;
    }
    for (key, value) in extension.arguments {
        if key == *"name" {
            declaration.arguments.remove("names");
        }
        let adds_up = is_requisite(&key.text()) && !key.text().ends_with("_in");
        match (adds_up, declaration.arguments.entry(key), value) {
            (true, Value::List(old), Value::List(new)) => old.extend(new),
            (_, old, new) => *old = new,
        }
    }
}
