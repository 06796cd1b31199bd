//! Jinja2 with Salt's tags and filters.

use super::Source;
use crate::error::Result;
use crate::function::Cx;
use crate::value::Map;

/// Renders a template. Besides `variables`, it sees `salt`, `grains`, `pillar`, `opts` and `saltenv`.
pub fn render(_cx: &Cx, source: &Source, _variables: &Map) -> Result<String> {
    if ["{{", "{%", "{#"].iter().any(|tag| source.text.contains(tag)) {
        crate::bail!("{}: Jinja tags are not supported", source.path.display());
    }
    Ok(source.text.clone())
}
