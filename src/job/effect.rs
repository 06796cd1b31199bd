//! What one state changes for the states after it.

use lang::value::Value;
use serde::{Deserialize, Serialize};

use crate::job::PackedMap;

/// A change to a run's context. It returns to the supervisor with the state's result and is replayed in
/// every other worker, so applying one twice must do no harm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Effect {
    /// Sets or unsets a variable in the environment of commands.
    Variable { name: String, value: Option<String> },
    /// Sets or deletes a top-level grain.
    Grain { key: String, value: Option<Value> },
    /// Grains are to be worked out again.
    ReloadGrains,
    /// Replaces the pillar.
    Pillar(PackedMap),
    /// Custom modules are to be found and imported again.
    ReloadModules,
    /// Adds text to the accumulator `name` of the managed file `path`, unless it is there already.
    Accumulate { path: String, name: String, text: Vec<Value> },
}
