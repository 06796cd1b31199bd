//! What every execution function, state and runner is written against. Knows no module and no loader.

mod arguments;
mod context;
mod convert;
mod effect;
mod global;
mod registry;
mod state_result;

pub use arguments::{Args, Arguments, Binder, Given, Keywords, NoArgs, Parameter, ParameterInfo, Rest};
pub use context::{Call, Cx, Environment, Frame, Lock, Returned, Runtime};
pub use convert::FromValue;
pub use effect::Effect;
pub use global::{is_global, own_arguments};
pub use registry::{Function, Kind, Module, bind_keywords};
pub use state_result::StateResult;

/// The names that nearly every module needs.
pub mod prelude {
    pub use super::{Args, Cx, FromValue, Keywords, Module, NoArgs, Rest, StateResult};
    pub use crate::error::{Context, Error, Result};
    pub use crate::value::{Map, Value};
    pub use crate::{args, arguments, bail, map};
}
