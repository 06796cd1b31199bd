//! Starts Python so that it imports nothing from the current folder, where anyone may have left a file that
//! is named like a module. `-I` would do that, but would also drop `PYTHONPATH` and the user's own packages.

use super::command;
use crate::function::Cx;

/// What a `-c` program begins with. It takes the current folder off the path, and the variable of
/// [`safe_path`] out of the environment, where it would change how the scripts of child processes import.
pub const FIRST_STATEMENTS: &str = "import sys; sys.path[:] = filter(None, sys.path); import os; \
     os.environ.get('PYTHONSAFEPATH') == 'saltern' and os.environ.pop('PYTHONSAFEPATH')";

/// A variable to set, unless the user has. Since 3.13, Python imports `linecache` before the first statement.
pub fn safe_path(cx: &Cx) -> Option<(&'static str, &'static str)> {
    const NAME: &str = "PYTHONSAFEPATH";
    let is_set = command::variable(&cx.runtime.environment(), NAME).is_some_and(|it| !it.is_empty());
    (!is_set).then_some((NAME, "saltern"))
}

/// The arguments that stand for `-m module`, which looks in the current folder first.
pub fn run_module(module: &str) -> [String; 2] {
    ["-c".into(), format!("{FIRST_STATEMENTS}; import runpy; runpy._run_module_as_main('{module}')")]
}
