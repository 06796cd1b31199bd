//! Jinja2 with Salt's tags and filters.
//!
//! This is an evaluator of our own, not minijinja. Salt's templates lean on Python itself: containers that
//! are shared and changed in place, its printing, comparisons and methods, and Jinja's import scoping. With
//! those replaced only minijinja's parser would be left, and it needs a rewriting pass for Salt's tags, its
//! string escapes and bare tuples that is about as long as this parser.

mod builtins;
mod cache;
mod eval;
mod host;
mod limits;
mod object;
mod source;
mod syntax;

use std::rc::Rc;

pub use cache::Cache;
pub use host::{Data, Distant, Grains, Host};
pub use source::{Source, file_variables, folder_of, shebang};
use syntax::Dialect;

use crate::error::{Error, Result};
use crate::value::Map;

/// Finds a template's syntax errors, and runs none of it.
pub fn parse(host: &dyn Host, Source { name, path, text }: Source, variables: &Map) -> Result<()> {
    let (dialect, header) = dialect_of(host, Source { name, path, text }, variables)?;
    host.cache().template(name, path, text, &dialect, header).map(drop)
}

/// The options that hold for a template, and where its own line of them is.
fn dialect_of(host: &dyn Host, source: Source, variables: &Map) -> Result<(Dialect, Option<usize>)> {
    let in_file = |error: Error| error.context(source.path.display());
    let mut dialect = Dialect::configured(host.opts(), variables.flag("sls")).map_err(in_file)?;
    let header = dialect.read_header(source.text).map_err(in_file)?;
    Ok((dialect, header))
}

/// Renders a template. Besides `variables`, it sees `salt`, `grains`, `pillar`, `opts` and `saltenv`.
pub fn render(host: Rc<dyn Host>, source: Source, variables: &Map) -> Result<String> {
    let (dialect, header) = dialect_of(&*host, source, variables)?;
    let mut out = eval::Engine::new(host, dialect, variables).render(source, header)?;
    // Jinja drops a template's last line break, and Salt puts it back for the outermost one only.
    if source.text.ends_with('\n') {
        out.push('\n');
    }
    Ok(out)
}
