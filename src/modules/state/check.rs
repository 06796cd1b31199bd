//! `state.check`: everything that would keep a tree from running, in one pass.

use lang::error::Location;

use super::review::{self, Reviewer};
use super::run::{Run, Selection};
use crate::function::prelude::*;
use crate::job::needs::Groups;
use crate::tree::compile::{Chunk, Graph, Rewrite, Vertex};

pub fn register(module: &mut Module) {
    module
        .function(
            "check",
            check,
            "Compiles SLS files and returns their problems and their graph. Salt has no such function.",
        )
        .masks_result();
}

arguments! {
    struct Check {
        /// SLS names or globs, as a list or joined by commas.
        mods: Option<Value>,
        /// Lists the requisites of each state, of which there may be as many as there are pairs of states.
        requisites: bool = true,
        /// Those of `state.apply`.
        options: Keywords,
    }
}

#[derive(Default)]
struct Findings {
    errors: Vec<Error>,
    warnings: Vec<Error>,
}

fn check(cx: &Cx, Check { mods, requisites, options }: Check) -> Result<Map> {
    let run = Run::new(cx, options.0, None)?;
    let (cx, mut found) = (&run.cx, Findings::default());
    found.errors.extend(
        run.pillar_errors()?.iter().flat_map(Value::as_items).skip(1).map(|error| placed(&error.text())),
    );
    found.errors.extend(cx.runtime.module_problems(cx));
    found.warnings.extend(
        crate::config::unused_keys(cx.opts())
            .map(|key| Error::new(format!("saltern does not support the option '{key}'"))),
    );
    crate::modules::schedule::problems(cx, &mut found.errors, &mut found.warnings)?;

    let selection = Selection::of(mods);
    let graph = run.high(&selection)?.compile(cx, Rewrite::All);
    found.errors.extend(graph.nodes(cx).err().unwrap_or_default());
    if matches!(selection, Selection::Top(_)) && graph.chunks.is_empty() && found.errors.is_empty() {
        found.errors.push(Error::new("no top file gives this machine any states"));
    }
    let mut reviewer = Reviewer::new(cx, &graph);
    review::chunks(&graph).for_each(|chunk| reviewer.inspect(chunk));
    found.errors.extend(reviewer.errors);
    found.warnings.extend(reviewer.warnings);
    for chunk in graph.listeners(&mut Groups::default()).iter().map(|listener| &listener.chunk) {
        let has_watch = || cx.runtime.has(cx, Kind::State, &chunk.dotted_function());
        let problem = chunk
            .low
            .get("__refusal__")
            .map(Value::to_string)
            .or_else(|| (!has_watch()).then(|| format!("'{}' states can't listen", chunk.module)));
        found.errors.extend(problem.map(|problem| graph.problems.place(&chunk.origin, "listen", problem)));
    }

    cx.runtime.set_retcode((!found.errors.is_empty()).into());
    Ok(
        map! { "errors" => listed(found.errors), "warnings" => listed(found.warnings), "states" => states(&graph, requisites) },
    )
}

/// The pillar keeps its errors as text, in which they may have a place.
fn placed(text: &str) -> Error {
    let located = || {
        let (file, rest) = text.split_once(", line ")?;
        let (line, rest) = rest.split_once(": ")?;
        let quote = rest.rsplit_once(&format!("\n{line:>5} | "));
        let (message, text) = quote.map_or((rest, None), |(message, text)| (message, Some(text.to_owned())));
        let location = Location { file: file.to_owned(), line: line.parse().ok()?, text };
        Some(Error { location: Some(location.into()), ..Error::new(message) })
    };
    located().unwrap_or_else(|| Error::new(text))
}

fn listed(problems: Vec<Error>) -> Value {
    let unique: indexmap::IndexMap<String, Error> =
        problems.into_iter().map(|problem| (problem.to_string(), problem)).collect();
    unique.into_values().map(describe).collect()
}

pub fn describe(Error { message, location, .. }: Error) -> Map {
    let (file, line, text) = location.map(|it| (Some(it.file), Some(it.line), it.text)).unwrap_or_default();
    map! { "message" => message, "file" => file, "line" => line, "text" => text }
}

/// Each state with its requisites, which name other states by their place in this list.
fn states(graph: &Graph, with_requisites: bool) -> Value {
    let requisites = |vertex: &Vertex| -> Value {
        let mut needs = graph.groups.pairs(&vertex.needs);
        needs.sort_unstable();
        needs.dedup();
        needs
            .iter()
            .map(|&(kind, need)| map! { "kind" => kind.name(), "state" => graph.vertices[need].chunk })
            .collect()
    };
    let describe = |(chunk, vertex): (&Chunk, &Vertex)| {
        let mut state = map! { "id" => &chunk.origin.id, "sls" => chunk.origin.sls(), "function" => chunk.dotted_function() };
        state.extend(with_requisites.then(|| ("requisites", requisites(vertex))));
        state
    };
    graph.chunks.iter().zip(&graph.vertices).map(describe).collect()
}
