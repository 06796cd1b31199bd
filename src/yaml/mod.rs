//! YAML 1.1 with Salt's typing, on a port of libyaml.

mod argument;
mod dump;
mod load;
mod quick;
mod typing;

pub use argument::split_arguments;
pub use dump::{Flow, Style, dump};
pub use load::load;
pub use typing::scalar;
