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

/// Every function of a kind, with its dotted name.
pub fn all(kind: Kind) -> impl Iterator<Item = (String, &'static Function)> {
    BUILT_IN.iter().enumerate().flat_map(move |(place, (prefix, _))| {
        let functions = module(place).functions.iter().filter(move |function| function.kind == kind);
        functions.map(move |function| (format!("{prefix}.{}", function.name), function))
    })
}
