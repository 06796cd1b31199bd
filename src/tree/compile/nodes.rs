//! From a sorted graph to the nodes of a plan.

use std::time::Duration;

use lang::error::{Context, Error, Result};
use lang::value::Value;

use super::listen::Listener;
use super::{Chunk, Graph};
use crate::function::{Cx, FromValue};
use crate::job::Packed;
use crate::job::confinement::Confinement;
use crate::job::needs::{Groups, Need, Target};
use crate::job::plan::{Node, Pace, Purpose, Requisite, Retry, Rules};

impl Graph {
    /// The nodes of the run and their groups, or everything that is wrong with it.
    pub fn nodes(&self, cx: &Cx) -> Result<(Vec<Node>, Groups), Vec<Error>> {
        let (opts, mut errors) = (cx.opts(), self.problems.errors.clone());
        let mut places = vec![None; self.vertices.len()];
        self.order.iter().enumerate().for_each(|(place, &vertex)| places[vertex] = Some(place));
        let mut groups = self.groups.clone();
        let listeners = self.listeners(&mut groups);
        // A narrowed run has only some of the vertices.
        let groups: Groups =
            groups.iter().map(|vertices| vertices.iter().filter_map(|&it| places[it]).collect()).collect();
        let in_plan = |&(kind, target): &Need| match target {
            Target::State(vertex) => Some((kind, Target::State(places[vertex]?))),
            Target::Group(group) => (!groups[group].is_empty()).then_some((kind, target)),
        };
        let mut nodes = Vec::with_capacity(self.order.len());
        let mut add = |chunk: &Chunk, purpose, needs: Vec<Need>| match node(cx, chunk, purpose, needs) {
            Ok(node) => nodes.push(node),
            Err(error) => errors.push(self.problems.place(
                &chunk.origin,
                "",
                error.context(format_args!("ID '{}'", chunk.origin.id)),
            )),
        };
        for &vertex in &self.order {
            let purpose = if self.is_probe(vertex) { Purpose::Probe } else { Purpose::Apply };
            add(
                self.chunk(vertex),
                purpose,
                self.vertices[vertex].needs.iter().filter_map(in_plan).collect(),
            );
        }
        for Listener { chunk, hears } in listeners {
            let needs: Vec<Need> = hears.iter().filter_map(|&it| in_plan(&(Requisite::Listen, it))).collect();
            if hears.is_empty() || !needs.is_empty() {
                add(&chunk, Purpose::Listener, needs);
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        if opts.parallel {
            self.overlap_files(cx, &mut nodes);
        }
        Ok((nodes, groups))
    }
}

fn node(cx: &Cx, chunk: &Chunk, purpose: Purpose, needs: Vec<Need>) -> Result<Node> {
    let (low, opts) = (&chunk.low, cx.opts());
    let for_real = !opts.test && purpose != Purpose::Probe;
    let timeout = match low.get("state_timeout").filter(|seconds| !seconds.is_null()) {
        Some(seconds) => Some(Duration::from_value(seconds.clone()).context("bad 'state_timeout'")?)
            .filter(|span| !span.is_zero()),
        None => opts.state_timeout,
    };
    Ok(Node {
        tag: chunk.tag(),
        id: chunk.origin.id.clone(),
        sls: chunk.origin.sls().map(str::to_owned),
        name: low.get("name").into(),
        paths: changed_paths(cx, chunk),
        low: Packed::new(low)?,
        rules: Rules {
            purpose,
            pace: if low.flag("parallel") { Pace::Parallel } else { Pace::Serial },
            failhard: for_real && low.get("failhard").map_or(opts.failhard, Value::is_truthy),
            needs,
        },
        retry: low.get("retry").filter(|written| for_real && written.as_bool() != Some(false)).map(retry),
        timeout,
        confinement: Confinement::of(low, opts, for_real)?,
        no_log: low.flag("no_log"),
        rescues: low.get("onfail_stop").is_some_and(|stop| !stop.is_truthy()),
    })
}

/// The name is left out, since every report has it.
fn changed_paths(cx: &Cx, chunk: &Chunk) -> Vec<String> {
    let declared = cx.runtime.state_facts(&chunk.module, &chunk.function).changes;
    let keys = declared.iter().chain(&["creates"]).filter(|key| **key != "name");
    let values = keys.filter_map(|key| chunk.low.get(key)).flat_map(Value::as_items);
    values.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// As in Salt, a setting of the wrong type gives a warning and its default.
fn retry(written: &Value) -> Retry {
    fn setting<T: FromValue>(written: &Value, key: &str, default: T) -> T {
        let Some(value) = written.get(key) else { return default };
        T::from_value(value.clone())
            .inspect_err(|error| tracing::warn!("retry: '{key}' is ignored: {error}"))
            .unwrap_or(default)
    }
    if !matches!(written, Value::Map(_) | Value::Bool(_)) {
        tracing::warn!("'retry' is neither True nor a mapping, so its defaults apply");
    }
    Retry {
        attempts: setting(written, "attempts", 2),
        until: setting(written, "until", true),
        interval: setting(written, "interval", Duration::from_secs(30)),
        splay: setting(written, "splay", Duration::ZERO),
    }
}
