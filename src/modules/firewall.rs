//! What the `iptables` and `nftables` states have in common.

use std::path::PathBuf;

use crate::function::prelude::*;

/// Held from the look at the rules until they are changed and saved. Both programs may edit the same tables.
pub const LOCK: &str = "system:firewall";

/// A rule may cut off what later states download, or open what they need.
pub const FACTS: StateFacts = StateFacts { changes: &[], reads: &[], sources: &[], ..StateFacts::BARRIER };

/// The argument `save`: true for the system's own file, or a path.
#[derive(Clone, PartialEq)]
pub enum Save {
    No,
    To(Option<PathBuf>),
}

impl FromValue for Save {
    const IS_OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self> {
        Ok(match value.as_str() {
            _ if !value.is_truthy() => Self::No,
            Some(path) if !path.eq_ignore_ascii_case("true") => Self::To(Some(path.into())),
            _ => Self::To(None),
        })
    }
}

/// Makes a change, unless this is a test. `action` reads on from "Would" and "Had to".
pub fn change(cx: &Cx, name: &str, action: &str, act: impl FnOnce() -> Result<()>) -> Result<StateResult> {
    if cx.test() {
        return Ok(StateResult::pending(format!("Would {action}")));
    }
    act().with_context(|| format!("cannot {action}"))?;
    // Salt's key for it, odd as it is.
    Ok(StateResult::ok(format!("Had to {action}")).with_changes(map! { "locale" => name }))
}

/// Adds the outcome of saving to a report, whose changes stand even if that failed.
pub fn note_saving(report: &mut StateResult, outcome: Result<Value>) {
    match outcome {
        Ok(_) => report.note("The rules were saved"),
        Err(error) => {
            report.result = Some(false);
            report.note(&format!("The rules were not saved: {error}"));
        }
    }
}
