//! Has a value masked in all that the run reports.

use lang::error::Result;
use lang::value::Value;

use super::Cx;

impl Cx {
    /// Call it before the value is used. The keys of a mapping are no secrets.
    pub fn keep_secret(&self, value: &Value) -> Result<()> {
        let mut texts = Vec::new();
        gather(value, &mut texts);
        // A secret may be a whole document, which a renderer or a template goes on to take apart.
        let documents = texts.iter().filter(|text| text.contains(':') || text.starts_with('['));
        let parsed: Vec<Value> = documents.filter_map(|text| lang::yaml::load(text, "").ok()).collect();
        parsed.iter().for_each(|document| gather(document, &mut texts));
        self.runtime.keep_secrets(texts)
    }
}

fn gather(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::List(items) => items.iter().for_each(|item| gather(item, texts)),
        Value::Map(map) => map.values().for_each(|item| gather(item, texts)),
        Value::Bytes(bytes) => texts.push(String::from_utf8_lossy(bytes).into_owned()),
        scalar => texts.push(scalar.to_string()),
    }
}
