//! Renders SLS files, with all that they include, into Salt's high data.

use std::collections::HashMap;

use lang::error::{Error, Result};
use lang::map;
use lang::names::Names;
use lang::value::{Map, Value};

use super::locate::File;
use super::problems::{Origin, Problems};
use crate::function::Cx;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

const FIRST_ORDER: usize = 10_000;
const MAX_INCLUDE_DEPTH: usize = 200;

#[derive(Default)]
pub struct High {
    /// By id: the argument list of each module, and the marks of its origin.
    pub data: Map,
    /// The bodies of `extend`, shaped as `data` is.
    pub(super) extends: Vec<(Value, Map)>,
    pub excludes: Vec<Value>,
    pub problems: Problems,
    /// The SLS files that each one includes itself.
    pub(super) includes: HashMap<String, Vec<String>>,
    /// The id of each state that was given an order, from `FIRST_ORDER` on.
    ordered: Vec<Value>,
    /// Every SLS name of each environment in which a glob or a mistake has called for them.
    listings: HashMap<String, Names<String>>,
}

impl High {
    /// Stands for the SLS name of a text that is in no file.
    pub const TEXT: &str = "<template-str>";

    /// High data that was made elsewhere, such as by `state.show_sls`.
    pub fn from_data(mut data: Map) -> Self {
        let extends = data.remove("__extend__").unwrap_or_default();
        let extends = extends.as_items().iter().filter_map(Value::as_map).flatten();
        let extends = extends.filter_map(|(id, body)| Some((id.clone(), body.as_map()?.clone()))).collect();
        let excludes = data.remove("__exclude__").unwrap_or_default().as_items().to_vec();
        let data = data.into_iter().map(|(id, body)| (id, normalize(body))).collect();
        Self { data, extends, excludes, ..Self::default() }
    }

    /// As `state.show_sls` gives it.
    pub fn into_data(mut self) -> Map {
        if !self.extends.is_empty() {
            self.data.insert(
                "__extend__",
                self.extends.into_iter().map(|(id, body)| map! { id => body }).collect::<Value>(),
            );
        }
        if !self.excludes.is_empty() {
            self.data.insert("__exclude__", self.excludes);
        }
        self.data
    }

    /// Adds the SLS files that a name or a glob stands for.
    pub fn add_sls(&mut self, cx: &Cx, env: &str, name: &str) {
        match self.matching(cx, env, name) {
            Ok(names) => names.iter().for_each(|sls| self.render_once(cx, env, sls, &[])),
            Err(error) => self.lose(error),
        }
    }

    /// Adds a file that need not be in the file roots.
    pub fn add_source(&mut self, cx: &Cx, env: &str, sls: &str, source: &Source) {
        self.render(cx, env, sls, source, &[]);
    }

    /// Whether a state still has the order that it was given for lack of its own.
    pub(super) fn is_automatic(&self, id: &str, order: Option<&Value>) -> bool {
        let place = order.and_then(|order| usize::try_from(order.as_i64()?).ok()?.checked_sub(FIRST_ORDER));
        order.is_none() || place.and_then(|place| self.ordered.get(place)).is_some_and(|given| given == id)
    }

    fn matching(&mut self, cx: &Cx, env: &str, name: &str) -> Result<Vec<String>> {
        let roots = Roots::files(cx, env);
        roots.expect_sound()?;
        if roots.find_sls(name).is_some() {
            return Ok(vec![name.to_owned()]);
        }
        let all = self.listings.entry(env.to_owned()).or_insert_with(|| Names::from_iter(roots.list_sls()));
        let names: Vec<String> = all.matching(name).into_iter().cloned().collect();
        if names.is_empty() {
            let searched: Vec<String> =
                roots.layers().iter().map(|layer| layer.folder.display().to_string()).collect();
            let searched = if searched.is_empty() {
                "it has no file roots".into()
            } else if cx.opts().has_controller {
                "looked in the controller's file roots".into()
            } else {
                format!("looked in {}", searched.join(", "))
            };
            lang::bail!("No matching sls found for '{name}' in env '{env}' ({searched}){}", all.hint(name));
        }
        Ok(names)
    }

    fn lose(&mut self, error: Error) {
        self.problems.errors.push(error);
        self.problems.incomplete = true;
    }

    /// `includers` is the chain of files that led here, the nearest first.
    fn render_once(&mut self, cx: &Cx, env: &str, sls: &str, includers: &[&str]) {
        let (key, roots) = ((env.to_owned(), sls.to_owned()), Roots::files(cx, env));
        if self.problems.files.contains_key(&key) {
            return;
        }
        let Some((name, path)) = roots.find_sls(sls) else {
            return self.lose(Error::new(format!(
                "No matching sls found for '{sls}' in env '{env}': the name of its file or folder has a dot, which stands for a slash"
            )));
        };
        self.problems.files.insert(key, File::new(path.clone()));
        match Source::read(roots, Some(name), &path) {
            Ok(source) => self.render(cx, env, sls, &source, includers),
            Err(error) => self.lose(error),
        }
    }

    fn render(&mut self, cx: &Cx, env: &str, sls: &str, source: &Source, includers: &[&str]) {
        let mut variables = render::location_variables(source, sls);
        variables.insert("saltenv", env);
        let rendered =
            render::data(&cx.with(|frame| frame.saltenv = Some(env.to_owned())), source, &variables);
        let mut file = match rendered {
            Ok(Value::Map(file)) => file,
            Ok(empty) if !empty.is_truthy() => return,
            Ok(other) => {
                let message = format!("SLS '{sls}' does not render to a mapping, but to {}", other.kind());
                return self.lose(Error::new(message).at(source.path.display(), 1, &source.text));
            }
            Err(error) => {
                return self.lose(error.context(format_args!("Rendering SLS '{env}:{sls}' failed")));
            }
        };
        if sls == Self::TEXT
            && let Some(key) = ["include", "exclude", "extends"].into_iter().find(|key| file.contains(key))
        {
            return self.lose(Error::new(format!(
                "The '{key}' declaration found on '{sls}' is invalid when rendering single templates"
            )));
        }
        let mut marks = map! { "__sls__" => sls, "__env__" => env };
        let (includes, extends, excludes) =
            (file.remove("include"), file.remove("extend"), file.remove("exclude"));
        let section = |key: &str| Origin { id: key.to_owned(), marks: marks.clone() };

        match excludes {
            Some(Value::List(excludes)) => self.excludes.extend(excludes),
            Some(_) => {
                self.problems.note(&section("exclude"), "", format!("'exclude' in SLS '{sls}' is not a list"))
            }
            None => {}
        }
        match extends.map(|extends| extends.as_map().cloned()) {
            Some(Some(extends)) => {
                for (id, body) in extends {
                    match normalize(body) {
                        Value::Map(mut body) => {
                            body.extend(&marks);
                            self.extends.push((id, body));
                        }
                        _ => self.problems.note(
                            &section("extend"),
                            &id.text(),
                            format!("the extension of '{id}' is not a mapping"),
                        ),
                    }
                }
            }
            Some(None) => self.problems.note(
                &section("extend"),
                "",
                format!("'extend' in SLS '{sls}' is not a mapping"),
            ),
            None => {}
        }
        // A file's states stand before those that it includes, though they are numbered after them.
        for id in file.keys().filter(|id| !id.text().starts_with("__")) {
            self.data.entry(id);
        }
        match includes {
            Some(Value::List(includes)) if includers.len() < MAX_INCLUDE_DEPTH => {
                let chain = [&[sls], includers].concat();
                includes
                    .iter()
                    .for_each(|entry| self.include(cx, &section("include"), source, entry, &chain));
            }
            Some(Value::List(_)) => self.problems.note(
                &section("include"),
                "",
                format!("includes nest deeper than {MAX_INCLUDE_DEPTH}"),
            ),
            Some(_) => {
                self.problems.note(&section("include"), "", format!("'include' in SLS '{sls}' is not a list"))
            }
            None => {}
        }
        if !includers.is_empty() {
            marks.insert("__sls_included_from__", includers.to_vec());
        }
        let auto_order = cx.opts().state_auto_order;
        file.into_iter().for_each(|(id, body)| self.declare(id, body, &marks, auto_order));
    }

    fn include(&mut self, cx: &Cx, origin: &Origin, source: &Source, entry: &Value, chain: &[&str]) {
        let (env, written) = match entry.as_map().and_then(|entry| entry.iter().next()) {
            Some((env, name)) => (env.text(), name.text()),
            None => (origin.env().into(), entry.text()),
        };
        let is_package = source.name.as_ref().is_some_and(|name| name.ends_with("/init.sls"));
        match absolute(&written, chain[0], is_package).and_then(|name| self.matching(cx, &env, &name)) {
            Ok(names) => {
                names.iter().for_each(|sls| self.render_once(cx, &env, sls, chain));
                self.includes.entry(chain[0].to_owned()).or_default().extend(names);
            }
            Err(error) => self.lose(self.problems.place(
                origin,
                &written,
                error.context(format_args!("bad include in SLS '{}'", chain[0])),
            )),
        }
    }

    fn declare(&mut self, id: Value, body: Value, marks: &Map, auto_order: bool) {
        let origin = || Origin { id: id.to_string(), marks: marks.clone() };
        if id.text().starts_with("__") {
            return;
        }
        if let Some(other) = self.data.lookup(&id).filter(|other| !other.is_null()) {
            let sls = |marks: &Map| {
                format!(
                    "{}:{}",
                    marks.get_str("__env__").unwrap_or_default(),
                    marks.get_str("__sls__").unwrap_or_default()
                )
            };
            let other = other.as_map().map(sls).unwrap_or_default();
            return self.problems.note(
                &origin(),
                "",
                format!("conflicting ID '{id}': it is in both SLS '{other}' and SLS '{}'", sls(marks)),
            );
        }
        let Value::Map(mut body) = normalize(body) else {
            self.data.remove_key(&id);
            return self.problems.note(&origin(), "", format!("ID '{id}' is not a mapping of states"));
        };
        for arguments in body.values_mut().filter(|_| auto_order) {
            if let Value::List(arguments) = arguments
                && !arguments.iter().any(|argument| argument.get("order").is_some())
            {
                arguments.push(map! { "order" => FIRST_ORDER + self.ordered.len() }.into());
                self.ordered.push(id.clone());
            }
        }
        body.extend(marks);
        self.data.insert(id, body);
    }
}

/// Turns `module.function: [arguments]` into `module: [arguments, function]`. What can't be is left for
/// the reader of declarations to refuse.
fn normalize(body: Value) -> Value {
    let body = match body {
        Value::Map(body) => body,
        Value::Str(short) if short.contains('.') => map! { short => Value::List(Vec::new()) },
        other => return other,
    };
    let is_dotted = |key: &Value| key.as_str().is_some_and(|key| key.contains('.'));
    // With room for the usual marks.
    let mut normal = Map::with_capacity(body.len() + 2);
    normal.extend(body.iter().filter(|(key, _)| !is_dotted(key)));
    for (key, arguments) in body.into_iter().filter(|(key, _)| is_dotted(key)) {
        match (key.text().split_once('.'), arguments) {
            (Some((module, function)), Value::List(mut arguments)) if !normal.contains(module) => {
                arguments.push(function.into());
                normal.insert(module, Value::List(arguments))
            }
            (_, arguments) => normal.insert(&key, arguments),
        };
    }
    normal.into()
}

/// Resolves the leading dots of an include in the SLS `from`. As in Salt, a slash in `from` parts no levels.
fn absolute(name: &str, from: &str, is_package: bool) -> Result<String> {
    let rest = name.trim_start_matches('.');
    let Some(levels) = (name.len() - rest.len()).checked_sub(1) else { return Ok(name.to_owned()) };
    let parts: Vec<&str> = from.split('.').collect();
    match (parts.len() + usize::from(is_package)).checked_sub(levels + 1) {
        Some(kept) => Ok([&parts[..kept], &[rest]].concat().join(".")),
        None => Err(Error::new(format!("'{name}' leads above the top of the tree"))),
    }
}
