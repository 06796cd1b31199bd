//! Salt's languages as Python has them: values, JSON, YAML, Jinja, globs and regular expressions.
//!
//! This crate is a part of the `saltern` program, and promises nothing to any other.

pub mod address;
pub mod digest;
pub mod error;
pub mod jinja;
pub mod json;
pub mod meter;
pub mod names;
pub mod path;
pub mod pattern;
pub mod random;
pub mod suggest;
pub mod text;
pub mod value;
pub mod wrap;
pub mod yaml;
