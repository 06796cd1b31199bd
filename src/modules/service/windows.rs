//! What the states must know of Windows, where a service that does not start at boot is manual or disabled.

use crate::function::prelude::*;

/// Whether this is Windows, and the service has this `StartType`.
pub fn starts(cx: &Cx, name: &str, how: &str) -> Result<bool> {
    Ok(cfg!(windows) && cx.call("service.info", args![name])?.get("StartType").is_some_and(|it| it == how))
}

/// The keyword that passes a state's `timeout` on.
pub fn timeout(seconds: &Value) -> Option<(&'static str, &Value)> {
    if !cfg!(windows) {
        tracing::warn!("a service's 'timeout' has an effect only on Windows");
    }
    cfg!(windows).then_some(("timeout", seconds))
}
