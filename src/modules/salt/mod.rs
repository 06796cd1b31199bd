//! `salt`: the states that orchestrate, and the `salt.cmd` runner. Each piece of work is a child job.

mod minion;
mod reach;
pub mod runner;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::State];
    runner::register(module);
    minion::register(module);
    module.runner("cmd", cmd, "Calls an execution function under the master's config.");
}

arguments! {
    struct Cmd {
        fun: String,
        args: Rest,
        /// Without it, the function sees an empty pillar.
        with_pillar: bool = false,
        kwargs: Keywords,
    }
}

fn cmd(cx: &Cx, Cmd { fun, args, with_pillar, kwargs }: Cmd) -> Result<Value> {
    let cx = cx.with(|frame| frame.pillar = (!with_pillar).then(Map::new));
    cx.call(&fun, Args { positional: args.0, keywords: kwargs.0 })
}
