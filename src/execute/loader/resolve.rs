//! Decides what a name means: a custom function, else a built-in one, else one of an installed Salt.
//!
//! No lock is held while Python runs, as an import may call any function and so come back here.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use lang::error::{Error, ErrorKind, Result};
use lang::map;
use lang::value::{Map, Value};

use super::index::{Index, Report, Signature};
use super::python::{Python, Screen, Stage};
use super::questions::Versions;
use crate::function::{Cx, Function, Kind};
use crate::modules::built_in;
use crate::os::lock;
use crate::tree::extensions::{self, File, Form};

const FALLBACK_ADVICE: &str = "If Salt has it, an installed Salt can serve it: \
    set 'salt_fallback: True' in the config, and 'python' to Salt's interpreter";

#[derive(Default)]
pub struct Resolver {
    pub index: Mutex<Index>,
    pub python: Python,
    pub versions: Versions,
}

pub enum Target {
    BuiltIn(&'static Function),
    /// `address` tells the host where the function is.
    Python {
        address: Map,
        signature: Signature,
    },
}

/// How hard to look for a function that no file says it has.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// Try every `__virtual__`.
    Thorough,
    /// For a module that is being imported: others might ask for it in turn, and be told that it is absent.
    Narrow,
}

pub fn address(file: &File, module: &str, name: &str) -> Map {
    map! { "path" => &*file.path, "name" => name, "function" => format!("{module}.{name}") }
}

fn uses_fallback(cx: &Cx, form: Form) -> bool {
    form.kind().is_some() && cx.opts().salt_fallback
}

fn provider_of<'a>(cx: &'a Cx, form: Form, module: &str) -> Option<&'a str> {
    cx.opts().providers.get(module).filter(|_| form == Form::Modules).map(String::as_str)
}

impl Resolver {
    pub fn run(self: &Arc<Self>, cx: &Cx, screen: Screen, operation: &str, details: Map) -> Result<Value> {
        let resolver = self.clone();
        let answer = move |cx: &Cx, question: &str, details: Map| resolver.answer(cx, question, details);
        self.python.call(cx, Arc::new(answer), screen, operation, details)
    }

    pub fn files(&self, cx: &Cx, form: Form) -> Arc<[File]> {
        let saltenv = cx.opts().saltenv.as_deref();
        let known = &mut lock(&self.index).files;
        match known.iter().find(|(its_form, its_env, _)| *its_form == form && its_env.as_deref() == saltenv) {
            Some((.., files)) => files.clone(),
            None => {
                known.push_mut((form, saltenv.map(Into::into), extensions::files(cx, form).into())).2.clone()
            }
        }
    }

    /// Imports a file, unless its report is known. There is none while the file's own import is asking.
    pub fn examine(self: &Arc<Self>, cx: &Cx, form: Form, file: &File) -> Option<Arc<Report>> {
        let key = (form, file.path.clone(), if file.has_virtual() { Stage::of(cx) } else { Stage::Settled });
        if let Some(known) = lock(&self.index).reports.get(&key) {
            return Some(known.clone());
        }
        let details = map! { "form" => form.name(), "path" => &*file.path };
        let report = Arc::new(match self.run(cx, Screen::Aside, "examine", details) {
            Ok(report) => Report::from_host(report.as_map()?),
            Err(error) => Report::Broken(error.context(file.path.display())),
        });
        // A job that is stopped takes the host with it, through no fault of the file's.
        if !cx.runtime.control().stopping() {
            lock(&self.index).reports.insert(key, report.clone());
        }
        Some(report)
    }

    /// Every file of a form that can be examined now, with its report.
    pub fn each(
        self: &Arc<Self>,
        cx: &Cx,
        form: Form,
        mut visit: impl FnMut(&File, &Report) -> Result<()>,
    ) -> Result<()> {
        let files = self.files(cx, form);
        files.iter().try_for_each(|file| self.examine(cx, form, file).map_or(Ok(()), |it| visit(file, &it)))
    }

    pub fn find(self: &Arc<Self>, cx: &Cx, form: Form, function: &str, search: Search) -> Option<Target> {
        let (module, name) = function.split_once('.')?;
        if let Some(provider) = provider_of(cx, form, module) {
            match self.provided(cx, module, provider, name) {
                // What the provider lacks is left to the module itself.
                Ok(None) => {}
                Ok(found) => return found,
                Err(_) if uses_fallback(cx, form) => return self.in_salt(cx, form, function),
                Err(_) => return None,
            }
        }
        let files = self.files(cx, form);
        let offered = |file: &File| {
            let signature = self.examine(cx, form, file)?.function(module, name)?.clone();
            Some(Target::Python { address: address(file, module, name), signature })
        };
        let namesake = files.iter().find(|file| file.name == module);
        let claimants = files.iter().filter(|file| file.name != module && file.may_be(module));
        if let Some(target) = namesake.into_iter().chain(claimants).find_map(offered) {
            return Some(target);
        }
        let kind = form.kind();
        if namesake.is_some() && kind.is_some_and(|kind| built_in::is_replaced_by_namesake(kind, module)) {
            return None;
        }
        if let Some(function) = kind.and_then(|kind| built_in::find(kind, function))
            && function.systems.include_this_one()
        {
            return Some(Target::BuiltIn(function));
        }
        let is_built_in = kind.is_some_and(|kind| built_in::has_module(kind, module));
        // The engine asks every state module for its hooks, and those of another module would not fit.
        let is_hook = form == Form::States && name.starts_with("mod_");
        if search == Search::Thorough && !is_built_in && !is_hook {
            let unlikely = files.iter().filter(|file| file.has_virtual() && !file.may_be(module));
            if let Some(target) = unlikely.into_iter().find_map(offered) {
                return Some(target);
            }
        }
        if !uses_fallback(cx, form) || (is_hook && (is_built_in || self.salt_lacks_hook(module, name))) {
            return None;
        }
        self.in_salt(cx, form, function)
    }

    fn in_salt(self: &Arc<Self>, cx: &Cx, form: Form, function: &str) -> Option<Target> {
        let signature = self.ask_salt(cx, form, function).ok()?;
        Some(Target::Python { address: map! { "function" => function }, signature })
    }

    /// The function `name` of the module that `providers` puts in the place of `module`, if it has one.
    pub fn provided(
        self: &Arc<Self>,
        cx: &Cx,
        module: &str,
        provider: &str,
        name: &str,
    ) -> Result<Option<Target>> {
        let files = self.files(cx, Form::Modules);
        let Some(file) = files.iter().find(|file| file.name == provider) else {
            let known = built_in::providers(module);
            let source = if known.contains(&provider) { module } else { provider };
            if !built_in::has_module(Kind::Execution, source) {
                let hint = lang::suggest::hint(
                    provider,
                    known.iter().copied().chain(files.iter().map(|it| &*it.name)),
                );
                lang::bail!("its provider '{provider}' is neither built in nor in _modules{hint}");
            }
            return Ok(built_in::find(Kind::Execution, &format!("{source}.{name}")).map(Target::BuiltIn));
        };
        let Some(report) = self.examine(cx, Form::Provider, file) else { return Ok(None) };
        if let Report::Broken(error) = &*report {
            return Err(error.clone());
        }
        let mut address = address(file, module, name);
        address.insert("form", Form::Provider.name());
        Ok(report.function(provider, name).map(|it| Target::Python { address, signature: it.clone() }))
    }

    pub fn require(self: &Arc<Self>, cx: &Cx, form: Form, function: &str) -> Result<Target> {
        self.find(cx, form, function, Search::Thorough).ok_or_else(|| self.explain(cx, form, function))
    }

    fn salt_lacks_hook(&self, module: &str, hook: &str) -> bool {
        lock(&self.index).in_salt.iter().any(|((form, function), found)| {
            (*form, function.split('.').next()) == (Form::States, Some(module))
                && found.as_ref().is_ok_and(|found| found.hooks.iter().all(|it| it != hook))
        })
    }

    fn ask_salt(self: &Arc<Self>, cx: &Cx, form: Form, function: &str) -> Result<Signature> {
        let key = (form, function.to_owned());
        if let Some(known) = lock(&self.index).in_salt.get(&key) {
            return known.clone();
        }
        let details = map! { "form" => form.name(), "function" => function };
        let found =
            self.run(cx, Screen::Aside, "examine_in_salt", details).map(|it| Signature::from_host(&it));
        if found.is_ok() || (Stage::of(cx) == Stage::Settled && !cx.runtime.control().stopping()) {
            lock(&self.index).in_salt.insert(key, found.clone());
        }
        found
    }

    /// Why `find` found nothing.
    pub fn explain(self: &Arc<Self>, cx: &Cx, form: Form, function: &str) -> Error {
        let absent = match form {
            Form::States => format!("State '{function}' was not found"),
            _ => format!("'{function}' is not available"),
        };
        let module = function.split('.').next().unwrap_or_default();
        if let Some(Err(reason)) = provider_of(cx, form, module).map(|it| self.provided(cx, module, it, "")) {
            return Error { kind: ErrorKind::Unavailable, ..reason }.context(absent);
        }
        let files = self.files(cx, form);
        let mut suspects: Vec<_> = files.iter().filter(|file| file.may_be(module)).collect();
        suspects.sort_by_key(|file| file.name != module);
        let mut known: Vec<String> = Vec::new();
        for file in suspects {
            match self.examine(cx, form, file).as_deref() {
                Some(Report::Withheld(reason) | Report::Broken(reason)) => {
                    return Error { kind: ErrorKind::Unavailable, ..reason.clone() }.context(absent);
                }
                Some(report) => known.extend(report.pairs().iter().map(|(it, name)| format!("{it}.{name}"))),
                None => {}
            }
        }
        if let Some(kind) = form.kind().filter(|&kind| built_in::has_module(kind, module))
            && let Some(file) = files.iter().find(|file| file.name == module)
            && built_in::is_replaced_by_namesake(kind, module)
        {
            return Error::unavailable(format!(
                "{absent}: {} replaces the built-in module",
                file.path.display()
            ));
        }
        known.extend(form.kind().into_iter().flat_map(built_in::all).map(|(name, _)| name));
        let hint = match form.kind().and_then(|kind| built_in::find(kind, function)) {
            Some(elsewhere) => format!("; saltern has it only on {}", elsewhere.systems.name()),
            None => lang::suggest::hint(function, known),
        };
        match lock(&self.index).in_salt.get(&(form, function.to_owned())) {
            Some(Err(reason)) => Error::unavailable(format!("{absent}{hint}: {}", reason.message)),
            _ if form.kind().is_none() || uses_fallback(cx, form) => Error::unavailable(absent + &hint),
            _ if hint.ends_with('?') => Error::unavailable(format!("{absent}{hint} {FALLBACK_ADVICE}")),
            _ => Error::unavailable(format!("{absent}{hint}. {FALLBACK_ADVICE}")),
        }
    }

    /// The built-in functions that no custom file has replaced.
    pub fn built_ins(
        &self,
        cx: &Cx,
        kind: Kind,
    ) -> impl Iterator<Item = (String, &'static Function)> + use<> {
        let files = self.files(cx, kind.into());
        built_in::all(kind).filter(move |(function, _)| {
            let module = function.split('.').next().unwrap_or_default();
            !(files.iter().any(|file| file.name == module) && built_in::is_replaced_by_namesake(kind, module))
        })
    }

    pub fn custom_names(self: &Arc<Self>, cx: &Cx, form: Form) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.each(cx, form, |_, report| {
            names.extend(report.pairs().iter().map(|(module, name)| format!("{module}.{name}")));
            Ok(())
        })?;
        Ok(names)
    }

    pub fn catalogue(self: &Arc<Self>, cx: &Cx, kind: Kind) -> Result<BTreeMap<String, String>> {
        let (form, mut docs) = (Form::from(kind), BTreeMap::new());
        self.each(cx, form, |file, report| {
            let pairs = report.pairs();
            if !pairs.is_empty() {
                let details = map! { "form" => form.name(), "path" => &*file.path };
                let found = self.run(cx, Screen::Aside, "documents", details)?;
                for (module, name) in pairs {
                    let doc = found.get(name).map(Value::to_string).unwrap_or_default();
                    docs.entry(format!("{module}.{name}")).or_insert(doc);
                }
            }
            Ok(())
        })?;
        for (name, function) in self.built_ins(cx, kind) {
            docs.entry(name).or_insert_with_key(|name| function.describe(name));
        }
        if uses_fallback(cx, form) {
            match self.run(cx, Screen::Aside, "documents_of_salt", map! { "form" => form.name() }) {
                Ok(found) => found.as_map().into_iter().flatten().for_each(|(name, doc)| {
                    docs.entry(name.to_string()).or_insert_with(|| doc.to_string());
                }),
                Err(error) => tracing::warn!("cannot list the functions of Salt: {error}"),
            }
        }
        Ok(docs)
    }
}
