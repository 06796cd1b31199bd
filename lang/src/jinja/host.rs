//! All that a template can learn of the world, or do to it.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::Cache;
use crate::error::Result;
use crate::value::{Map, Value};

pub trait Host {
    fn opts(&self) -> &Map;
    fn grains(&self) -> Result<Box<dyn Grains>>;
    /// What the pillar has at a path such as `a:b`, or else the pillar itself.
    fn pillar(&self, path: Option<&str>) -> Result<Option<Data>>;
    fn saltenv(&self) -> &str;
    fn cache(&self) -> Arc<Cache>;
    /// The file that has this name below the roots.
    fn find_template(&self, name: &str) -> Option<PathBuf>;

    fn has_function(&self, name: &str) -> bool;
    /// Says that a function is missing, beginning with its name in quotes.
    fn explain_absence(&self, name: &str) -> String {
        format!("'{name}' is not available")
    }
    /// Whether a function is sure to do what Salt's own does.
    fn is_built_in(&self, name: &str) -> bool;
    fn function_names(&self) -> Result<Vec<String>>;
    fn call(&self, name: &str, positional: Vec<Value>, keywords: Map) -> Result<Value>;

    /// Whether a target of this kind means this machine.
    fn matches(&self, kind: &str, target: &str) -> Result<bool>;
    fn which(&self, program: &str) -> Option<PathBuf>;
    /// Everything below a folder.
    fn walk(&self, folder: &Path) -> Result<Vec<PathBuf>>;
    /// The id of a user, or else of this process's own.
    fn uid(&self, user: Option<&str>) -> Option<u32>;
}

/// Grains are worked out on first use, so a template asks for all of them only if it must.
pub trait Grains {
    fn get(&self, key: &str) -> Option<Value>;
    fn all(&self) -> Map;
}

pub enum Data {
    Value(Value),
    Distant(Rc<dyn Distant>),
}

/// A large mapping that costs far less to read by key than whole. If it can't be read, its host fails the render.
pub trait Distant {
    fn count(&self) -> usize;
    fn get(&self, key: &Value) -> Option<Data>;
    fn all(&self) -> Map;
}
