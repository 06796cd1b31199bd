//! Reads a top file, of states or of pillar, with the files that it includes.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use lang::bail;
use lang::error::{Context, Error, Result};
use lang::names::Names;
use lang::pattern::is_glob;
use lang::value::Value;

use crate::function::Cx;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

/// One file: its entries by environment and target.
pub type Top = IndexMap<String, IndexMap<String, Entry>>;

/// A target and what is listed under it.
#[derive(Clone)]
pub struct Entry {
    target: String,
    /// SLS names, and mappings of options.
    pub items: Vec<Value>,
    source: Arc<Source>,
}

impl Entry {
    pub fn option(&self, name: &str) -> Option<&Value> {
        self.items.iter().rev().find_map(|item| item.get(name))
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.items.iter().filter(|item| item.as_map().is_none()).map(Value::to_string)
    }

    pub fn applies(&self, cx: &Cx) -> Result<bool> {
        let kind = self.option("match").map_or("compound".into(), Value::text);
        let matched = crate::tree::target::matches(cx, &kind, &self.target.as_str().into());
        let matched = matched.map_err(|error| at(&self.source, &self.target, error))?;
        let (file, target) = (self.source.path.display(), &self.target);
        if matched {
            let names = || Vec::from_iter(self.names()).join(", ");
            tracing::debug!("{file}: the {kind} target '{target}' matches, and gives {}", names());
        } else {
            tracing::debug!("{file}: the {kind} target '{target}' does not match");
        }
        Ok(matched)
    }

    /// This entry with the further items of another for the same target.
    pub fn joined(&self, other: &Self) -> Self {
        let mut joined = self.clone();
        joined.items.extend(other.items.iter().filter(|item| !self.items.contains(item)).cloned());
        joined
    }

    /// The entries of a `subfilter` in this one.
    pub fn nested(&self, targets: &Value) -> Result<IndexMap<String, Self>> {
        entries(&self.source, "subfilter", targets)
    }
}

/// The top file of these roots and then those that it includes; none if there is no top file.
pub fn read(cx: &Cx, roots: &Roots, file: Option<&str>) -> Result<Vec<Top>> {
    roots.expect_sound()?;
    let name = file.unwrap_or(&cx.opts().state_top);
    let name = name.strip_prefix("salt://").unwrap_or(name).trim_start_matches('/');
    let mut files: IndexSet<(String, PathBuf)> =
        roots.find(name).map(|path| (name.to_owned(), path)).into_iter().collect();
    if files.is_empty() {
        let folders = || Vec::from_iter(roots.layers().iter().map(|layer| &layer.folder));
        tracing::debug!("the environment '{}' has no {name} in {:?}", roots.saltenv(), folders());
    }
    let (mut tops, listing) = (Vec::new(), LazyCell::new(|| Names::from_iter(roots.list_sls())));
    while let Some((name, path)) = files.get_index(tops.len()) {
        let (top, includes) = render(cx, roots, name, path)?;
        tops.push(top);
        for sls in includes {
            let names = if is_glob(&sls) { listing.matching(&sls) } else { vec![&sls] };
            files.extend(names.into_iter().filter_map(|name| roots.find_sls(name)));
        }
    }
    Ok(tops)
}

fn render(cx: &Cx, roots: &Roots, name: &str, path: &Path) -> Result<(Top, Vec<String>)> {
    let source = Arc::new(Source::read(roots.clone(), Some(name.to_owned()), path)?);
    let mut variables = render::location_variables(&source, "");
    variables.insert("saltenv", roots.saltenv());
    let cx = cx.with(|frame| frame.saltenv = Some(roots.saltenv().to_owned()));
    let mut sections = match render::data(&cx, &source, &variables).context("cannot render the top file")? {
        Value::Map(sections) => sections,
        Value::Null => return Ok(Default::default()),
        other => bail!("{} must map environments to targets, but it holds {}", path.display(), other.kind()),
    };
    let includes =
        sections.remove("include").unwrap_or_default().as_items().iter().map(Value::to_string).collect();
    let top = sections
        .iter()
        .map(|(saltenv, targets)| Ok((saltenv.to_string(), entries(&source, &saltenv.text(), targets)?)));
    Ok((top.collect::<Result<_>>()?, includes))
}

fn entries(source: &Arc<Source>, heading: &str, targets: &Value) -> Result<IndexMap<String, Entry>> {
    let fault = |key: &str, what: &str, found: &Value| {
        at(source, key, Error::new(format!("expected {what} under '{key}', found {}", found.kind())))
    };
    let targets = targets.as_map().ok_or_else(|| fault(heading, "a mapping of targets", targets))?;
    let entry = |(target, items): (&Value, &Value)| {
        let target = target.to_string();
        let items = items.as_list().ok_or_else(|| fault(&target, "a list of SLS names", items))?;
        let items = items.iter().filter(|item| !item.is_null()).cloned().collect();
        Ok((target.clone(), Entry { target, items, source: source.clone() }))
    };
    targets.iter().map(entry).collect()
}

/// Places an error on the line that has `key` as its key. A template may have made the key, so none may.
fn at(source: &Source, key: &str, error: Error) -> Error {
    let has_key = |line: &str| {
        let rest = line.trim_start().trim_start_matches(['\'', '"']).strip_prefix(key);
        rest.is_some_and(|rest| rest.trim_start_matches(['\'', '"']).starts_with(':'))
    };
    match source.text.lines().position(has_key) {
        Some(index) => error.at(source.path.display(), index + 1, &source.text),
        None => error.context(source.path.display()),
    }
}
