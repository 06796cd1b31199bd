//! The contents that a `file.managed` has in its own arguments, the pillar or the grains.

use super::managed::Managed;
use super::ownership::FileMode;
use super::template;
use crate::function::prelude::*;
use crate::tools::files::split_lines;

const LINE_END: &str = if cfg!(windows) { "\r\n" } else { "\n" };

impl Managed {
    /// The bytes that `contents`, `contents_pillar` or `contents_grains` stand for.
    pub(super) fn inline(&self, cx: &Cx, has_source: bool) -> Result<Option<Vec<u8>>> {
        let given = match (&self.contents, &self.contents_pillar, &self.contents_grains) {
            (None, None, None) => return Ok(None),
            _ if has_source => {
                bail!("'source' can't be given with 'contents', 'contents_pillar' or 'contents_grains'")
            }
            _ if matches!(self.mode, Some(FileMode::Keep)) => bail!("'mode: keep' needs a source"),
            (Some(contents), None, None) => contents.clone(),
            (None, Some(keys), None) => self.look_up(cx, "pillar.get", "Pillar", keys)?,
            (None, None, Some(keys)) => self.look_up(cx, "grains.get", "Grain", keys)?,
            _ => bail!("only one of 'contents', 'contents_pillar' and 'contents_grains' may be given"),
        };
        if !self.allow_empty && !given.is_truthy() {
            bail!("the contents are empty, and allow_empty is false");
        }
        let parts = match given {
            Value::Bytes(bytes) => match String::from_utf8(bytes) {
                Ok(text) => vec![text.into()],
                Err(_) if self.engine().is_some() => bail!("binary contents can't be a template"),
                Err(binary) => return Ok(Some(binary.into_bytes())),
            },
            Value::List(parts) if parts.is_empty() => bail!("the contents are an empty list"),
            Value::List(parts) => parts,
            single => vec![single],
        };
        let mut text = String::new();
        for part in &parts {
            text.extend(split_lines(&part.text()).into_iter().flat_map(|line| [line, LINE_END]));
        }
        if !self.contents_newline {
            text.truncate(text.trim_end_matches(['\n', '\r']).len());
        }
        if let Some(engine) = self.engine() {
            text = template::render_text(cx, &engine, text, &self.variables(cx)?)?;
        }
        match self.encoding {
            Some(encoding) => encoding.encode(&text, &self.encoding_errors).map(Some),
            None => Ok(Some(text.into_bytes())),
        }
    }

    fn look_up(&self, cx: &Cx, function: &str, kind: &str, keys: &Value) -> Result<Value> {
        const MISSING: &str = "\0missing";
        let one = |key: &Value| match cx
            .call(function, args![key, MISSING; "delimiter" => &self.contents_delimiter])?
        {
            value if value == *MISSING || value.is_null() => bail!("{kind} {key} does not exist"),
            value => Ok(value),
        };
        let Value::List(keys) = keys else { return one(keys) };
        let texts: Result<Vec<String>> = keys.iter().map(|key| Ok(one(key)?.to_string())).collect();
        Ok(texts?.join(LINE_END).into())
    }
}
