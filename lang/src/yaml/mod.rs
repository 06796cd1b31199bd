//! YAML 1.1 with Salt's typing: a port of libyaml, behind a quick reader of plain documents.

mod argument;
mod dump;
mod invisible;
mod load;
mod quick;
mod typing;

pub use argument::split_arguments;
pub use dump::{Flow, Style, dump};
pub use load::load;
pub use typing::scalar;
