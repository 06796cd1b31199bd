//! Top files: which SLS files of each environment are for this machine.

use indexmap::IndexMap;

use crate::error::Result;
use crate::function::Cx;

/// The matching SLS names or globs by environment, from the state top files, or from the one named `file`.
pub fn states(_cx: &Cx, _file: Option<&str>) -> Result<IndexMap<String, Vec<String>>> {
    Ok(IndexMap::new())
}
