//! For a system on which a process can't put itself in a sandbox.

use std::path::Path;

use crate::walls::Walls;
use crate::{Means, Refusal, Term};

const REASON: &str = "only Linux and macOS have a sandbox";

pub fn means(_term: Term) -> Result<Means, String> {
    Err(REASON.into())
}

pub fn enter(_walls: &Walls, _pool: &Path, _variable: &str) -> Result<(), Refusal> {
    Ok(())
}

pub fn seal(walls: &Walls) -> Result<(), Refusal> {
    walls.first_term().map_or(Ok(()), |term| Err(term.refused(REASON)))
}
