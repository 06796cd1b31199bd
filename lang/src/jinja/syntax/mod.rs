//! From a template's text to its syntax tree.

pub mod ast;
mod dialect;
mod expression;
mod lexer;
mod literal;
mod parser;
mod statement;

use std::collections::HashMap;
use std::path::Path;

pub use dialect::Dialect;

use crate::error::{Error, Result};

/// A parsed file. It holds nothing of any one render, so it can be shared.
pub struct Template {
    /// Its path below the roots.
    pub name: Option<String>,
    /// The file that messages name.
    pub label: String,
    pub text: String,
    pub header: Option<usize>,
    pub body: ast::Body,
    pub blocks: HashMap<ast::Name, ast::Block>,
}

impl Template {
    pub fn parse(
        name: Option<&str>,
        path: &Path,
        text: &str,
        dialect: &Dialect,
        header: Option<usize>,
    ) -> Result<Self> {
        let label = path.display().to_string();
        let plain = lexer::normalise(text, dialect, header);
        let parsed = lexer::tokenize(&plain, dialect).and_then(|tokens| parser::parse(tokens, dialect));
        let mut template = Self {
            name: name.map(str::to_owned),
            label,
            text: text.to_owned(),
            header,
            body: Vec::new(),
            blocks: HashMap::new(),
        };
        (template.body, template.blocks) =
            parsed.map_err(|fault| template.locate(Error::new(fault.message), fault.line))?;
        Ok(template)
    }

    /// Places an error on a line of the syntax tree, which does not count the header.
    pub fn locate(&self, error: Error, line: usize) -> Error {
        let skipped = self.header.is_some_and(|header| header <= line);
        error.at(&self.label, line + usize::from(skipped), &self.text)
    }
}

/// A syntax error.
struct Fault {
    line: usize,
    message: String,
}

type Parsed<T> = Result<T, Fault>;
