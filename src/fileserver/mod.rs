//! Where sources come from: the file roots behind `salt://`, local paths and the web.

mod roots;

pub use roots::{Roots, environments};
