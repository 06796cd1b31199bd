//! The limits and the sandbox of one state: its own arguments over the config's.

use lang::error::{Context, Result};
use lang::value::{Map, Value};
use saltern_worker::{Limits, Sandbox};
use serde::{Deserialize, Serialize};

use super::StateResult;
use crate::config::{Opts, Terms};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub limits: Limits,
    pub sandbox: Sandbox,
    /// Whether a path of `write` that is missing fails the state. The config's may not have been made yet, and
    /// in a dry run the state's own may not either.
    pub needs_paths: bool,
    /// Of each of the config's terms that the state loosens.
    warnings: Vec<String>,
}

impl Confinement {
    /// Nothing for a state that neither its arguments nor the config confine.
    pub fn of(low: &Map, opts: &Opts, for_real: bool) -> Result<Option<Box<Self>>> {
        let mut warnings = Vec::new();
        let limits = settle(low, "state_limits", &opts.state_limits, &mut warnings)?;
        let sandbox = settle(low, "state_sandbox", &opts.state_sandbox, &mut warnings)?;
        let needs_paths = for_real && sandbox.write != opts.state_sandbox.write;
        let confinement = Self { limits, sandbox, needs_paths, warnings };
        Ok((confinement.confines() || !confinement.warnings.is_empty()).then(|| confinement.into()))
    }

    pub fn confines(&self) -> bool {
        self.limits != Limits::default() || self.sandbox != Sandbox::default()
    }

    /// For a state that has run. A program that a sandbox has stopped blames the disk or the network.
    pub fn annotate(&self, result: &mut StateResult) {
        result.warnings.extend(self.warnings.iter().cloned());
        if !result.has_failed() {
            return;
        }
        if let Some(paths) = &self.sandbox.write {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            result.note(&format!("Its state_sandbox has 'write: [{}]'", paths.join(", ")));
        }
        if !self.sandbox.network {
            result.note("Its state_sandbox has 'network: False'");
        }
    }
}

fn settle<T: Terms>(low: &Map, argument: &str, defaults: &T, warnings: &mut Vec<String>) -> Result<T> {
    let written = low.get(argument).unwrap_or(&Value::Null);
    let terms = defaults.overlaid(written).with_context(|| format!("bad '{argument}'"))?;
    let warning = |key| format!("This state loosens '{key}' of the config's {argument}");
    warnings.extend(defaults.loosened_by(&terms).into_iter().map(warning));
    Ok(terms)
}
