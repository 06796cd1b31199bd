//! The user's tree: from its files to a pillar and a plan.

pub mod compile;
pub mod extensions;
pub mod fileserver;
pub mod git;
pub mod pillar;
pub mod render;
pub mod sdb;
pub mod target;
pub mod top;
