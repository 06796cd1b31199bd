//! The options of a Jinja environment: from the config, and from a template's `#jinja2:` line.

use std::borrow::Cow;

use crate::bail;
use crate::error::Result;
use crate::value::{Map, Value};

type Mark = Cow<'static, str>;

#[derive(Clone, PartialEq)]
pub struct Dialect {
    /// What opens and what closes each kind of tag.
    pub block: [Mark; 2],
    pub variable: [Mark; 2],
    pub comment: [Mark; 2],
    /// Empty if there is none.
    pub line_statement: Mark,
    pub line_comment: Mark,
    pub newline: Mark,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
}

impl Dialect {
    pub fn configured(opts: &Map, for_sls: bool) -> Result<Self> {
        let mut dialect = Self {
            block: ["{%".into(), "%}".into()],
            variable: ["{{".into(), "}}".into()],
            comment: ["{#".into(), "#}".into()],
            line_statement: "".into(),
            line_comment: "".into(),
            newline: "\n".into(),
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
        };
        if let Some(options) = opts.get_map(if for_sls { "jinja_sls_env" } else { "jinja_env" }) {
            dialect.apply(options)?;
        }
        dialect.trim_blocks |= opts.flag("jinja_trim_blocks");
        dialect.lstrip_blocks |= opts.flag("jinja_lstrip_blocks");
        Ok(dialect)
    }

    /// Applies a `#jinja2: {...}` line at the top or under a shebang, and returns its number.
    pub fn read_header(&mut self, text: &str) -> Result<Option<usize>> {
        let index = usize::from(crate::jinja::shebang(text).is_some());
        let Some(json) = text.lines().nth(index).and_then(|line| line.strip_prefix("#jinja2:")) else {
            return Ok(None);
        };
        let Ok(Value::Map(options)) = crate::json::load(json, "") else {
            tracing::warn!("'#jinja2:{json}' is left as text, because it does not hold a JSON object");
            return Ok(None);
        };
        self.apply(&options).map(|()| Some(index + 1))
    }

    fn apply(&mut self, options: &Map) -> Result<()> {
        for (key, value) in options {
            let text = || Mark::from(value.as_str().unwrap_or_default().to_owned());
            match &*key.text().to_lowercase() {
                "block_start_string" => self.block[0] = text(),
                "block_end_string" => self.block[1] = text(),
                "variable_start_string" => self.variable[0] = text(),
                "variable_end_string" => self.variable[1] = text(),
                "comment_start_string" => self.comment[0] = text(),
                "comment_end_string" => self.comment[1] = text(),
                "line_statement_prefix" => self.line_statement = text(),
                "line_comment_prefix" => self.line_comment = text(),
                "newline_sequence" => self.newline = text(),
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                _ => tracing::warn!("'{key}' is no Jinja option, and has no effect"),
            }
        }
        if [&self.block, &self.variable, &self.comment].into_iter().flatten().any(|mark| mark.is_empty()) {
            bail!("the Jinja options *_start_string and *_end_string must be strings, and not empty");
        }
        if !matches!(&*self.newline, "\n" | "\r\n" | "\r") {
            bail!(r"the Jinja option newline_sequence must be \n, \r\n or \r");
        }
        Ok(())
    }
}
