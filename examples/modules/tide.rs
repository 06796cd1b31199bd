//! `tide`: an example of a built-in module.

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("height", height, "Returns the height of the tide, in centimetres.");
    module.state("below", below, "Fails unless the tide is below a limit.");
}

arguments! {
    struct Height {
        hour: u32,
    }

    struct Below {
        name: String,
        hour: u32,
        /// In centimetres.
        limit: i64 = 100,
    }
}

fn height(_: &Cx, args: Height) -> Result<u32> {
    Ok((args.hour % 12).abs_diff(6) * 30)
}

fn below(cx: &Cx, args: Below) -> Result<StateResult> {
    let height = i64::from_value(cx.call("tide.height", args![args.hour])?)?;
    Ok(StateResult::new(Some(height < args.limit), format!("The tide at {} is {height} cm", args.name)))
}
