//! `state.check`: everything that would keep a tree from running, in one pass.

use lang::error::ErrorKind;

use super::run::{Run, Selection};
use crate::function::prelude::*;
use crate::job::needs::Groups;
use crate::tree::compile::{Chunk, Graph, Rewrite, Vertex};
use crate::tree::fileserver::Roots;

pub fn register(module: &mut Module) {
    module.function(
        "check",
        check,
        "Compiles SLS files and returns their problems and their graph. Salt has no such function.",
    );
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
        run.pillar_errors()?.iter().flat_map(Value::as_items).skip(1).map(|error| Error::new(error.text())),
    );
    found.errors.extend(cx.runtime.module_problems(cx));
    found.warnings.extend(
        crate::config::unused_keys(cx.opts())
            .map(|key| Error::new(format!("saltern does not support the option '{key}'"))),
    );

    let selection = Selection::of(mods);
    let graph = run.high(&selection)?.compile(cx, Rewrite::All);
    found.errors.extend(graph.nodes(cx).err().unwrap_or_default());
    if matches!(selection, Selection::Top(_)) && graph.chunks.is_empty() && found.errors.is_empty() {
        found.errors.push(Error::new("no top file gives this machine any states"));
    }
    graph
        .chunks
        .iter()
        .filter(|chunk| !chunk.is_broken() && !chunk.function.is_empty())
        .for_each(|chunk| found.inspect(cx, &graph, chunk));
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
        map! { "errors" => describe(found.errors), "warnings" => describe(found.warnings), "states" => states(&graph, requisites) },
    )
}

impl Findings {
    fn inspect(&mut self, cx: &Cx, graph: &Graph, chunk: &Chunk) {
        let (function, id) = (chunk.dotted_function(), &chunk.origin.id);
        let place = |near: &str, problem: &str| {
            graph.problems.place(&chunk.origin, near, format!("ID '{id}': {problem}"))
        };
        // These messages quote the argument that they are about.
        let at_argument = |problem: &str| place(problem.split('\'').nth(1).unwrap_or_default(), problem);
        match cx.runtime.check_state(cx, &function, &chunk.low) {
            Ok(warnings) => self.warnings.extend(warnings.iter().map(|warning| at_argument(warning))),
            Err(error) if error.kind == ErrorKind::Unavailable => {
                self.errors.push(place(&chunk.function, &error.to_string()))
            }
            Err(error) => self.errors.push(at_argument(&error.to_string())),
        }
        let facts = cx.runtime.state_facts(&chunk.module, &chunk.function);
        for key in facts.sources {
            // Any one source of a list will do.
            let sources = chunk.low.get(key).map(Value::as_items).unwrap_or_default();
            if let Some(first) =
                sources.first().filter(|_| sources.iter().all(|source| is_missing(cx, chunk, source)))
            {
                self.errors
                    .push(place(&first.text(), &format!("the source {first} is not in the file roots")));
            }
        }
        if (facts.script)(&chunk.low).is_some_and(|script| is_missing(cx, chunk, &script.into())) {
            self.errors
                .push(place(&chunk.name, &format!("the script {} is not in the file roots", chunk.name)));
        }
        let own = (facts.calls)(&chunk.low);
        for called in
            called_functions(chunk).chain(own.iter().map(String::as_str)).filter(|called| !cx.has(called))
        {
            self.errors.push(place(called, &format!("the function '{called}' is not available")));
        }
    }
}

fn is_missing(cx: &Cx, chunk: &Chunk, source: &Value) -> bool {
    let source = source.as_map().and_then(|hashed| hashed.keys().next()).unwrap_or(source).text();
    let Some(url) = source.strip_prefix("salt://") else { return false };
    let (path, env) = url
        .split_once("?saltenv=")
        .unwrap_or((url, chunk.low.get_str("saltenv").unwrap_or(chunk.origin.env())));
    let roots = Roots::files(cx, env);
    roots.find(path).or_else(|| roots.find_dir(path)).is_none()
}

/// The execution functions that a state names in its conditions and its slots.
fn called_functions(chunk: &Chunk) -> impl Iterator<Item = &str> {
    let conditions =
        ["onlyif", "unless"].into_iter().filter_map(|key| chunk.low.get(key)).flat_map(Value::as_items);
    let slots = chunk
        .low
        .values()
        .flat_map(Value::as_items)
        .filter_map(|value| Some(value.as_str()?.strip_prefix("__slot__:salt:")?.split_once('(')?.0));
    conditions.filter_map(|condition| condition.get("fun")?.as_str()).chain(slots)
}

fn describe(problems: Vec<Error>) -> Value {
    let unique: indexmap::IndexMap<String, Error> =
        problems.into_iter().map(|problem| (problem.to_string(), problem)).collect();
    let describe = |Error { message, location, .. }| {
        let (file, line, text) =
            location.map(|it| (Some(it.file), Some(it.line), it.text)).unwrap_or_default();
        map! { "message" => message, "file" => file, "line" => line, "text" => text }
    };
    unique.into_values().map(describe).collect()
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
