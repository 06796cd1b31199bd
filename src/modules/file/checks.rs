//! The checks that many `file` states share. Those of a single state are beside it.

use crate::function::prelude::*;
use crate::tools::files::FilePath;

/// The states whose `name` need not be an absolute path.
const UNBOUND: [&str; 6] = ["accumulated", "cached", "exists", "keyvalue", "missing", "not_cached"];

pub fn register(module: &mut Module) {
    let takes_path =
        |state: &&mut crate::function::Function| state.kind == Kind::State && !UNBOUND.contains(&state.name);
    for state in module.functions.iter_mut().filter(takes_path) {
        state.previews(absolute_name);
    }
}

arguments! {
    pub struct Named {
        name: FilePath,
    }
}

/// A `~user` that is left as it is may be the home of a user whom an earlier state adds.
pub fn absolute_name(_: &Cx, Named { name }: Named) -> Result<()> {
    if name.to_string().starts_with('~') { Ok(()) } else { name.absolute().map(drop) }
}
