//! `sys`, and the `doc` runner: which functions there are, and what they do.

use std::collections::{BTreeMap, BTreeSet};

use lang::pattern;

use crate::function::Kind::{self, Execution, Runner, State};
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.function(
        "doc",
        |cx, args| docs(cx, Execution, args),
        "Returns the documentation of execution functions.",
    );
    module.function(
        "state_doc",
        |cx, args| docs(cx, State, args),
        "Returns the documentation of state functions.",
    );
    module.function("runner_doc", |cx, args| docs(cx, Runner, args), "Returns the documentation of runners.");
    module.function(
        "list_functions",
        |cx, args| functions(cx, Execution, args),
        "Lists execution functions.",
    );
    module.function("list_state_functions", |cx, args| functions(cx, State, args), "Lists state functions.");
    module.function("list_runner_functions", |cx, args| functions(cx, Runner, args), "Lists runners.");
    module.function("list_modules", |cx, args| modules(cx, Execution, args), "Lists execution modules.");
    module.function("list_state_modules", |cx, args| modules(cx, State, args), "Lists state modules.");
    module.function("list_runners", |cx, args| modules(cx, Runner, args), "Lists runner modules.");
    module.function(
        "argspec",
        |cx, it| argspec(cx, Execution, it),
        "Returns the parameters of execution functions.",
    );
    module.function(
        "state_argspec",
        |cx, it| argspec(cx, State, it),
        "Returns the parameters of state functions.",
    );
    module.function("runner_argspec", |cx, it| argspec(cx, Runner, it), "Returns the parameters of runners.");
    module.function("reload_modules", reload_modules, "Has custom modules imported again.");
}

pub fn register_doc(module: &mut Module) {
    module.runner("runner", |cx, args| docs(cx, Runner, args), "Returns the documentation of runners.");
    module.runner(
        "execution",
        |cx, args| docs(cx, Execution, args),
        "Returns the documentation of execution functions.",
    );
}

arguments! {
    struct Names {
        /// Modules, functions or globs. Without any, all are meant.
        names: Rest,
    }

    struct Argspec {
        /// A module, a function or a glob.
        module: String = "",
    }
}

fn matching(cx: &Cx, kind: Kind, Names { names: Rest(names) }: Names) -> Result<BTreeMap<String, String>> {
    let mut all = cx.runtime.catalogue(cx, kind)?;
    all.retain(|function, _| {
        let module = function.split('.').next().unwrap_or_default();
        let means = |name: &Value| {
            pattern::glob(&name.text(), function) || name.text().trim_end_matches('.') == module
        };
        names.is_empty() || names.iter().any(means)
    });
    Ok(all)
}

fn docs(cx: &Cx, kind: Kind, names: Names) -> Result<Map> {
    Ok(matching(cx, kind, names)?.into_iter().collect())
}

fn functions(cx: &Cx, kind: Kind, names: Names) -> Result<Value> {
    Ok(matching(cx, kind, names)?.keys().collect())
}

fn modules(cx: &Cx, kind: Kind, names: Names) -> Result<Value> {
    let functions = matching(cx, kind, names)?;
    Ok(functions
        .keys()
        .filter_map(|function| function.split('.').next())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect())
}

fn argspec(cx: &Cx, kind: Kind, Argspec { module }: Argspec) -> Result<Map> {
    let glob = if module.contains(['*', '.']) { module } else { format!("{module}.*") };
    let functions = cx.runtime.catalogue(cx, kind)?.into_keys();
    functions
        .filter(|function| pattern::glob(&glob, function) && cx.runtime.has(cx, kind, function))
        .map(|function| cx.runtime.argspec(cx, kind, &function).map(|parameters| (function, parameters)))
        .collect()
}

fn reload_modules(cx: &Cx, _: NoArgs) -> Result<()> {
    cx.runtime.apply(crate::function::Effect::ReloadModules);
    Ok(())
}
