use crate::function::prelude::*;

pub fn register(_: &mut Module) {}
