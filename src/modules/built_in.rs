//! Looks up built-in functions, and what they declare. A module is registered when it is first asked for.

use std::sync::OnceLock;

use super::BUILT_IN;
use crate::function::{Call, Function, Kind, Module, Secrecy, StateFacts, StateRun, Undo};

fn module(place: usize) -> &'static Module {
    static MODULES: [OnceLock<Module>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
    MODULES[place].get_or_init(|| {
        let mut module = Module::default();
        BUILT_IN[place].1(&mut module);
        module
    })
}

fn named(name: &str) -> Option<&'static Module> {
    BUILT_IN.iter().position(|(known, _)| *known == name).map(module)
}

pub fn find(kind: Kind, function: &str) -> Option<&'static Function> {
    let (module, name) = function.split_once('.')?;
    let module = named(module)?;
    let for_windows = module.on_windows.filter(|_| cfg!(windows)).and_then(named);
    for_windows.and_then(|it| it.find(kind, name)).or_else(|| module.find(kind, name))
}

pub fn has_module(kind: Kind, name: &str) -> bool {
    named(name).is_some_and(|module| module.functions.iter().any(|function| function.kind == kind))
}

/// Whether a custom file of this name hides the whole module.
pub fn is_replaced_by_namesake(kind: Kind, name: &str) -> bool {
    named(name).is_none_or(|module| !module.survives_namesake.contains(&kind))
}

/// A custom or fallback state is taken to be like the built-in one of its name, or else like its module's others.
pub fn state_facts(module: &str, function: &str) -> &'static StateFacts {
    named(module).map_or(&StateFacts::USUAL, |module| {
        module.find(Kind::State, function).and_then(|it| it.facts.as_deref()).unwrap_or(&module.state_facts)
    })
}

pub fn undo_of(module: &str, function: &str) -> Undo {
    named(module).map_or(Undo::Partial, |module| {
        module.find(Kind::State, function).and_then(|it| it.undo).unwrap_or(module.undo)
    })
}

pub fn is_pure(function: &str) -> bool {
    let (module, name) = function.split_once('.').unwrap_or_default();
    named(module).is_some_and(|module| module.pure.contains(&name))
}

pub fn state_run(kind: Kind, function: &str) -> Option<StateRun> {
    find(kind, function)?.state_run.copied()
}

pub fn runs_states(kind: Kind, function: &str) -> bool {
    state_run(kind, function).is_some()
}

pub fn secrecy(kind: Kind, function: &str) -> Secrecy {
    find(kind, function).map_or(Secrecy::Usual, |function| function.secrecy)
}

/// Whether a call's arguments must stay out of journals and events. A state run has rules of its own.
pub fn has_secret_arguments(Call { kind, function, args }: &Call) -> bool {
    secrecy(*kind, function) == Secrecy::Arguments
        || (args.keywords.contains("password") && !runs_states(*kind, function))
}

/// The names by which `providers` may choose a module's built-in functions.
pub fn providers(module: &str) -> &'static [&'static str] {
    named(module).map_or(&[], |module| module.providers)
}

/// Every function of a kind, with its dotted name.
pub fn all(kind: Kind) -> impl Iterator<Item = (String, &'static Function)> {
    BUILT_IN.iter().enumerate().flat_map(move |(place, (prefix, _))| {
        let functions = module(place).functions.iter().filter(move |function| function.kind == kind);
        functions.map(move |function| (format!("{prefix}.{}", function.name), function))
    })
}

#[cfg(test)]
#[path = "../../examples/modules/tide.rs"]
mod tide;

#[cfg(test)]
mod tests {
    use lang::map;

    use super::*;

    #[test]
    fn a_state_has_its_own_facts_or_its_modules_or_the_usual() {
        assert!(state_facts("file", "accumulated").is_barrier && !state_facts("file", "managed").is_barrier);
        assert!(state_facts("mount", "only_in_salt").is_barrier);
        assert_eq!(state_facts("mine_own", "made").changes, StateFacts::USUAL.changes);
        let brings_code =
            |function, name: &str| (state_facts("file", function).brings_code)(&map! { "name" => name });
        assert!(
            brings_code("recurse", "/a") && brings_code("rename", "/a.py") && !brings_code("managed", "/a")
        );
    }

    #[test]
    fn the_state_runs_are_marked_and_so_are_those_that_take_states_inline() {
        let runs = |kind| {
            let runs = all(kind).filter_map(|(_, it)| Some((it.name, it.state_run?.is_inline)));
            let mut names: Vec<_> =
                runs.map(|(name, inline)| [name, if inline { "*" } else { "" }].concat()).collect();
            names.sort();
            names.join(" ")
        };
        assert_eq!(
            runs(Kind::Execution),
            "apply high* highstate low* orchestrate single* sls sls_id template template_str* test top undo"
        );
        assert_eq!(
            runs(Kind::Runner),
            "high* orch orchestrate orchestrate_high* orchestrate_single* single* sls"
        );
    }

    #[test]
    fn the_example_in_the_manual_registers() {
        let mut module = Module::default();
        tide::register(&mut module);
        let below = &module.functions[1];
        assert!(below.describe("tide.below").starts_with("tide.below(name, hour, limit=100)"));
        let refusal = below.signature.check("tide.below", &map! { "limits" => 1 }).unwrap_err();
        assert!(refusal.message.contains("no argument 'limits'"), "{refusal}");
    }
}
