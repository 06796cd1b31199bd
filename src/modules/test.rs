//! `test`: functions and states that change nothing, for trying out trees.

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("ping", |_, NoArgs| Ok(true), "Returns true.");
    module.function("arg", arg, "Returns the arguments that it was given.");
    module.state("succeed_with_changes", succeed_with_changes, "Succeeds, and reports a change.").lenient();
}

arguments! {
    struct Anything {
        args: Rest,
        kwargs: Keywords,
    }

    struct Named {
        name: String,
        /// Takes the place of the usual comment.
        comment: String = "Success!",
    }
}

fn arg(_: &Cx, Anything { args, kwargs }: Anything) -> Result<Map> {
    Ok(map! { "args" => args.0, "kwargs" => kwargs.0 })
}

fn succeed_with_changes(cx: &Cx, args: Named) -> Result<StateResult> {
    let change = map! { "old" => "Unchanged", "new" => "Something pretended to change" };
    Ok(StateResult::new((!cx.test()).then_some(true), args.comment)
        .with_changes(map! { "testing" => change }))
}
