//! The `stack` pillar: a list of YAML templates, each of which sees what those before it came to.

use std::path::{Path, PathBuf};

use lang::error::{Context, Result};
use lang::value::{Map, Value};
use lang::{bail, map, yaml};

use crate::function::Cx;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

/// The key that chooses how its mapping, or the list that it begins, is merged.
const MARK: &str = "__";

pub fn compile(cx: &Cx, config: &Value, pillar: &Map) -> Result<Map> {
    let mut stack = Map::new();
    for file in configs(cx, config, pillar)? {
        if file.is_file() {
            add(cx, &file, &mut stack)?;
        } else {
            tracing::info!("there is no pillar stack {}", file.display());
        }
    }
    Ok(stack)
}

/// One file, a list, or for each of some paths such as `grains:role` a table of files by the value there.
fn configs(cx: &Cx, config: &Value, pillar: &Map) -> Result<Vec<PathBuf>> {
    let Value::Map(tables) = config else {
        return Ok(config.as_items().iter().map(|file| file.to_string().into()).collect());
    };
    let opts = cx.opts();
    let saltenv = opts.pillarenv.as_deref().or(opts.saltenv.as_deref()).unwrap_or("base");
    let mut files = Vec::new();
    for (selector, table) in tables {
        let found = match selector.text().split_once(':') {
            Some(("pillar", path)) => pillar.traverse(path, ":").cloned(),
            Some(("grains", path)) => cx.grains()?.traverse(path, ":"),
            Some(("opts", path)) => opts.raw().traverse(path, ":").cloned(),
            _ => bail!("'{selector}' begins with none of 'pillar:', 'grains:' and 'opts:'"),
        };
        let found = found.unwrap_or_default();
        if matches!(found, Value::List(_) | Value::Map(_)) {
            bail!("'{selector}' is {}, which can't choose a file", found.kind());
        }
        let table = table.as_map().with_context(|| format!("expected a mapping under '{selector}'"))?;
        let is_chosen = |key: &Value| if key == "__env__" { found == *saltenv } else { *key == found };
        let chosen = table.iter().rfind(|(key, _)| is_chosen(key)).map(|(_, files)| files.as_items());
        files.extend(chosen.into_iter().flatten().map(|file| file.text().replace("__env__", saltenv).into()));
    }
    Ok(files)
}

fn add(cx: &Cx, config: &Path, stack: &mut Map) -> Result<()> {
    let folder = config.parent().unwrap_or(config);
    let roots = Roots::of_layers(cx.opts(), "", vec![folder.to_owned().into()]);
    let shared = map! {
        "__stack__" => map! { "cfg_path" => config },
        "minion_id" => &cx.opts().id,
        "pillarenv" => cx.opts().pillarenv.clone(),
    };
    let rendered = |path: &Path, mut variables: Map| {
        variables.extend(&shared);
        render::plain_jinja(cx, &Source::read(roots.clone(), None, path)?, &variables)
    };
    for pattern in patterns(&rendered(config, map! { "stack" => stack.clone() })?) {
        for path in matching(folder, &pattern).with_context(|| config.display())? {
            let text = rendered(&path, map! { "stack" => stack.clone(), "ymlpath" => &*path })?;
            if let Value::Map(data) = yaml::load(&text, &format!("{} (as rendered)", path.display()))? {
                merge(stack, data).with_context(|| path.display())?;
            }
        }
    }
    Ok(())
}

/// A config is a YAML list, or else has a name on each line.
fn patterns(config: &str) -> Vec<String> {
    let names: Vec<String> = match yaml::load(config, "") {
        Ok(Value::List(names)) => names.iter().map(Value::to_string).collect(),
        _ => config.lines().map(Into::into).collect(),
    };
    names.into_iter().filter(|name| !name.trim().is_empty()).collect()
}

/// In Python's glob, two stars are as one, and a bracket that is never closed stands for itself.
fn matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let mut single = pattern.to_owned();
    while single.contains("**") {
        single = single.replace("**", "*");
    }
    if glob::Pattern::new(&single).is_err() {
        single = glob::Pattern::escape(pattern);
    }
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(single);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&whole.to_string_lossy(), options).context(pattern)?;
    let mut paths = found.collect::<Result<Vec<_>, _>>().context(pattern)?;
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    if paths.is_empty() {
        tracing::info!("the pillar stack in {} has no '{pattern}'", folder.display());
    }
    Ok(paths)
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Overwrite,
    Remove,
}

impl Strategy {
    fn named(name: Option<Value>) -> Result<Self> {
        Ok(match name.as_ref().map(Value::text).as_deref() {
            None | Some("merge-last") => Self::MergeLast,
            Some("merge-first") => Self::MergeFirst,
            Some("overwrite") => Self::Overwrite,
            Some("remove") => Self::Remove,
            Some(other) => bail!("'{other}' is none of merge-last, merge-first, overwrite and remove"),
        })
    }
}

fn merge(stack: &mut Map, mut new: Map) -> Result<()> {
    let strategy = Strategy::named(new.remove(MARK))?;
    match strategy {
        Strategy::Overwrite => *stack = new.into_iter().map(|(key, value)| (key, unmarked(value))).collect(),
        Strategy::Remove => stack.retain(|key, _| new.lookup(key).is_none()),
        Strategy::MergeLast | Strategy::MergeFirst => {
            for (key, mut value) in new {
                let is_present = stack.lookup(&key).is_some();
                let kept = stack.entry(key);
                if is_present && strategy == Strategy::MergeFirst {
                    value = std::mem::replace(kept, unmarked(value));
                }
                match (kept, value) {
                    (Value::Map(kept), Value::Map(value)) => merge(kept, value)?,
                    (Value::List(kept), Value::List(value)) => merge_lists(kept, value)?,
                    (kept, value) => *kept = unmarked(value),
                }
            }
        }
    }
    Ok(())
}

fn merge_lists(stack: &mut Vec<Value>, mut new: Vec<Value>) -> Result<()> {
    match Strategy::named(take_mark(&mut new))? {
        Strategy::MergeLast => stack.extend(new),
        Strategy::MergeFirst => drop(stack.splice(..0, new)),
        Strategy::Overwrite => *stack = new,
        Strategy::Remove => stack.retain(|item| !new.contains(item)),
    }
    Ok(())
}

fn take_mark(list: &mut Vec<Value>) -> Option<Value> {
    let mark = list.first()?.get(MARK)?.clone();
    list.remove(0);
    Some(mark)
}

fn unmarked(value: Value) -> Value {
    match value {
        Value::Map(map) => Value::Map(
            map.into_iter().filter(|(key, _)| key != MARK).map(|(key, it)| (key, unmarked(it))).collect(),
        ),
        Value::List(mut list) => {
            take_mark(&mut list);
            list.into()
        }
        scalar => scalar,
    }
}
