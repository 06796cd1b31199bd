//! Where sources come from: the file roots and git remotes behind `salt://`, local paths and the web.

pub mod ahead;
mod cache;
mod checksum;
mod gitfs;
mod layer;
mod location;
pub mod mirror;
mod roots;
mod trust;

pub use cache::{Fetch, cache_path, lock_download};
pub use checksum::Checksum;
pub use layer::{Layer, file_environments, uses_git};
pub use location::{Location, choose, choose_verifying};
pub use roots::{Roots, environments};
pub use trust::Trust;
pub(crate) use trust::trust_of;
