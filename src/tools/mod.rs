//! What modules are built from.

pub mod command;
pub mod download;
pub mod files;
pub mod python;
pub mod system;
