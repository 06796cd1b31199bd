//! Finds a function by its name and calls it. Each worker has a loader of its own for each run.

mod built_in;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::function::{Args, Cx, Function, Kind, StateResult, own_arguments};
use crate::value::{Map, Value};

/// What one worker found out about the custom modules, so that the others need not import them to know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {}

pub struct Loader {
    index: Index,
}

impl Loader {
    /// Without an index, custom modules are looked for when a function is first asked for.
    pub fn new(index: Option<Index>) -> Self {
        Self { index: index.unwrap_or_default() }
    }

    /// What to put in the context of a run that this worker compiled.
    pub fn index(&self, _cx: &Cx) -> Index {
        self.index.clone()
    }

    /// Forgets the custom modules, as a state may have added one, or installed what one imports.
    pub fn reload(&self) {}

    pub fn has(&self, _cx: &Cx, kind: Kind, function: &str) -> bool {
        built_in::find(kind, function).is_some()
    }

    pub fn call(&self, cx: &Cx, kind: Kind, function: &str, args: Args) -> Result<Value> {
        let found = find(kind, function)?;
        for warning in found.signature.check(function, &args.keywords)? {
            tracing::warn!("{warning}");
        }
        found.call(cx, args)
    }

    /// `low` may be a whole low chunk, with its global arguments.
    pub fn call_state(&self, cx: &Cx, function: &str, low: Map) -> Result<StateResult> {
        let found = find(Kind::State, function)?;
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

    /// What `call_state` would refuse or warn of, without running anything.
    pub fn check_state(&self, _cx: &Cx, function: &str, low: &Map) -> Result<Vec<String>> {
        let signature = &find(Kind::State, function)?.signature;
        signature.check(function, &own_arguments(low, |key| signature.takes(key)))
    }

    /// Whether a state function names this argument among its own.
    pub fn state_takes(&self, _cx: &Cx, function: &str, argument: &str) -> bool {
        built_in::find(Kind::State, function).is_some_and(|found| found.signature.takes(argument))
    }

    /// What the functions of the `_grains` modules return. `cx.frame.grains` holds the core grains.
    pub fn custom_grains(&self, _cx: &Cx) -> Result<Map> {
        Ok(Map::new())
    }

    pub fn render_python(
        &self,
        _cx: &Cx,
        _source: &crate::render::Source,
        _variables: &Map,
    ) -> Result<Value> {
        Err(Error::unavailable("the 'py' renderer is not available"))
    }

    pub fn ext_pillar(&self, _cx: &Cx, name: &str, _config: &Value, _pillar: &Map) -> Result<Map> {
        Err(Error::unavailable(format!("ext_pillar '{name}' is not available")))
    }

    /// Why each custom module that does not import failed, with its file and line: for `check`.
    pub fn problems(&self, _cx: &Cx) -> Vec<Error> {
        Vec::new()
    }

    /// The name and doc string of every function of a kind.
    pub fn catalogue(&self, _cx: &Cx, kind: Kind) -> Result<BTreeMap<String, String>> {
        Ok(built_in::all(kind).map(|(name, function)| (name.clone(), function.describe(&name))).collect())
    }
}

fn find(kind: Kind, function: &str) -> Result<&'static Function> {
    built_in::find(kind, function).ok_or_else(|| {
        let hint = crate::suggest::hint(function, built_in::all(kind).map(|(name, _)| name));
        Error::unavailable(match kind {
            Kind::State => format!("State '{function}' was not found{hint}"),
            Kind::Execution | Kind::Runner => format!("'{function}' is not available{hint}"),
        })
    })
}
