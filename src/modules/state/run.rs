//! What all of the `state` functions share: their options, and the steps from a selection to a plan.

use std::path::PathBuf;
use std::sync::OnceLock;

use indexmap::IndexMap;

use crate::function::prelude::*;
use crate::function::{bind_keywords, own_arguments};
use crate::job::Packed;
use crate::job::plan::{Plan, Shape};
use crate::job::secret::mask_quotes;
use crate::tree::compile::{Graph, High, Rewrite};
use crate::tree::fileserver::{Roots, ahead};
use crate::tree::render::Source;

/// Salt's retcodes for a run that never started.
const BAD_TREE: i32 = 1;
const BAD_PILLAR: i32 = 5;

pub enum Selection {
    /// What the configured top file gives, or the named one.
    Top(Option<String>),
    Sls(Value),
    /// One id of some SLS files.
    Id(String, Value),
    Data(Map),
    File(PathBuf),
    Text(String),
}

impl Selection {
    pub fn of(mods: Option<Value>) -> Self {
        mods.filter(Value::is_truthy).map_or(Self::Top(None), Self::Sls)
    }
}

arguments! {
    struct Options {
        test: Option<bool>,
        pillar: Option<Map>,
        saltenv: Option<String>,
        pillarenv: Option<String>,
        exclude: Option<Value>,
        whitelist: Option<Value>,
        mock: bool = false,
        force: bool = false,
    }
}

pub struct Run {
    /// With the run's own options and pillar.
    pub cx: Cx,
    options: Options,
}

/// A graph that has served its purpose. Freeing it takes a fifth as long as making it, so that waits until the
/// run is over, when the worker mostly exits anyway.
#[derive(Default)]
struct Spent(OnceLock<Graph>);

/// A list of names, or names joined by commas.
fn names(written: &Value) -> Vec<String> {
    let split = |item: &Value| item.text().split(',').map(|name| name.trim().to_owned()).collect::<Vec<_>>();
    written.as_items().iter().flat_map(split).filter(|name| !name.is_empty()).collect()
}

/// The errors of a tree, without what they quote of its `no_log` states.
fn without_secrets(errors: &[Error], graph: &Graph) -> Vec<Error> {
    let secret = graph.chunks.iter().filter(|chunk| chunk.low.flag("no_log"));
    let data: Value = secret.map(|chunk| own_arguments(&chunk.low, |_| false)).collect();
    let masked = |error: &Error| {
        let mut text = error.to_string();
        mask_quotes(&mut text, &data);
        Error::new(text)
    };
    errors.iter().map(masked).collect()
}

impl Run {
    pub fn new(cx: &Cx, mut keywords: Map, test: Option<bool>) -> Result<Self> {
        // The supervisor has acted on the first two, and modules are read from the tree with no sync.
        keywords.retain(|key, _| {
            !matches!(&*key.text(), "queue" | "concurrent" | "sync_mods" | "orchestration_jid")
        });
        let mut options: Options =
            bind_keywords("a state run", keywords, &["localconfig", "pillar_enc", "cache", "terse"])?;
        let opts = cx.opts();
        let mut changes = map! { "test" => test.or(options.test).unwrap_or(cx.test()) };
        if let Some(saltenv) = &options.saltenv {
            if opts.lock_saltenv && opts.saltenv.as_deref() != Some(saltenv) {
                bail!("lock_saltenv is enabled, so saltenv can't be changed");
            }
            changes.insert("saltenv", saltenv);
        }
        let implied =
            options.saltenv.as_deref().or(opts.saltenv.as_deref()).filter(|_| opts.pillarenv_from_saltenv);
        changes.extend(options.pillarenv.as_deref().or(implied).map(|pillarenv| ("pillarenv", pillarenv)));
        changes.extend(options.mock.then_some(("mock", true)));
        Ok(Self { cx: cx.runtime.derive(cx, changes, options.pillar.take().unwrap_or_default())?, options })
    }

    /// Hands the plan over and returns null, or else returns why there is none.
    pub fn apply(&self, selection: Selection, shape: Shape) -> Result<Value> {
        let refuse = |reasons: Value| Ok(shape.wrap(reasons, &self.cx.opts().id, true));
        if let Some(refusal) = self.disabled(&selection)? {
            return refuse(refusal);
        }
        if let Some(errors) = self.pillar_errors()? {
            return refuse(errors);
        }
        let mut graph = self.high(&selection)?.compile(&self.cx, Rewrite::All);
        match &selection {
            Selection::Id(id, mods) if graph.problems.is_empty() => {
                graph.narrow_to(id);
                if graph.order.is_empty() {
                    let hint = lang::suggest::hint(id, graph.chunks.iter().map(|chunk| &chunk.origin.id));
                    return refuse(self.refuse(&[Error::new(format!(
                        "No matches for ID '{id}' found in SLS '{mods}'{hint}"
                    ))]));
                }
            }
            Selection::Top(_) if graph.problems.is_empty() && graph.chunks.is_empty() => {
                self.cx.runtime.set_retcode(2);
                let mut report = StateResult::failed("No Top file or master_tops data matches found: the top file gives this machine no states").into_map();
                report.extend(map! { "name" => "No States", "__run_num__" => 0 });
                return refuse(map! { "no_|-states_|-states_|-None" => report }.into());
            }
            _ => {}
        }
        let nodes = graph.nodes(&self.cx).map_err(|errors| without_secrets(&errors, &graph));
        if self.cx.opts().has_controller && nodes.is_ok() {
            ahead::sources(&self.cx, graph.chunks.iter().map(|chunk| &chunk.low))?;
        }
        let lists = Packed::new(&graph.lists)?;
        self.cx.memo::<Spent>().0.get_or_init(|| graph);
        match nodes {
            Ok((nodes, groups)) => {
                let plan = Plan { nodes, groups, lists, pillar: Packed::new(&self.cx.pillar()?)?, shape };
                self.cx.runtime.hand_over(&self.cx, plan).map(Value::from)
            }
            Err(errors) => refuse(self.refuse(&errors)),
        }
    }

    /// The errors as a function's result, with the retcode that says so.
    pub fn refuse(&self, errors: &[Error]) -> Value {
        self.cx.runtime.set_retcode(BAD_TREE);
        errors.iter().map(Error::to_string).collect()
    }

    /// The result of a run that the grain `state_runs_disabled` forbids. As in Salt, only the names that the run was
    /// given count, and not those that a top file or an include brings in.
    fn disabled(&self, selection: &Selection) -> Result<Option<Value>> {
        let Value::List(entries) = self.cx.grain("state_runs_disabled")? else { return Ok(None) };
        let covers = |entry: &str, sls: &str| match entry.split_once('.') {
            Some((folder, _)) if entry.contains(".*") => {
                sls.split_once('.').is_some_and(|(top, _)| top == folder)
            }
            _ => entry == sls,
        };
        let reasons = |sls: String| {
            let entries = entries.iter().filter_map(Value::as_str).filter(|entry| covers(entry, &sls));
            Vec::from_iter(entries.map(|entry| {
                Error::new(format!(
                    "'{sls}' is currently disabled by '{entry}' in the grain 'state_runs_disabled'; 'state.enable {entry}' undoes that"
                ))
            }))
        };
        Ok(match selection {
            Selection::Sls(mods) => {
                let reasons: Vec<Error> = names(mods).into_iter().flat_map(reasons).collect();
                (!reasons.is_empty()).then(|| self.refuse(&reasons))
            }
            // Salt gives the result as text, and exits 0.
            Selection::Top(None) => reasons("highstate".into()).first().map(|reason| {
                map! { "name" => reason.to_string(), "result" => "False", "comment" => "Disabled" }.into()
            }),
            _ => None,
        })
    }

    /// States must not run on half a pillar.
    pub fn pillar_errors(&self) -> Result<Option<Value>> {
        let pillar = self.cx.pillar()?;
        let Some(errors) = pillar.get("_errors").filter(|errors| errors.is_truthy() && !self.options.force)
        else {
            return Ok(None);
        };
        self.cx.runtime.set_retcode(BAD_PILLAR);
        Ok(Some(
            [&["Pillar failed to render with the following messages:".into()], errors.as_items()]
                .concat()
                .into(),
        ))
    }

    pub fn top(&self, file: Option<&str>) -> Result<IndexMap<String, Vec<String>>> {
        let mut matches = crate::tree::top::states(&self.cx, file)?;
        if let Some(allowed) = self.options.whitelist.as_ref().map(names) {
            matches.values_mut().for_each(|listed| listed.retain(|sls| allowed.contains(sls)));
        }
        Ok(matches)
    }

    pub fn high(&self, selection: &Selection) -> Result<High> {
        let (cx, env, mut high) = (&self.cx, self.cx.saltenv(), High::default());
        match selection {
            Selection::Top(file) => match self.top(file.as_deref()) {
                Ok(matches) => matches
                    .iter()
                    .for_each(|(env, listed)| listed.iter().for_each(|sls| high.add_sls(cx, env, sls))),
                Err(error) => high.problems.errors.push(error),
            },
            Selection::Sls(mods) | Selection::Id(_, mods) => {
                names(mods).iter().for_each(|sls| high.add_sls(cx, env, sls))
            }
            Selection::Data(data) => high = High::from_data(data.clone()),
            Selection::File(path) => high.add_source(
                cx,
                env,
                &path.to_string_lossy(),
                &Source::read(Roots::files(cx, env), None, path)?,
            ),
            Selection::Text(text) => high.add_source(
                cx,
                env,
                High::TEXT,
                &Source::inline(Roots::files(cx, env), "the template", text),
            ),
        }
        for body in high.data.values_mut().filter(|_| matches!(selection, Selection::Text(_))) {
            if let Value::Map(body) = body {
                body.insert("__sls__", ());
            }
        }
        for exclude in self.options.exclude.iter().flat_map(Value::as_items) {
            match exclude {
                Value::Map(_) => high.excludes.push(exclude.clone()),
                _ => high.excludes.extend(names(exclude).into_iter().map(Value::from)),
            }
        }
        Ok(high)
    }
}
