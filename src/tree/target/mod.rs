//! Whether a target expression means this machine.

mod compound;
mod nested;

use std::net::IpAddr;

use lang::address::network;
use lang::bail;
use lang::error::Result;
use lang::pattern::{Regex, glob};
use lang::value::Value;
pub use nested::Comparison;

use crate::function::Cx;

const KINDS: [&str; 11] = [
    "glob",
    "list",
    "pcre",
    "grain",
    "grain_pcre",
    "pillar",
    "pillar_pcre",
    "pillar_exact",
    "ipcidr",
    "nodegroup",
    "compound",
];

/// `kind` is Salt's `tgt_type`, such as `glob` or `compound`.
pub fn matches(cx: &Cx, kind: &str, expression: &Value) -> Result<bool> {
    Matcher::new(cx).matches(kind, expression)
}

/// Matches with another id, or another delimiter in paths.
#[derive(Clone, Copy)]
pub struct Matcher<'a> {
    pub cx: &'a Cx,
    pub id: &'a str,
    pub delimiter: &'a str,
}

impl<'a> Matcher<'a> {
    pub fn new(cx: &'a Cx) -> Self {
        Self { cx, id: &cx.opts().id, delimiter: ":" }
    }

    pub fn matches(self, kind: &str, expression: &Value) -> Result<bool> {
        let text = &*expression.text();
        match kind {
            "glob" => Ok(glob(text, self.id)),
            "list" => Ok(match expression {
                Value::List(ids) => ids.iter().any(|id| id.text() == self.id),
                _ => text.split(',').any(|id| id == self.id),
            }),
            "pcre" => Ok(Regex::new(text)?.at_start(self.id)?.is_some()),
            "grain" => self.grain(text, Comparison::Glob),
            "grain_pcre" => self.grain(text, Comparison::Regex),
            "pillar" => self.pillar(text, Comparison::Glob),
            "pillar_pcre" => self.pillar(text, Comparison::Regex),
            "pillar_exact" => self.pillar(text, Comparison::Exact),
            "ipcidr" => self.network(text),
            "nodegroup" => compound::matches(self, &format!("N@{text}").into()),
            "compound" => compound::matches(self, expression),
            _ => bail!("saltern has no matcher '{kind}'{}", lang::suggest::hint(kind, KINDS)),
        }
    }

    fn grain(self, expression: &str, comparison: Comparison) -> Result<bool> {
        let grains = self.cx.grains()?;
        let data = if expression.starts_with('*') {
            grains.all()
        } else {
            grains.around(expression, self.delimiter)
        };
        Ok(comparison.finds(&data, expression, self.delimiter))
    }

    fn pillar(self, expression: &str, comparison: Comparison) -> Result<bool> {
        Ok(comparison.finds(&self.cx.pillar()?, expression, self.delimiter))
    }

    fn network(self, text: &str) -> Result<bool> {
        let Some(network) = network(text).filter(|network| network.trunc() == *network) else {
            tracing::warn!("the target '{text}' matches nothing: it is neither an address nor a network");
            return Ok(false);
        };
        let own = self.cx.grain(if network.addr().is_ipv4() { "ipv4" } else { "ipv6" })?;
        Ok(own
            .as_items()
            .iter()
            .filter_map(|it| it.text().parse::<IpAddr>().ok())
            .any(|it| network.contains(&it)))
    }
}
