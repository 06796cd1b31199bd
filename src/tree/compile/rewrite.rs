//! What declarations do to each other: `extend`, the `_in` requisites, `use` and `exclude`.

use std::collections::HashMap;

use lang::value::{Map, Value};
use lang::{map, pattern};

use super::declaration::{self, Declaration, is_requisite};
use super::lookup::targets;
use super::problems::Problems;
use crate::function::Cx;

pub fn apply(
    cx: &Cx,
    declarations: &mut Vec<Declaration>,
    extends: &[(Value, Map)],
    excludes: &[Value],
    problems: &mut Problems,
) {
    let excluded =
        |declaration: &Declaration| excludes.iter().any(|exclude| is_excluded(declaration, exclude));
    let mut all = Declarations { list: declarations, index: None, inherited: Vec::new() };
    for (id, body) in extends {
        for extension in declaration::read_body(id, body, problems) {
            if !excludes.iter().any(|exclude| exclude.get("id").is_none() && is_excluded(&extension, exclude))
            {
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
        for (key, targets) in
            acting.map(|(key, targets)| (key.to_string(), targets.clone())).collect::<Vec<_>>()
        {
            all.reach_out(place, &key, &targets, problems);
        }
    }
    for (heir, arguments) in all.inherited {
        let own = &mut declarations[heir].arguments;
        let is_personal = |key: &Value| matches!(&*key.text(), "name" | "names") || is_requisite(&key.text());
        own.extend(
            arguments
                .iter()
                .filter(|(key, _)| !is_personal(key) && own.lookup(key).is_none())
                .collect::<Vec<_>>(),
        );
    }
    declarations.retain(|declaration| !excluded(declaration));
}

fn is_excluded(declaration: &Declaration, exclude: &Value) -> bool {
    match (exclude.get("id"), exclude.get("sls").unwrap_or(exclude).as_str(), declaration.origin.sls()) {
        (Some(id), ..) => id == &*declaration.origin.id,
        (None, Some(glob), Some(sls)) => pattern::glob(glob, sls),
        _ => false,
    }
}

struct Declarations<'a> {
    list: &'a mut Vec<Declaration>,
    /// Places by id and by name. Made on first use, and again after a change of name.
    index: Option<HashMap<String, Vec<usize>>>,
    /// What `use` lends to whom. It is handed out last, so that nothing is lent on.
    inherited: Vec<(usize, Map)>,
}

impl Declarations<'_> {
    /// The declarations that a target means: by id, or else by name, or else by any argument or as a glob.
    fn find(&mut self, module: &str, target: &str) -> Vec<usize> {
        let list = &*self.list;
        let matching = |wanted: &dyn Fn(&Declaration) -> bool| {
            (0..list.len()).filter(|&place| wanted(&list[place])).collect()
        };
        if module == "sls" {
            return matching(&|it| it.origin.sls().is_some_and(|sls| pattern::glob(target, sls)));
        }
        let index = self.index.get_or_insert_with(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::new();
            for (place, it) in list.iter().enumerate() {
                for key in [Some(&*it.origin.id), Some(it.name()).filter(|name| *name != it.origin.id)]
                    .into_iter()
                    .flatten()
                {
                    index.entry(key.to_owned()).or_default().push(place);
                }
            }
            index
        });
        let fits = |it: &Declaration| module == "id" || it.module == module;
        let known = index.get(target).into_iter().flatten().filter(|&&place| fits(&list[place]));
        let (by_id, by_name): (Vec<usize>, Vec<usize>) =
            known.partition(|&&place| list[place].origin.id == target);
        let loosely = |it: &Declaration| {
            let names = it.arguments.get("names").map(Value::as_items).unwrap_or_default();
            it.arguments.values().chain(names).any(|value| value == target)
                || pattern::glob(target, &it.origin.id)
                || pattern::glob(target, it.name())
        };
        [by_id, by_name]
            .into_iter()
            .find(|found| !found.is_empty())
            .unwrap_or_else(|| matching(&|it| fits(it) && loosely(it)))
    }

    fn extend(&mut self, mut extension: Declaration, problems: &mut Problems) {
        let id = extension.origin.id.clone();
        if let [place] = self.find(&extension.module, &id)[..] {
            let declaration = &mut self.list[place];
            if !extension.function.is_empty() {
                declaration.function = extension.function;
            }
            for (key, value) in extension.arguments {
                if key == *"name" {
                    declaration.arguments.remove("names");
                    self.index = None;
                }
                match (
                    is_requisite(&key.text()) && !key.text().ends_with("_in"),
                    declaration.arguments.entry(key),
                    value,
                ) {
                    (true, Value::List(old), Value::List(new)) => old.extend(new),
                    (_, old, new) => *old = new,
                }
            }
        } else if let Some(sibling) =
            self.list.iter().find(|it| it.origin.id == id && !extension.function.is_empty())
        {
            extension.origin = sibling.origin.clone();
            self.list.push(extension);
            self.index = None;
        } else if !problems.incomplete {
            let problem = format!(
                "Cannot extend ID '{id}': no single '{}' state of this run has it; is its SLS included?",
                extension.module
            );
            problems.note(&extension.origin, "", problem);
        }
    }

    /// Acts on one `_in` or `use` argument of the declaration at `place`.
    fn reach_out(&mut self, place: usize, key: &str, written: &Value, problems: &mut Problems) {
        let own = self.list[place].clone();
        for (module, target) in targets(written) {
            let found = self.find(&module, &target.text());
            if found.is_empty() && module != "sls" && !key.starts_with("use") && !problems.incomplete {
                let problem = format!(
                    "ID '{}': the target of '{key}' does not exist: {module}: {target}",
                    own.origin.id
                );
                problems.note(&own.origin, &target.text(), problem);
            }
            for other in found {
                match key {
                    "use" => self.inherit(place, other),
                    "use_in" => self.inherit(other, place),
                    _ => {
                        let requisites = self.list[other].arguments.entry(key.trim_end_matches("_in"));
                        let back = Value::from(map! { &own.module => &own.origin.id });
                        match requisites {
                            Value::List(requisites) => requisites.push(back),
                            _ => *requisites = vec![back].into(),
                        }
                    }
                }
            }
        }
    }

    fn inherit(&mut self, heir: usize, from: usize) {
        self.inherited.push((heir, self.list[from].arguments.clone()));
    }
}
