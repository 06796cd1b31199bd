//! Formulae and casks, as `brew info` describes them.

use super::program::{brew, read_json};
use crate::function::prelude::*;
use crate::tools::system::texts;

/// How brew begins to say that it does not know a name.
const UNKNOWN: [&str; 3] = ["No available formula", "No Cask with this name", "requires the tap"];

pub struct Package {
    /// Its own name, and then its name with its tap and its aliases.
    pub names: Vec<String>,
    pub installed: Vec<String>,
    pub offered: Option<String>,
    pub record: Value,
}

impl Package {
    pub fn installed(cx: &Cx) -> Result<Vec<Self>> {
        Self::described(cx, &["--installed".into()], &[])
    }

    /// Those of the names that brew knows. `kind` may be `--cask` or `--formula`.
    pub fn named(cx: &Cx, names: &[String], kind: &[&String]) -> Result<Vec<Self>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        match Self::described(cx, names, kind) {
            // One unknown name fails them all.
            Err(error) if UNKNOWN.iter().any(|sign| error.message.contains(sign)) => {
                let halves = names.chunks(names.len().div_ceil(2)).filter(|_| names.len() > 1);
                let found = halves.map(|half| Self::named(cx, half, kind)).collect::<Result<Vec<_>>>()?;
                Ok(found.into_iter().flatten().collect())
            }
            outcome => outcome,
        }
    }

    pub fn is(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    fn described(cx: &Cx, operands: &[String], kind: &[&String]) -> Result<Vec<Self>> {
        let info = read_json(cx, &brew(cx, "info")?.arg("--json=v2").args(kind).args(operands))?;
        let records = |key| info.get(key).map_or(&[][..], Value::as_items).iter();
        Ok(records("formulae")
            .filter_map(Self::formula)
            .chain(records("casks").filter_map(Self::cask))
            .collect())
    }

    fn formula(record: &Value) -> Option<Self> {
        let mut names = vec![text(record, "name")?, text(record, "full_name")?];
        names.extend(record.get("aliases").map(texts).unwrap_or_default());
        let kegs = record.get("installed")?.as_items().iter().filter_map(|keg| text(keg, "version"));
        let revision = record.get("revision").filter(|it| it.is_truthy()).map(|it| format!("_{it}"));
        let offered = text(record.get("versions")?, "stable").map(|it| it + &revision.unwrap_or_default());
        Some(Self::new(names, kegs.collect(), offered, record))
    }

    fn cask(record: &Value) -> Option<Self> {
        let (token, tap) = (text(record, "token")?, text(record, "tap"));
        let in_tap = format!("{}/{token}", tap.as_deref().unwrap_or("homebrew/cask"));
        let names = vec![token, text(record, "full_token")?, in_tap];
        Some(Self::new(names, Vec::from_iter(text(record, "installed")), text(record, "version"), record))
    }

    fn new(mut names: Vec<String>, installed: Vec<String>, offered: Option<String>, record: &Value) -> Self {
        names.dedup();
        Self { names, installed, offered, record: record.clone() }
    }
}

fn text(record: &Value, key: &str) -> Option<String> {
    record.get(key)?.as_str().map(str::to_owned)
}
