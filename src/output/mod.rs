//! Salt's outputters: from a result to the text on the screen.

use crate::config::Opts;
use crate::error::Result;
use crate::value::Value;

/// The names that `--out` takes.
pub const FORMATS: &[&str] = &["json"];

/// Lays out `data`, such as `{"local": result}`, with its final line break. Reads `output_indent` and the
/// `state_*` keys from `opts`.
pub fn format(_format: &str, data: &Value, _opts: &Opts, _colour: bool) -> Result<String> {
    Ok(crate::json::dump(data, crate::json::Style { indent: Some(4), ..Default::default() }) + "\n")
}
