//! The built-in modules. Each holds the execution functions, states and runners of one Salt module.

mod test;

use crate::function::Module;

/// Fills a module with its functions.
pub type Register = fn(&mut Module);

/// Every module by its name in Salt. One is registered only when a function of it is first asked for.
pub const BUILT_IN: &[(&str, Register)] = &[
    // In alphabetical order.
    ("test", test::register),
];
