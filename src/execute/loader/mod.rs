//! Finds a function by its name and calls it. Each worker has a loader of its own for each run.

mod index;
mod python;
mod questions;
mod resolve;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use index::Index;
use index::{Report, Signature};
use lang::error::{Context, Error, ErrorKind, Result};
use lang::value::{Map, Value};
use lang::{bail, map};
use python::Screen;
use resolve::{Resolver, Search, Target};

use crate::function::{Args, Cx, Kind, Review, StateResult, Undo, own_arguments};
use crate::job::Opaque;
use crate::modules::{BUILT_IN, built_in};
use crate::os::lock;
use crate::tree::extensions::Form;

/// Only the child's worker knows a custom runner's parameters, so it is left to rename or drop this keyword.
const OFFERED_SALTENV: &str = "__env__";

/// Has a runner that takes a `saltenv`, and is not given one, work in its caller's.
pub fn offer_saltenv(runner: &str, args: &mut Args, saltenv: &str) {
    if args.keywords.contains("saltenv") {
        return;
    }
    let Some(found) = built_in::find(Kind::Runner, runner) else {
        args.keywords.insert(OFFERED_SALTENV, saltenv);
        return;
    };
    if found.signature.parameters.iter().skip(args.positional.len()).any(|it| it.name() == "saltenv") {
        args.keywords.insert("saltenv", saltenv);
    }
}

/// Dropping it ends its Python host.
pub struct Loader(Arc<Resolver>);

impl Drop for Loader {
    fn drop(&mut self) {
        self.0.python.close();
    }
}

impl Loader {
    /// Without an index, custom modules are looked for when a function is first asked for.
    pub fn new(index: Option<Index>) -> Self {
        Self(Arc::new(Resolver { index: Mutex::new(index.unwrap_or_default()), ..Resolver::default() }))
    }

    /// What to put in the context of a run that this worker compiled. It settles every file that may claim the
    /// name of a built-in module, so that no other worker needs Python to call a built-in function.
    pub fn index(&self, cx: &Cx) -> Index {
        for form in [Form::Modules, Form::States] {
            for file in self.0.files(cx, form).iter() {
                if BUILT_IN.iter().any(|(module, _)| file.may_be(module)) {
                    self.0.examine(cx, form, file);
                }
            }
        }
        lock(&self.0.index).clone()
    }

    /// How much is known of the custom modules. It only grows, until a reload.
    pub fn findings(&self) -> usize {
        lock(&self.0.index).count()
    }

    pub fn pack_findings(&self) -> Result<Opaque> {
        Opaque::new(&*lock(&self.0.index))
    }

    /// Takes over what another worker has found out.
    pub fn adopt(&self, other: Index) {
        lock(&self.0.index).adopt(other);
    }

    /// Forgets the custom modules, as a state may have added one, or installed what one imports.
    pub fn reload(&self) {
        *lock(&self.0.index) = Index::default();
        self.0.python.forget_modules();
    }

    pub fn has(&self, cx: &Cx, kind: Kind, function: &str) -> bool {
        self.0.find(cx, kind.into(), function, Search::Thorough).is_some()
    }

    pub fn explain_absence(&self, cx: &Cx, kind: Kind, function: &str) -> Error {
        self.0.explain(cx, kind.into(), function)
    }

    pub fn argspec(&self, cx: &Cx, kind: Kind, function: &str) -> Result<Value> {
        let form = Form::from(kind);
        match self.0.require(cx, form, function)? {
            Target::BuiltIn(found) => Ok(found.signature.argspec().into()),
            Target::Python { address, .. } => {
                self.0.run(cx, Screen::Aside, "argspec", map! { "form" => form.name(), "address" => address })
            }
        }
    }

    pub fn is_built_in(&self, cx: &Cx, function: &str) -> bool {
        matches!(self.0.find(cx, Form::Modules, function, Search::Thorough), Some(Target::BuiltIn(_)))
    }

    pub fn call(&self, cx: &Cx, kind: Kind, function: &str, mut args: Args) -> Result<Value> {
        match self.0.require(cx, kind.into(), function)? {
            Target::BuiltIn(found) => {
                for warning in found.signature.check(function, &args.keywords)? {
                    tracing::warn!("{warning}");
                }
                found.call(cx, args)
            }
            Target::Python { address, signature } => {
                if kind == Kind::Runner
                    && let Some(saltenv) = args.keywords.remove(OFFERED_SALTENV)
                    && signature.takes_after(args.positional.len(), "saltenv")
                {
                    args.keywords.insert("saltenv", saltenv);
                }
                let is_output = cx.frame.low.is_none() && (cx.frame.direct || kind == Kind::Runner);
                let screen = if is_output { Screen::Output } else { Screen::Aside };
                self.0.run(cx, screen, "call", call_details(kind.into(), address, args))
            }
        }
    }

    /// `low` may be a whole low chunk, with its global arguments.
    pub fn call_state(&self, cx: &Cx, function: &str, low: Map) -> Result<StateResult> {
        super::notes::declare(cx, function, &low);
        let found = match self.0.require(cx, Form::States, function)? {
            Target::BuiltIn(found) => found,
            Target::Python { address, signature } => {
                return self.call_python_state(cx, function, address, &signature, &low);
            }
        };
        let keywords = own_arguments(&low, |key| found.signature.takes(key));
        let mut warnings = found.signature.check(function, &keywords)?;
        // `mod_watch` gets the arguments of another function, which has judged them already.
        if found.name == "mod_watch" {
            warnings.clear();
        }
        let mut result = found.call_state(cx, keywords)?;
        result.warnings.extend(warnings);
        Ok(result)
    }

    fn call_python_state(
        &self,
        cx: &Cx,
        function: &str,
        address: Map,
        signature: &Signature,
        low: &Map,
    ) -> Result<StateResult> {
        let (module, name) = function.split_once('.').unwrap_or_default();
        let mut keywords = own_arguments(low, |key| signature.takes(key));
        if name == "mod_watch" {
            if low.contains("__reqs__") && signature.accepts("__reqs__") {
                keywords.insert("__reqs__", cx.runtime.complete_low(low)?.get("__reqs__"));
            }
            keywords.retain(|key, _| signature.accepts(&key.text()));
        }
        let keywords = cx.runtime.complete_low(&keywords)?;
        signature.check(function, &keywords)?;
        let hook = format!("{module}.mod_init");
        let mod_init = match self.0.find(cx, Form::States, &hook, Search::Narrow) {
            Some(Target::Python { address, .. }) => Some(address),
            _ => signature.hooks.iter().any(|it| it == "mod_init").then(|| map! { "function" => hook }),
        };
        let details = map! { "address" => address, "mod_init" => mod_init, "kwargs" => keywords };
        let report = self.0.run(cx, Screen::Aside, "state", details)?;
        let result = state_result(report)
            .with_context(|| format!("{function} did not return the report of a state"))?;
        // A module that is not built in is known not to record its changes, and one that stands in for one is not.
        if !result.changes.is_empty() && !cx.test() && built_in::undo_of(module, name) != Undo::Partial {
            crate::tools::undo::note_gap(cx, format!("{function} is written in Python"));
        }
        Ok(result)
    }

    /// What `call_state` would refuse or warn of, without running anything.
    pub fn check_state(&self, cx: &Cx, function: &str, low: &Map) -> Result<Vec<String>> {
        match self.0.require(cx, Form::States, function)? {
            Target::BuiltIn(found) => {
                found.signature.check(function, &own_arguments(low, |key| found.signature.takes(key)))
            }
            Target::Python { signature, .. } => signature
                .check(function, &own_arguments(low, |key| signature.takes(key)))
                .map(|()| Vec::new()),
        }
    }

    /// As [`Self::check_state`], and with the checks that a built-in state declares.
    pub fn review_state(&self, cx: &Cx, review: &Review, function: &str, low: &Map) {
        // A module that is imported on the way may call functions, which are no part of the review.
        let plain = &cx.with(|frame| frame.review = None);
        match self.0.find(plain, Form::States, function, Search::Thorough) {
            Some(Target::BuiltIn(found)) => {
                found.review(cx, review, function, own_arguments(low, |key| found.signature.takes(key)))
            }
            _ => review.note(self.check_state(plain, function, low)),
        }
    }

    /// Refuses a call that a built-in execution function would refuse, without making it.
    pub fn check_call(&self, cx: &Cx, function: &str, args: &Args) -> Result<()> {
        let plain = &cx.with(|frame| frame.review = None);
        match self.0.find(plain, Form::Modules, function, Search::Thorough) {
            Some(Target::BuiltIn(found)) => found.signature.expect_to_fit(function, args),
            _ => Ok(()),
        }
    }

    /// Whether a state function names this argument among its own.
    pub fn state_takes(&self, cx: &Cx, function: &str, argument: &str) -> bool {
        self.0.find(cx, Form::States, function, Search::Thorough).is_some_and(|target| match target {
            Target::BuiltIn(found) => found.signature.takes(argument),
            Target::Python { signature, .. } => signature.takes(argument),
        })
    }

    /// What the functions of the `_grains` modules return. `cx.frame.grains` holds the core grains.
    pub fn custom_grains(&self, cx: &Cx) -> Result<Map> {
        // The pillar is rendered from the grains, so there is none yet.
        let cx = &cx.with(|frame| frame.pillar = Some(Map::new()));
        let mut grains = Map::new();
        self.0.each(cx, Form::Grains, |file, report| {
            match report {
                // Without an interpreter every grain would be missing, and the tree would quietly go another way.
                Report::Broken(error) if error.kind == ErrorKind::Unavailable && error.location.is_none() => {
                    bail!("{error}")
                }
                Report::Broken(error) => tracing::warn!("a grains module did not load: {error}"),
                Report::Loaded { .. } | Report::Withheld(_) => {}
            }
            for (module, name) in report.pairs() {
                let details =
                    map! { "address" => resolve::address(file, module, name), "so_far" => grains.clone() };
                match self.0.run(cx, Screen::Aside, "grains", details) {
                    Ok(Value::Map(found)) if cx.opts().grains_deep_merge => grains.merge(found, false),
                    Ok(found) => grains.extend(found.as_map().into_iter().flatten()),
                    Err(error) => tracing::error!("the grains function {module}.{name} failed: {error}"),
                }
            }
            Ok(())
        })?;
        Ok(grains)
    }

    pub fn render_python(&self, cx: &Cx, path: &Path, text: &str, variables: &Map) -> Result<Value> {
        let details = map! { "path" => path, "text" => text, "variables" => variables.clone() };
        self.0.run(cx, Screen::Aside, "render", details).map_err(|error| match error.location {
            Some(_) => error,
            None => error.context(path.display()),
        })
    }

    pub fn ext_pillar(&self, cx: &Cx, name: &str, config: &Value, pillar: &Map) -> Result<Map> {
        let cx = &cx.with(|frame| frame.pillar = Some(pillar.clone()));
        let function = format!("{name}.ext_pillar");
        let Target::Python { address, .. } = self.0.require(cx, Form::Pillar, &function)? else {
            bail!("'{function}' is not a Python function");
        };
        let mut args = crate::args![cx.opts().id.as_str(), pillar.clone()];
        match config.clone() {
            Value::Map(keywords) => args.keywords = keywords,
            Value::List(items) => args.positional.extend(items),
            single => args.positional.push(single),
        }
        match self.0.run(cx, Screen::Aside, "call", call_details(Form::Pillar, address, args))? {
            Value::Map(found) => Ok(found),
            nothing if !nothing.is_truthy() => Ok(Map::new()),
            other => bail!("{function} returned {}, and not a mapping", other.kind()),
        }
    }

    pub fn call_sdb(&self, cx: &Cx, function: &str, args: Args) -> Result<Value> {
        let Target::Python { address, .. } = self.0.require(cx, Form::Sdb, function)? else {
            bail!("'{function}' is not a Python function");
        };
        self.0.run(cx, Screen::Aside, "call", call_details(Form::Sdb, address, args))
    }

    /// Why each custom module that does not import failed, with its file and line: for `check`.
    pub fn problems(&self, cx: &Cx) -> Vec<Error> {
        let mut problems = Vec::new();
        for (module, provider) in cx.opts().providers.iter().filter(|_| !cx.opts().salt_fallback) {
            let fault = self.0.provided(cx, module, provider, "").err();
            problems.extend(fault.map(|fault| fault.context(format_args!("the module '{module}'"))));
        }
        for form in Form::ALL {
            for file in self.0.files(cx, form).iter() {
                if let Some(Report::Broken(error)) = self.0.examine(cx, form, file).as_deref() {
                    problems.push(error.clone());
                }
            }
        }
        problems
    }

    /// The name and doc string of every function of a kind.
    pub fn catalogue(&self, cx: &Cx, kind: Kind) -> Result<BTreeMap<String, String>> {
        self.0.catalogue(cx, kind)
    }
}

fn call_details(form: Form, address: Map, Args { positional, keywords }: Args) -> Map {
    map! { "form" => form.name(), "address" => address, "args" => positional, "kwargs" => keywords }
}

fn state_result(report: Value) -> Result<StateResult> {
    let Value::Map(report) = report else { bail!("it returned {}, and not a mapping", report.kind()) };
    let missing: Vec<_> =
        ["name", "result", "changes", "comment"].into_iter().filter(|it| !report.contains(it)).collect();
    if !missing.is_empty() {
        bail!("its mapping lacks '{}'", missing.join("', '"));
    }
    match report.get("changes") {
        Some(changes) if changes.as_map().is_none() => {
            bail!("its changes are {}, and not a mapping", changes.kind())
        }
        _ => Ok(StateResult::from_map(report)),
    }
}
