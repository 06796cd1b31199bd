//! `mine`: what other minions share through a master. There is no master, so there is nothing.

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function(
        "get",
        |cx, it| nothing(cx, "mine", it),
        "Returns an empty mapping, and warns once: there is no master.",
    );
    for name in ["send", "update", "delete", "flush"] {
        module.function(
            name,
            |cx, it| nothing(cx, "mine", it).map(|_| ()),
            "Does nothing, and warns once: there is no master.",
        );
    }
}

arguments! {
    pub struct Request {
        args: Rest,
        kwargs: Keywords,
    }
}

/// The answer of every function that would ask a master.
pub fn nothing(cx: &Cx, module: &str, Request { args, kwargs }: Request) -> Result<Map> {
    let (args, kwargs) = (Value::from(args.0), Value::from(kwargs.0));
    tracing::debug!("not sent to a master: {module} {args} {kwargs}");
    let mut warned = cx.lock(&format!("warned about {module}"))?;
    if std::mem::replace(&mut warned.value, true.into()).is_null() {
        tracing::warn!("the {module} functions return nothing, since saltern has no master");
    }
    Ok(Map::new())
}
