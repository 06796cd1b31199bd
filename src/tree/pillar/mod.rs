//! Compiles the pillar.

mod external;
mod file_tree;
mod files;
mod git;
mod stack;

use indexmap::{IndexMap, IndexSet};
use lang::error::{Context, Error, Result};
use lang::value::{Map, Strategy, Value};

use crate::config::Opts;
use crate::function::Cx;
use crate::tree::fileserver::{self, Roots};
use crate::tree::top::{self, Top};

/// The pillar of `cx.opts()`, with `inline` merged over it. What failed to render is listed under `_errors`.
pub fn compile(cx: &Cx, inline: &Map) -> Result<Map> {
    let mut build = Build::new(cx)?;
    let mut pillar = cx.opts().pillar.clone();
    build.cx.frame.pillar = Some(pillar.clone());
    if cx.opts().ext_pillar_first {
        build.merge(&mut pillar, inline.clone());
        build.add_external(&mut pillar);
        build.cx.frame.pillar = Some(pillar.clone());
        build.add_files(&mut pillar);
    } else {
        // Inline keys and list items come after those of the files, which loops over the pillar show.
        build.add_files(&mut pillar);
        build.merge(&mut pillar, inline.clone());
        build.add_external(&mut pillar);
    }
    if cx.opts().pillar_opts {
        pillar.insert("master", cx.opts().raw().clone());
    }
    build.merge(&mut pillar, inline.clone());
    let decrypted = decrypt(&build.cx, &mut pillar).context("decrypt_pillar");
    build.attempt(decrypted);
    if !build.errors.is_empty() {
        pillar.insert("_errors", build.errors);
    }
    Ok(pillar)
}

/// Decrypts what is under the paths in `decrypt_pillar`, each of which may name its renderer.
fn decrypt(cx: &Cx, pillar: &mut Map) -> Result<()> {
    let opts = cx.opts();
    let delimiter = opts.decrypt_pillar_delimiter.as_str();
    for item in &opts.decrypt_pillar {
        for (path, renderer) in item.as_map().cloned().unwrap_or_else(|| lang::map! { item => () }) {
            let renderer = renderer.as_str().unwrap_or(&opts.decrypt_pillar_default);
            if renderer != "gpg" {
                lang::bail!("saltern decrypts only with gpg, not with '{renderer}'");
            }
            let path = path.to_string();
            let mut keys = path.split(delimiter);
            let top = keys.next().and_then(|key| pillar.get_mut(key));
            let found =
                keys.fold(
                    top,
                    |value, key| if let Value::Map(inner) = value? { inner.get_mut(key) } else { None },
                );
            found.map_or(Ok(()), |value| crate::tree::render::decrypt_within(cx, value)).context(&path)?;
        }
    }
    Ok(())
}

/// One compilation.
struct Build {
    /// Its frame holds the pillar that templates see, so that they don't ask for the one being made.
    cx: Cx,
    strategy: Strategy,
    merge_lists: bool,
    errors: Vec<String>,
    /// Stands in for all of `pillar_roots`, while a git remote is read.
    only_roots: Option<Roots>,
}

/// What the top files select in one environment.
#[derive(Default)]
struct Selection {
    names: IndexSet<String>,
    /// Those that may be missing.
    optional: IndexSet<String>,
}

impl Build {
    fn new(cx: &Cx) -> Result<Self> {
        let strategy = strategy(cx.opts());
        Ok(Self {
            cx: cx.with(|frame| frame.pillar = Some(Map::new())),
            strategy: Strategy::named(strategy)?,
            merge_lists: cx.opts().pillar_merge_lists && strategy != "none",
            errors: Vec::new(),
            only_roots: None,
        })
    }

    fn merge(&self, under: &mut Map, over: Map) {
        under.merge_by(self.strategy, over, self.merge_lists);
    }

    /// Notes a failure and goes on, so that one run shows them all.
    fn attempt<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.fail(&error)).ok()
    }

    fn fail(&mut self, error: &Error) {
        let message = error.to_string();
        if !self.errors.contains(&message) {
            tracing::error!("{message}");
            self.errors.push(message);
        }
    }

    fn roots(&self, saltenv: &str) -> Roots {
        match &self.only_roots {
            Some(only) if only.saltenv() == saltenv => only.clone(),
            Some(_) => Roots::default(),
            None => Roots::pillar(&self.cx, saltenv),
        }
    }

    fn environments(&self) -> Vec<String> {
        let of_remote = |only: &Roots| top::base_first(vec![only.saltenv().to_owned()]);
        self.only_roots.as_ref().map_or_else(|| environments(self.cx.opts()), of_remote)
    }

    fn add_files(&mut self, pillar: &mut Map) {
        let known = self.environments();
        for (saltenv, selection) in self.select() {
            if known.contains(&saltenv) {
                files::add(self, &saltenv, &selection, pillar);
            } else if !selection.names.is_empty() {
                let lack = match &self.only_roots {
                    Some(only) => format!("but its branch is the environment '{}'", only.saltenv()),
                    None => "which is not in pillar_roots".into(),
                };
                self.fail(&Error::new(format!(
                    "the pillar top file names the environment '{saltenv}', {lack}"
                )));
            }
        }
    }

    fn select(&mut self) -> IndexMap<String, Selection> {
        let only = pillarenv(self.cx.opts());
        let mut selected = IndexMap::<String, Selection>::new();
        for (saltenv, mut entries) in self.top(only.as_deref()) {
            if only.as_ref().is_some_and(|only| *only != saltenv) {
                continue;
            }
            entries.sort_by_cached_key(|_, entry| {
                entry.option("order").and_then(|it| it.text().parse::<i64>().ok()).unwrap_or(0)
            });
            for entry in entries.values() {
                if self.attempt(entry.applies(&self.cx)) == Some(true) {
                    let selection = selected.entry(saltenv.clone()).or_default();
                    selection.names.extend(entry.names());
                    if entry.option("ignore_missing").is_some_and(Value::is_truthy) {
                        selection.optional.extend(entry.names());
                    }
                }
            }
        }
        let order = &self.cx.opts().env_order;
        selected
            .sort_by_cached_key(|saltenv, _| order.iter().position(|it| it == saltenv).unwrap_or(usize::MAX));
        selected
    }

    /// All top files as one. Of two entries for the same target, the later stands.
    fn top(&mut self, only: Option<&str>) -> Top {
        let opts = self.cx.opts();
        let sources = match only {
            Some(saltenv) => vec![saltenv.to_owned()],
            None if strategy(opts) == "none" && self.only_roots.is_none() => {
                vec![opts.saltenv.clone().unwrap_or_else(|| "base".into())]
            }
            None => self.environments(),
        };
        let mut merged = Top::new();
        for saltenv in sources {
            let files = top::read(&self.cx, &self.roots(&saltenv), None);
            for (saltenv, entries) in self.attempt(files).into_iter().flatten().flatten() {
                merged.entry(saltenv).or_default().extend(entries);
            }
        }
        merged
    }
}

fn strategy(opts: &Opts) -> &str {
    match opts.pillar_source_merging_strategy.as_str() {
        // The two differ only for the tags of the yamlex renderer, which saltern lacks.
        "aggregate" => "overwrite",
        other => other,
    }
}

fn pillarenv(opts: &Opts) -> Option<String> {
    opts.pillarenv.clone().or_else(|| opts.saltenv.clone().filter(|_| opts.pillarenv_from_saltenv))
}

/// The configured environments, and the one that `__env__` stands for in this run.
fn environments(opts: &Opts) -> Vec<String> {
    let mut names = top::base_first(fileserver::environments(&opts.pillar_roots));
    if opts.pillar_roots.contains_key("__env__") {
        let dynamic = pillarenv(opts).or_else(|| opts.saltenv.clone());
        names.extend(dynamic.filter(|name| !names.contains(name)));
    }
    names
}
