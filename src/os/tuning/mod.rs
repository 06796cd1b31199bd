//! What makes starting and growing cheaper with the GNU C library. With any other, all is left as it is.

#[cfg_attr(all(target_os = "linux", target_env = "gnu"), path = "glibc.rs")]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), path = "other.rs")]
mod os;

pub use os::{expect_growth, give_back, share_one_heap};
