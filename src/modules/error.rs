//! `error`: a runner that fails on purpose.

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.runner("error", error, "Fails with the named error. Without a name, it does nothing.");
}

arguments! {
    struct Failure {
        name: Option<String>,
        message: String = "",
    }
}

fn error(_: &Cx, Failure { name, message }: Failure) -> Result<Map> {
    name.map_or(Ok(Map::new()), |name| Err(Error::new(message).context(name)))
}
