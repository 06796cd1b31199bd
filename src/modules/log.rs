//! `log`: writes to the run's log from a template.

use crate::function::prelude::*;

macro_rules! at_level {
    ($level:ident) => {
        |_, Message { message }| {
            tracing::$level!("{message}");
            Ok(true)
        }
    };
}

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.function("debug", at_level!(debug), "Logs a message at the level `debug`.");
    module.function("info", at_level!(info), "Logs a message at the level `info`.");
    module.function("warning", at_level!(warn), "Logs a warning.");
    for name in ["error", "exception"] {
        module.function(name, at_level!(error), "Logs an error.");
    }
    module.function("critical", critical, "Logs a message at the level `critical`.");
}

arguments! {
    struct Message {
        message: Value,
    }
}

fn critical(_: &Cx, Message { message }: Message) -> Result<bool> {
    tracing::error!(target: "critical", "{message}");
    Ok(true)
}
