//! A call of a function, and what came of it.

use std::collections::BTreeMap;
use std::ffi::OsString;

use lang::error::Result;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

/// The three namespaces of functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Execution,
    State,
    Runner,
}

/// The arguments of one call, before binding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Args {
    pub positional: Vec<Value>,
    pub keywords: Map,
}

/// The variables that commands start with.
pub type Environment = BTreeMap<OsString, OsString>;

/// A function to run as a job of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub kind: Kind,
    pub function: String,
    pub args: Args,
}

/// How a job ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Returned {
    pub jid: String,
    /// An error if the function raised one, or if its worker crashed or was stopped.
    pub value: Result<Value>,
    /// Salt's `retcode`: 1 for a tree that does not compile, 2 for a failed state, 5 for a bad pillar.
    pub retcode: i32,
}
