//! Top files: which SLS files of each environment are for this machine.

mod file;

pub use file::{Entry, Top, read};
use indexmap::IndexMap;
use lang::bail;
use lang::error::Result;
use lang::value::Value;

use crate::config::Opts;
use crate::function::Cx;
use crate::tree::fileserver::{Roots, file_environments};

/// The matching SLS names or globs by environment, from the state top files, or from the one named `file`.
pub fn states(cx: &Cx, file: Option<&str>) -> Result<IndexMap<String, Vec<String>>> {
    let opts = cx.opts();
    let only = &opts.saltenv;
    let sources = match only.clone().or_else(|| opts.state_top_saltenv.clone()) {
        Some(saltenv) => vec![saltenv],
        None if opts.env_order.is_empty() => base_first(file_environments(cx)?),
        None => opts.env_order.clone(),
    };
    let mut tops = IndexMap::new();
    for saltenv in sources {
        let found = read(cx, &Roots::files(cx, &saltenv), file)?;
        tops.insert(saltenv, found);
    }
    let mut matched = IndexMap::new();
    for (saltenv, entries) in merge(opts, &tops)? {
        if only.as_ref().is_none_or(|only| *only == saltenv) {
            entries.values().try_for_each(|entry| select(cx, &saltenv, entry, &mut matched))?;
        }
    }
    Ok(matched)
}

/// `base`, and then the other environments in their order.
pub fn base_first(names: Vec<String>) -> Vec<String> {
    std::iter::once("base".into()).chain(names.into_iter().filter(|name| name != "base")).collect()
}

/// Makes one top of the files that each environment has, by `top_file_merging_strategy`.
fn merge(opts: &Opts, tops: &IndexMap<String, Vec<Top>>) -> Result<Top> {
    let mut merged = Top::new();
    let mut adopt = |files: &[Top], wanted: &dyn Fn(&Top, &str) -> bool, combine: bool| {
        for (saltenv, entries) in files.iter().flatten() {
            if wanted(&merged, saltenv) {
                let known = merged.entry(saltenv.clone()).or_default();
                for (target, entry) in entries {
                    let earlier = known.get(target).filter(|_| combine);
                    known
                        .insert(target.clone(), earlier.map_or_else(|| entry.clone(), |it| it.joined(entry)));
                }
            }
        }
    };
    let of = |saltenv: &str| tops.get(saltenv).map(Vec::as_slice).unwrap_or_default();
    match opts.top_file_merging_strategy.as_str() {
        // The file in `base` speaks for any environment, and the others only for themselves where it is silent.
        "merge" => {
            adopt(of("base"), &|_, _| true, false);
            for (own, files) in tops {
                adopt(files, &|merged, saltenv| saltenv == own && !merged.contains_key(saltenv), false);
            }
        }
        "same" => {
            let fallback = of(&opts.default_top);
            for (own, files) in tops {
                let files = if files.iter().all(Top::is_empty) { fallback } else { files };
                adopt(files, &|_, saltenv| saltenv == own, false);
            }
        }
        "merge_all" => tops.values().for_each(|files| adopt(files, &|_, _| true, true)),
        other => bail!("top_file_merging_strategy must be merge, same or merge_all, not '{other}'"),
    }
    Ok(merged)
}

fn select(cx: &Cx, saltenv: &str, entry: &Entry, matched: &mut IndexMap<String, Vec<String>>) -> Result<()> {
    if !entry.applies(cx)? {
        return Ok(());
    }
    matched.entry(saltenv.to_owned()).or_default();
    for item in &entry.items {
        let Value::Map(options) = item else {
            matched[saltenv].push(item.to_string());
            continue;
        };
        for (key, value) in options {
            let key = key.to_string();
            if key == "subfilter" {
                entry.nested(value)?.values().try_for_each(|inner| select(cx, saltenv, inner, matched))?;
            } else if base_first(file_environments(cx)?).contains(&key) {
                matched.entry(key).or_default().push(value.to_string());
            }
        }
    }
    Ok(())
}
