//! The daemon's `watch` key: `True` for the top file, SLS names, or a mapping with those and the options of a run.

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{Map, Value};

use super::setting::{Setting, mapping, true_or_false};

const KEYS: [&str; 6] = ["sls", "test", "pillar", "saltenv", "pillarenv", "exclude"];

/// The keywords of `state.apply`.
#[derive(Clone, PartialEq)]
pub struct Watched(pub Map);

impl Setting for Watched {
    fn read(value: &Value) -> Result<Self> {
        let mut keywords = match value {
            Value::Map(written) => written.clone(),
            Value::Bool(_) => Map::new(),
            names => lang::map! { "sls" => names },
        };
        for (key, value) in keywords.iter().filter(|(key, value)| !value.is_null() || key.text() == "sls") {
            let checked = match &*key.text() {
                // A list that a template has left empty must not stand for the whole top file.
                "sls" if !value.is_truthy() => {
                    bail!("'sls' names nothing; leave it out to watch the top file")
                }
                "sls" => value.as_items().iter().try_for_each(name),
                "saltenv" | "pillarenv" => name(value),
                "test" => true_or_false(value),
                "pillar" => mapping(value),
                "exclude" => Ok(()),
                other => bail!("there is no key '{other}'; the choices are {}", KEYS.join(", ")),
            };
            checked.context(key)?;
        }
        let names = keywords.remove("sls");
        keywords.extend(names.map(|names| ("mods", names)));
        Ok(Self(keywords))
    }
}

fn name(value: &Value) -> Result<()> {
    value.as_str().map(drop).with_context(|| format!("expected a name, found {}", value.kind()))
}
