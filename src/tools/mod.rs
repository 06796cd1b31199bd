//! What modules are built from.

pub mod command;
pub mod download;
pub mod files;
pub mod patience;
pub mod plist;
pub mod proc;
pub mod python;
pub mod schedule;
pub mod serializers;
pub mod signature;
pub mod store;
pub mod system;
pub mod undo;
