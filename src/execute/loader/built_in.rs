//! The table of built-in functions. A module is registered when it is first asked for.

use std::sync::OnceLock;

use crate::function::{Function, Kind, Module};
use crate::modules::BUILT_IN;

fn module(place: usize) -> &'static Module {
    static MODULES: [OnceLock<Module>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
    MODULES[place].get_or_init(|| {
        let mut module = Module::default();
        BUILT_IN[place].1(&mut module);
        module
    })
}

pub fn find(kind: Kind, function: &str) -> Option<&'static Function> {
    let (prefix, name) = function.split_once('.')?;
    let place = BUILT_IN.iter().position(|(known, _)| *known == prefix)?;
    module(place).functions.iter().find(|function| function.kind == kind && function.name == name)
}

pub fn has_module(kind: Kind, name: &str) -> bool {
    let place = BUILT_IN.iter().position(|(known, _)| *known == name);
    place.is_some_and(|place| module(place).functions.iter().any(|function| function.kind == kind))
}

/// Whether a custom file of this name hides the whole module, as it hides Salt's file of that name. Where
/// Salt's file is named otherwise (`cmdmod.py`, `aptpkg.py`), the custom one only adds and overrides.
pub fn is_replaced_by_namesake(kind: Kind, name: &str) -> bool {
    let named_otherwise: &[&str] = match kind {
        Kind::Execution => &[
            "cmd",
            "debconf",
            "group",
            "ini",
            "locale",
            "log",
            "pkg",
            "random",
            "service",
            "shadow",
            "sys",
            "sysctl",
            "user",
            "virtualenv",
        ],
        Kind::State => &["debconf", "ini", "pip", "salt", "virtualenv"],
        Kind::Runner => &[],
    };
    !named_otherwise.contains(&name)
}

/// Every function of a kind, with its dotted name.
pub fn all(kind: Kind) -> impl Iterator<Item = (String, &'static Function)> {
    BUILT_IN.iter().enumerate().flat_map(move |(place, (prefix, _))| {
        let functions = module(place).functions.iter().filter(move |function| function.kind == kind);
        functions.map(move |function| (format!("{prefix}.{}", function.name), function))
    })
}

#[cfg(test)]
#[path = "../../../examples/modules/tide.rs"]
mod tide;

#[cfg(test)]
mod tests {
    use lang::map;

    use super::*;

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
