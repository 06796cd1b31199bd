//! Where sources come from: the file roots behind `salt://`, local paths and the web.

mod cache;
mod checksum;
mod location;
mod roots;

pub use cache::{Fetch, cache_path};
pub use checksum::Checksum;
pub use location::{Location, choose};
pub use roots::{Roots, environments};
