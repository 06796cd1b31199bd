//! Salt's configuration: the `minion` and `master` files, and the flags that override them.

mod opts;

pub use opts::Opts;
