//! The course that the `postgres_*` states share: look, and then change or predict.

use lang::error::ErrorKind;

use super::server::LOCK;
use super::sql;
use crate::function::prelude::*;

/// They need the packages and the running server, which other files may provide without a requisite.
pub const FACTS: StateFacts = StateFacts::BARRIER;

arguments! {
    pub struct Name {
        name: String,
    }
}

pub fn validate_name(_: &Cx, Name { name }: Name) -> Result<()> {
    sql::name(&name).map(drop)
}

/// Runs `act` on what `look` finds, with no other state between the two. A dry run that can't ask the server
/// predicts a change, since an earlier state may start it.
pub fn manage<T>(
    cx: &Cx,
    subject: &str,
    look: impl FnOnce() -> Result<T>,
    act: impl FnOnce(T) -> Result<StateResult>,
) -> Result<StateResult> {
    let _turn = cx.lock(LOCK)?;
    match look() {
        Err(error) if cx.test() && error.kind == ErrorKind::Failed => {
            Ok(StateResult::pending(format!("{subject} may change, but can't be looked up yet: {error}")))
        }
        found => act(found?),
    }
}

/// An object that only exists or does not.
pub struct Object<'a> {
    /// Such as "Schema".
    pub kind: &'a str,
    pub name: &'a str,
}

impl Object<'_> {
    pub fn present(
        &self,
        cx: &Cx,
        exists: impl FnOnce() -> Result<Value>,
        create: impl FnOnce() -> Result<()>,
    ) -> Result<StateResult> {
        manage(cx, &self.to_string(), exists, |exists| match exists.is_truthy() {
            true => Ok(self.unchanged()),
            false => self.create(cx, create),
        })
    }

    pub fn absent(
        &self,
        cx: &Cx,
        exists: impl FnOnce() -> Result<Value>,
        remove: impl FnOnce() -> Result<()>,
    ) -> Result<StateResult> {
        manage(cx, &self.to_string(), exists, |exists| match exists.is_truthy() {
            true => self.change(cx, "removed", "Absent", remove),
            false => Ok(StateResult::ok(format!("{self} is not present"))),
        })
    }

    pub fn unchanged(&self) -> StateResult {
        StateResult::ok(format!("{self} is already present"))
    }

    pub fn create(&self, cx: &Cx, create: impl FnOnce() -> Result<()>) -> Result<StateResult> {
        self.change(cx, "created", "Present", create)
    }

    /// Makes a change and reports `outcome` under the object's name, or in a dry run only says that it would.
    pub fn change(
        &self,
        cx: &Cx,
        participle: &str,
        outcome: impl Into<Value>,
        make: impl FnOnce() -> Result<()>,
    ) -> Result<StateResult> {
        if cx.test() {
            return Ok(StateResult::pending(format!("{self} is set to be {participle}")));
        }
        make().with_context(|| format!("{self} could not be {participle}"))?;
        Ok(StateResult::ok(format!("{self} has been {participle}"))
            .with_changes(map! { self.name => outcome.into() }))
    }
}

impl std::fmt::Display for Object<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.kind, self.name)
    }
}
