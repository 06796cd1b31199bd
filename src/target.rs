//! Whether a target expression means this machine.

use crate::error::Result;
use crate::function::Cx;
use crate::value::Value;

/// `kind` is Salt's `tgt_type`, such as `glob` or `compound`.
pub fn matches(cx: &Cx, _kind: &str, expression: &Value) -> Result<bool> {
    Ok(crate::pattern::glob(&expression.text(), cx.opts().id()))
}
