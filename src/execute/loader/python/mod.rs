//! The Python process that runs custom modules for one loader. Knows how to talk to it, not what is said.

mod host;
mod listen;
mod marshal;
mod start;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use host::Host;
use lang::error::{Error, ErrorKind, Location, Result};
use lang::map;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::function::Cx;
use crate::os::lock;

/// Answers a question that Python asks during a call. It may be called from several threads at once.
pub type Answer = Arc<dyn Fn(&Cx, &str, Map) -> Result<Value> + Send + Sync>;

/// Where a call's `print` goes.
#[derive(Clone, Copy)]
pub enum Screen {
    /// With the results: it is what the user asked for.
    Output,
    /// With the logs.
    Aside,
}

/// Starts a host when one is first needed, and again after one has died.
#[derive(Default)]
pub struct Python {
    host: Mutex<Option<Arc<Host>>>,
    has_stale_modules: AtomicBool,
}

impl Python {
    pub fn call(
        &self,
        cx: &Cx,
        answer: Answer,
        screen: Screen,
        operation: &str,
        details: Map,
    ) -> Result<Value> {
        let host = {
            let mut slot = lock(&self.host);
            match slot.as_ref().filter(|host| !host.has_ended()) {
                Some(host) => host.clone(),
                None => {
                    slot.take().inspect(|dead| dead.close());
                    slot.insert(start::host(cx)?).clone()
                }
            }
        };
        if self.has_stale_modules.swap(false, Ordering::Relaxed) {
            host.call(cx, answer.clone(), screen, "forget", Map::new())?;
        }
        host.call(cx, answer, screen, operation, details)
    }

    pub fn forget_modules(&self) {
        self.has_stale_modules.store(true, Ordering::Relaxed);
    }

    pub fn close(&self) {
        let host = lock(&self.host).take();
        host.inspect(|host| host.close());
    }
}

/// How much of the context is known. `__virtual__` may read it, so its verdict holds for one stage only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    MakingGrains,
    MakingPillar,
    Settled,
}

impl Stage {
    pub fn of(cx: &Cx) -> Self {
        match (&cx.frame.grains, &cx.frame.pillar) {
            (Some(_), _) => Self::MakingGrains,
            (None, Some(_)) => Self::MakingPillar,
            (None, None) => Self::Settled,
        }
    }
}

const KINDS: [(ErrorKind, &str); 3] =
    [(ErrorKind::Failed, "failed"), (ErrorKind::Usage, "usage"), (ErrorKind::Unavailable, "unavailable")];

pub fn error_from(described: &Map) -> Error {
    let kind = KINDS.iter().find(|(_, name)| described.get_str("kind") == Some(name));
    let location = described.get_str("file").map(|file| Location {
        file: file.into(),
        line: described.get("line").and_then(Value::as_i64).unwrap_or(1) as usize,
        text: described.get_str("text").filter(|it| !it.is_empty()).map(|it| it.chars().take(200).collect()),
    });
    Error {
        kind: kind.map_or(ErrorKind::Failed, |(kind, _)| *kind),
        message: described.get_str("message").unwrap_or_default().into(),
        location: location.map(Box::new),
    }
}

fn describe(error: &Error) -> Map {
    let kind = KINDS.iter().find(|(kind, _)| *kind == error.kind).map(|(_, name)| *name);
    let mut described = map! { "kind" => kind, "message" => &error.message, "shown" => error.to_string() };
    if let Some(Location { file, line, text }) = error.location.as_deref() {
        described.extend(map! { "file" => file, "line" => *line, "text" => text.as_ref() });
    }
    described
}
