//! What every execution function, state and runner is written against. Knows no module and no loader.

mod arguments;
mod checks;
mod context;
mod facts;
mod global;
mod notebook;
mod parameters;
mod pillar;
mod registry;
pub mod review;
mod secret;

pub use arguments::{Arguments, Binder, Given, Keywords, NoArgs, Parameter, Rest};
pub use context::{Cx, Frame, Lock, Locks, Runtime};
pub use facts::{Resource, StateFacts};
pub use global::{holds_slot, is_global, is_slot, own_arguments};
pub use lang::value::FromValue;
pub use notebook::Notebook;
pub use parameters::{ParameterInfo, Parameters, Span};
pub use registry::{Function, Module, Secrecy, Systems, Undo, bind_keywords};
pub use review::Review;

pub use crate::job::{Args, Call, Effect, Environment, Kind, Returned, StateResult, StateRun};
pub use crate::os::stamp::Aspect;

/// The names that nearly every module needs.
pub mod prelude {
    pub use lang::error::{Context, Error, Result};
    pub use lang::value::{Map, Value};
    pub use lang::{bail, map};

    pub use super::{
        Args, Aspect, Cx, FromValue, Keywords, Kind, Module, NoArgs, Resource, Rest, StateFacts, StateResult,
        Systems, Undo,
    };
    pub use crate::{args, arguments};
}
