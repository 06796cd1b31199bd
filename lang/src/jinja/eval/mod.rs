//! Walks the syntax tree. An [`Engine`] serves one render, with all the files that it imports.

mod expression;
mod files;
mod loops;
mod macros;
mod native;
mod salt;
mod scope;
mod statement;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub use native::Native;
use scope::{Frame, Scope};

use super::cache::Cache;
use super::object::{Class, Dict, Obj};
use super::syntax::ast::Name;
use super::syntax::{Dialect, Template};
use super::{Host, Source, builtins};
use crate::error::{Context, Result};
use crate::value::Map;

type Table<K, V> = RefCell<foldhash::HashMap<K, V>>;

/// What every template sees besides its variables.
const SUPPLIED: [&str; 5] = ["salt", "grains", "pillar", "opts", "saltenv"];

pub struct Engine<'a> {
    pub host: Rc<dyn Host>,
    pub cache: Arc<Cache>,
    dialect: Dialect,
    variables: &'a Map,
    /// Salt's `allow_undefined`.
    lenient: bool,
    /// The globals that have been used. Each is made once, so that a change to it lasts.
    globals: Table<Name, Obj>,
    /// By their names below the roots: the files that have been read, and those imported without context.
    templates: Table<String, Arc<Template>>,
    modules: Table<String, Obj>,
    /// The scopes that may hold a macro which holds them in turn. They are emptied to free both.
    cyclic: RefCell<Vec<Rc<Scope>>>,
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        self.cyclic.take().iter().for_each(|scope| scope.clear());
    }
}

impl<'a> Engine<'a> {
    pub fn new(host: Rc<dyn Host>, dialect: Dialect, variables: &'a Map) -> Self {
        let (globals, templates, modules, cyclic) = Default::default();
        let (cache, lenient) = (host.cache(), host.opts().flag("allow_undefined"));
        Self { host, cache, dialect, variables, lenient, globals, templates, modules, cyclic }
    }

    pub fn render(&self, source: Source, header: Option<usize>) -> Result<String> {
        let Source { name, path, text } = source;
        let template = self.cache.template(name, path, text, &self.dialect, header)?;
        let mut out = String::with_capacity(text.len().max(512));
        self.run(template, None, &mut out)?;
        Ok(out)
    }

    fn variable(&self, name: &Name, frame: &Frame) -> Result<Obj> {
        if let Some(value) = frame.scope.get(name).or_else(|| self.globals.borrow().get(name).cloned()) {
            return Ok(value);
        }
        Ok(match (self.global(name)?, &**name) {
            (Some(value), _) => value,
            (None, "self") => Native::Blocks(frame.clone()).into(),
            (None, "show_full_context") => Native::Context(frame.clone()).into(),
            (None, _) => self.missing(format!("'{name}' is undefined")),
        })
    }

    fn global(&self, name: &Name) -> Result<Option<Obj>> {
        let value = match (self.variables.get(name), &**name) {
            (Some(value), "__stack__") => with_traverse(Obj::import(value, Class::Plain))?,
            (None, "__salt__" | "__grains__" | "__opts__") if self.variables.contains("__stack__") => {
                return self.global(&name.trim_matches('_').into());
            }
            (Some(value), _) => Obj::import(value, Class::Ordered),
            (None, "salt") => Native::Salt(self.host.clone()).into(),
            (None, "grains") => Dict::from(self.host.grains()?).into(),
            (None, "pillar") => self.host.pillar(None)?.map(Dict::of_pillar).unwrap_or_default().into(),
            (None, "opts") => Dict::over(self.host.opts().clone(), Class::Plain).into(),
            (None, "saltenv") => self.host.saltenv().into(),
            (None, _) => match builtins::function(name) {
                Some(function) => Native::Function(name.clone(), function).into(),
                None => return Ok(None),
            },
        };
        Ok(Some(self.globals.borrow_mut().entry(name.clone()).or_insert(value).clone()))
    }

    /// Salt's `show_full_context()`: every variable that is plain data.
    fn full_context(&self, frame: &Frame) -> Result<Obj> {
        let given = self.variables.keys().map(|name| Name::from(name.text()));
        let context = Dict::default();
        for name in SUPPLIED.map(Name::from).into_iter().chain(given).chain(frame.scope.names()) {
            let value = self.variable(&name, frame)?;
            if !matches!(value, Obj::Native(_) | Obj::Undefined(_)) {
                context.insert(name, value)?;
            }
        }
        Ok(context.into())
    }

    /// The value of something that is not there.
    pub fn missing(&self, message: String) -> Obj {
        if self.lenient { Obj::Blank } else { Obj::undefined(message) }
    }
}

/// The templates of the stack pillar have the filter `traverse` as a function.
fn with_traverse(helpers: Obj) -> Result<Obj> {
    let traverse: builtins::Function = |engine, mut args| {
        let (data, filter) = args.shift().zip(builtins::filter("traverse")).context("the data is missing")?;
        filter.call(engine, data, args)
    };
    let name = Name::from("traverse");
    helpers.dict()?.insert(name.clone(), Native::Function(name, traverse).into())?;
    Ok(helpers)
}
