//! Judges the states of a tree one by one, in running order, so that what earlier ones would do is known.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use lang::error::ErrorKind;

use crate::function::prelude::*;
use crate::function::review::{Cause, Notes, Sought, TemplateFault};
use crate::function::{Review, own_arguments};
use crate::job::secret::mask_quotes;
use crate::tree::compile::{Chunk, Graph};
use crate::tree::fileserver::{Location, Roots};

/// In running order, and then those that a cycle keeps out of it.
pub fn chunks(graph: &Graph) -> impl Iterator<Item = &Chunk> {
    let ordered = graph.order.iter().copied().filter(|&vertex| !graph.is_probe(vertex));
    let places: IndexSet<usize> = ordered.chain(0..graph.chunks.len()).collect();
    let chunks = places.into_iter().map(|place| &graph.chunks[place]);
    chunks.filter(|chunk| !chunk.is_broken() && !chunk.function.is_empty())
}

/// Has a state's module look at it, in the frame that a dry run of it would have.
pub fn notes(cx: &Cx, chunk: &Chunk, sought: Option<Sought>) -> Notes {
    let review = Review::default();
    review.notes().sought = sought;
    let cx = cx.with(|frame| {
        frame.test = true;
        frame.saltenv = Some(saltenv(chunk).to_owned());
        frame.low = Some(chunk.low.clone());
        frame.review = Some(review.clone());
    });
    cx.runtime.review_state(&cx, &chunk.dotted_function(), &chunk.low);
    review.take()
}

fn saltenv(chunk: &Chunk) -> &str {
    chunk.low.get_str("saltenv").unwrap_or(chunk.origin.env())
}

pub struct Reviewer<'a> {
    cx: &'a Cx,
    graph: &'a Graph,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
    /// The paths that the states so far would write, and those that they would fill from a source.
    written: HashSet<PathBuf>,
    filled: HashSet<PathBuf>,
    provided: IndexSet<String>,
    /// A template's fault is reported for the first state that meets it.
    reported: HashSet<String>,
}

impl<'a> Reviewer<'a> {
    pub fn new(cx: &'a Cx, graph: &'a Graph) -> Self {
        let (errors, warnings, written, filled, provided, reported) = Default::default();
        Self { cx, graph, errors, warnings, written, filled, provided, reported }
    }

    pub fn inspect(&mut self, chunk: &Chunk) {
        let facts = self.cx.runtime.state_facts(&chunk.module, &chunk.function);
        let Notes { errors, warnings, faults, missing, provides, .. } = notes(self.cx, chunk, None);
        for error in errors {
            let message = error.to_string();
            match error.kind {
                ErrorKind::Unavailable => self.errors.push(self.place(chunk, &chunk.function, &message)),
                ErrorKind::Usage => {
                    self.errors.push(self.place(chunk, &argument_in(chunk, &message), &message))
                }
                ErrorKind::Failed => {
                    let doubt = self.provided_in(&message);
                    self.report(self.place(chunk, &argument_in(chunk, &message), &message), doubt);
                }
            }
        }
        for warning in warnings {
            self.warnings.push(self.place(chunk, &argument_in(chunk, &warning), &warning));
        }
        let named = facts.sources.iter().filter_map(|key| self.lacking(chunk, chunk.low.get(key)?));
        for source in named.chain(missing).collect::<IndexSet<String>>() {
            let error = self.place(chunk, &source, &format!("the source {source} is not in the file roots"));
            let doubt = self.would_be_made(chunk, &source).then(|| "an earlier state may make it".to_owned());
            self.report(error, doubt);
        }
        faults.into_iter().for_each(|fault| self.template_fault(chunk, fault));
        let own = (facts.calls)(&chunk.low);
        for called in called_functions(chunk).chain(own.iter().map(String::as_str)) {
            if !self.cx.has(called) {
                let absence = self.cx.runtime.explain_absence(self.cx, Kind::Execution, called);
                self.errors.push(self.place(chunk, called, &format!("the function {}", absence.message)));
            }
        }
        self.remember(chunk, facts, provides);
    }

    fn remember(&mut self, chunk: &Chunk, facts: &StateFacts, provides: Vec<String>) {
        let paths = facts.changes.iter().filter_map(|key| chunk.low.get_str(key)).map(PathBuf::from);
        // A tree that updates its own checkout is still to be judged as it is.
        let roots = || self.cx.opts().file_roots.values().flatten();
        let paths: Vec<PathBuf> = paths.filter(|path| !roots().any(|root| root.starts_with(path))).collect();
        let has_source = chunk.low.flag("source") || chunk.low.flag("target");
        if has_source { &mut self.filled } else { &mut self.written }.extend(paths);
        self.provided.extend(provides);
        for (reload, words) in
            [("reload_grains", ["grains", "Grain"]), ("reload_pillar", ["pillar", "Pillar"])]
        {
            self.provided.extend(words.into_iter().filter(|_| chunk.low.flag(reload)).map(str::to_owned));
        }
    }

    /// What may come right in a run is a warning, with the reason.
    fn report(&mut self, mut problem: Error, doubt: Option<String>) {
        match doubt {
            Some(doubt) => {
                problem.message += &format!("; {doubt}");
                self.warnings.push(problem);
            }
            None => self.errors.push(problem),
        }
    }

    fn template_fault(&mut self, chunk: &Chunk, TemplateFault { error, template, cause }: TemplateFault) {
        let line = error.location.as_ref().and_then(|it| it.text.as_deref()).unwrap_or_default().trim();
        let doubt = match cause {
            _ if self.is_made(&template) => Some("an earlier state may replace the template".to_owned()),
            Cause::Text => None,
            Cause::Data => self.provided_in(&format!("{} {line}", error.message)),
            Cause::Machine(function) => {
                Some(format!("{function} failed or found nothing here, which an earlier state may change"))
            }
        };
        let problem = match &error.location {
            Some(location) if Path::new(&location.file).is_file() => {
                if !self.reported.insert(format!("{error} {}", doubt.is_some())) {
                    return;
                }
                Error { location: Some(location.clone()), ..self.place(chunk, "", &error.message) }
            }
            // The template is an argument's text.
            Some(_) => self.place(chunk, line, &error.message),
            None => self.place(chunk, &argument_in(chunk, &error.message), &error.message),
        };
        self.report(problem, doubt);
    }

    fn provided_in(&self, message: &str) -> Option<String> {
        let is_provided = self.provided.iter().any(|words| message.contains(words));
        is_provided.then(|| "an earlier state may provide it".to_owned())
    }

    fn is_made(&self, path: &Path) -> bool {
        self.written.contains(path) || path.ancestors().any(|above| self.filled.contains(above))
    }

    fn would_be_made(&self, chunk: &Chunk, source: &str) -> bool {
        let Ok(Location::Served { name, saltenv }) = Location::parse(source, saltenv(chunk)) else {
            return false;
        };
        Roots::files(self.cx, &saltenv)
            .layers()
            .iter()
            .filter_map(|layer| layer.path_of(name.as_ref()))
            .any(|path| self.is_made(&path))
    }

    /// The first of some sources, if all are `salt://` URLs that lead to nothing.
    fn lacking(&self, chunk: &Chunk, sources: &Value) -> Option<String> {
        let url = |item: &Value| item.as_map().and_then(|it| it.keys().next()).unwrap_or(item).to_string();
        let is_missing = |url: String| {
            Location::parse(&url, saltenv(chunk)).is_ok_and(|it| it.is_served() && !it.exists(self.cx))
        };
        let sources = sources.as_items();
        sources.first().filter(|_| sources.iter().map(url).all(is_missing)).map(url)
    }

    fn place(&self, chunk: &Chunk, near: &str, problem: &str) -> Error {
        let mut message = format!("ID '{}': {problem}", chunk.origin.id);
        if chunk.low.flag("no_log") {
            mask_quotes(&mut message, &own_arguments(&chunk.low, |_| false).into());
        }
        self.graph.problems.place(&chunk.origin, near, message)
    }
}

/// The start of the line of the argument that a message is about: the one that it quotes, or whose value it
/// has, or that it mentions.
fn argument_in(chunk: &Chunk, message: &str) -> String {
    let is_written = |key: &&Value| !matches!(&*key.text(), "state" | "fun") && !key.text().starts_with("__");
    let first = |text_of: &dyn Fn(&Value) -> Option<String>| {
        let keys = chunk.low.keys().filter(is_written);
        keys.filter_map(|key| Some((message.find(&text_of(key)?)?, key))).min_by_key(|it| it.0).map(|it| it.1)
    };
    let value = |key: &Value| Some(chunk.low.lookup(key)?.as_str().filter(|it| it.len() > 2)?.to_owned());
    let key = first(&|key| Some(format!("'{key}'")))
        .or_else(|| first(&value))
        .or_else(|| first(&|key| (key != "name").then(|| key.to_string())));
    key.map(|key| format!(" {key}:")).unwrap_or_default()
}

/// The execution functions that a state names in its conditions and its slots.
fn called_functions(chunk: &Chunk) -> impl Iterator<Item = &str> {
    let conditions =
        ["onlyif", "unless"].into_iter().filter_map(|key| chunk.low.get(key)).flat_map(Value::as_items);
    let items = chunk.low.values().flat_map(Value::as_items);
    let values = items.flat_map(|item| item.as_map().into_iter().flat_map(Map::values).chain([item]));
    let slots = values
        .filter_map(|value| Some(value.as_str()?.strip_prefix("__slot__:salt:")?.split_once('(')?.0.trim()));
    conditions.filter_map(|condition| condition.get("fun")?.as_str()).chain(slots)
}
