//! What is known of the custom modules. It is plain data, so that one worker can find it out for the others.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lang::error::{Error, Result};
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::python::{Stage, error_from};
use crate::tree::extensions::{File, Form};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// With the `saltenv` option under which they were looked for.
    pub(super) files: Vec<(Form, Option<String>, Arc<[File]>)>,
    pub(super) reports: BTreeMap<(Form, PathBuf, Stage), Arc<Report>>,
    /// What the installed Salt said of a function.
    pub(super) in_salt: BTreeMap<(Form, String), Result<Signature>>,
}

impl Index {
    pub(super) fn count(&self) -> usize {
        self.files.len() + self.reports.len() + self.in_salt.len()
    }

    /// Adds what only `other` has.
    pub(super) fn adopt(&mut self, mut other: Self) {
        other
            .files
            .retain(|(form, saltenv, _)| !self.files.iter().any(|it| (&it.0, &it.1) == (form, saltenv)));
        self.files.append(&mut other.files);
        other.reports.append(&mut self.reports);
        other.in_salt.append(&mut self.in_salt);
        (self.reports, self.in_salt) = (other.reports, other.in_salt);
    }
}

/// What came of importing a file.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Loaded {
        names: Vec<String>,
        functions: BTreeMap<String, Signature>,
    },
    /// Its `__virtual__` said no.
    Withheld(Error),
    Broken(Error),
}

impl Report {
    pub fn from_host(report: &Map) -> Self {
        if let Some(problem) = report.get_map("problem") {
            let error = error_from(problem);
            return if report.flag("withheld") { Self::Withheld(error) } else { Self::Broken(error) };
        }
        let functions = report.get_map("functions").into_iter().flatten();
        Self::Loaded {
            names: words(report.get("names")),
            functions: functions.map(|(name, it)| (name.to_string(), Signature::from_host(it))).collect(),
        }
    }

    /// The function `name`, if the file loaded under the name `module`.
    pub fn function(&self, module: &str, name: &str) -> Option<&Signature> {
        let Self::Loaded { names, functions } = self else { return None };
        functions.get(name).filter(|_| names.iter().any(|known| known == module))
    }

    /// Each name of the module with each function.
    pub fn pairs(&self) -> Vec<(&str, &str)> {
        let Self::Loaded { names, functions } = self else { return Vec::new() };
        names.iter().flat_map(|module| functions.keys().map(move |name| (&**module, &**name))).collect()
    }
}

/// The parameters of a Python function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    named: Vec<String>,
    required: Vec<String>,
    /// It has `**kwargs`.
    collects: bool,
    /// For a state of Salt's own, the `mod_*` functions beside it.
    pub hooks: Vec<String>,
}

impl Signature {
    pub fn from_host(described: &Value) -> Self {
        let [named, required, hooks] = ["named", "required", "hooks"].map(|key| words(described.get(key)));
        Self { named, required, collects: described.get("collects").is_some_and(Value::is_truthy), hooks }
    }

    pub fn takes(&self, name: &str) -> bool {
        self.named.iter().any(|known| known == name)
    }

    /// Whether it has this parameter, and so many positional arguments leave it unfilled.
    pub fn takes_after(&self, positional: usize, name: &str) -> bool {
        self.named.iter().skip(positional).any(|known| known == name)
    }

    pub fn accepts(&self, name: &str) -> bool {
        self.collects || self.takes(name)
    }

    pub fn check(&self, function: &str, keywords: &Map) -> Result<()> {
        if let Some(key) = keywords.keys().map(Value::text).find(|key| !self.accepts(key)) {
            let hint = lang::suggest::hint(&key, &self.named);
            return Err(Error::usage(format!("{function} has no argument '{key}'{hint}")));
        }
        match self.required.iter().find(|name| !keywords.contains(name)) {
            Some(name) => Err(Error::usage(format!("{function} needs the argument '{name}'"))),
            None => Ok(()),
        }
    }
}

fn words(list: Option<&Value>) -> Vec<String> {
    list.map(Value::as_items).unwrap_or_default().iter().map(Value::to_string).collect()
}
