//! `alias`: the states for mail aliases. Their execution functions are in `aliases`.

use crate::function::prelude::*;
use crate::tools::system::{demand, texts};

pub fn register(module: &mut Module) {
    // A package brings the file, and the program that indexes it.
    module.state_facts =
        StateFacts { consults: &[Resource::PACKAGES], ..StateFacts::altering(&[Resource::Whole("aliases")]) };
    module.state("present", present, "Makes sure that a mail alias has a target.");
    module.state("absent", absent, "Makes sure that there is no such mail alias.");
}

arguments! {
    struct Present {
        name: String,
        /// An address, a file or a command, or a list of them.
        target: Value,
    }

    struct Absent {
        name: String,
    }
}

fn present(cx: &Cx, Present { name, target }: Present) -> Result<StateResult> {
    let _file = super::aliases::lock(cx)?;
    if cx.call("aliases.has_target", args![&name, &target])?.is_truthy() {
        return Ok(StateResult::ok(format!("Alias {name} already present")));
    }
    let shown = texts(&target).join(", ");
    if cx.test() {
        return Ok(StateResult::pending(format!("Alias {name} would be set to {shown}")));
    }
    demand(cx, "aliases.set_target", args![&name, target])?;
    Ok(StateResult::ok(format!("Alias {name} is now {shown}")).with_changes(map! { "alias" => name }))
}

fn absent(cx: &Cx, Absent { name }: Absent) -> Result<StateResult> {
    let _file = super::aliases::lock(cx)?;
    if !cx.call("aliases.get_target", args![&name])?.is_truthy() {
        return Ok(StateResult::ok(format!("Alias {name} already absent")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Alias {name} would be removed")));
    }
    demand(cx, "aliases.rm_alias", args![&name])?;
    Ok(StateResult::ok(format!("Removed alias {name}")).with_changes(map! { "alias" => name }))
}
