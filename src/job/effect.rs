//! What one state changes for the states after it.

use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::grains::{Grains, Probe};
use crate::job::notes::Notes;
use crate::job::{Opaque, Packed};

/// A change to a run's context. It returns to the supervisor with the state's result and is replayed in
/// every other worker, so applying one twice must do no harm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Effect {
    /// Sets or unsets a variable in the environment of commands.
    Variable { name: String, value: Option<String> },
    /// Sets or deletes a top-level grain.
    Grain { key: String, value: Option<Value> },
    /// Replaces the grains.
    Grains(Box<Grains>),
    /// Replaces the pillar.
    Pillar(Packed<Map>),
    /// What the supervisor passes on for [`Self::Pillar`], as it keeps the pillar itself.
    PillarEdition(usize),
    /// Custom modules are to be found and imported again.
    ReloadModules,
    /// Adds text to the accumulator `name` of the managed file `path`, unless it is there already.
    Accumulate { path: String, name: String, text: Vec<Value> },
    /// Core grains that a state was the first to read. They keep these values until grains are reloaded.
    GrainsDetected(Probe),
    /// What a state was the first to find out about custom modules. It holds until they are reloaded.
    ModulesExamined(Opaque),
    /// A file was written. The supervisor takes this out for the journal, and no worker hears of it.
    Wrote(String),
    /// The supervisor takes this out too, for the watch whose run it is.
    Noted(Box<Notes>),
}

impl Effect {
    /// False for what a state merely found out, and any later one could find out for itself.
    pub fn is_change(&self) -> bool {
        !matches!(self, Self::GrainsDetected(_) | Self::ModulesExamined(_) | Self::Wrote(_) | Self::Noted(_))
    }
}
