//! The plain data that crosses a process boundary or is stored.

mod call;
pub mod confinement;
mod effect;
pub mod event;
pub mod journal;
pub mod needs;
pub mod notes;
mod packed;
pub mod pillar;
pub mod plan;
pub mod protocol;
pub mod remote;
pub mod secret;
mod shared_lists;
mod state_result;
mod state_run;
pub mod undo;
pub mod versioned;

pub use call::{Args, Call, Environment, Kind, Returned};
pub use effect::Effect;
pub use packed::{Opaque, Packed};
pub use shared_lists::SharedLists;
pub use state_result::StateResult;
pub use state_run::StateRun;
