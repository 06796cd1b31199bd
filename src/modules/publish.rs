//! `publish`: calls on other minions, through a master. There is no master, so there is no answer.

use super::mine::nothing;
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    for name in ["publish", "full_data", "runner"] {
        module.function(
            name,
            |cx, it| nothing(cx, "publish", it),
            "Returns an empty mapping, and warns once: there is no master.",
        );
    }
}
