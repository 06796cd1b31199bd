//! All that a template can learn of the world, or do to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Cache;
use crate::error::Result;
use crate::value::{Map, Value};

pub trait Host {
    fn opts(&self) -> &Map;
    fn grains(&self) -> Result<Box<dyn Grains>>;
    fn pillar(&self) -> Result<Map>;
    fn saltenv(&self) -> &str;
    fn cache(&self) -> Arc<Cache>;
    /// The file that has this name below the roots.
    fn find_template(&self, name: &str) -> Option<PathBuf>;

    fn has_function(&self, name: &str) -> bool;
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
