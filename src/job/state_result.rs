//! What a state reports.

use lang::map;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateResult {
    /// `None` in test mode, for a state that would change something.
    pub result: Option<bool>,
    pub changes: Map,
    pub comment: String,
    pub warnings: Vec<String>,
    /// Further keys of the report. A `name` here takes the place of the state's own.
    pub extra: Map,
}

impl StateResult {
    /// Marks a report of `mod_watch` until the run's reports are numbered.
    pub const WATCH_FIRED: &str = "__watch_fired__";

    pub fn new(result: Option<bool>, comment: impl Into<String>) -> Self {
        Self { result, comment: comment.into(), ..Self::default() }
    }

    pub fn ok(comment: impl Into<String>) -> Self {
        Self::new(Some(true), comment)
    }

    pub fn failed(comment: impl Into<String>) -> Self {
        Self::new(Some(false), comment)
    }

    /// Test mode's "would change".
    pub fn pending(comment: impl Into<String>) -> Self {
        Self::new(None, comment)
    }

    pub fn with_changes(self, changes: Map) -> Self {
        Self { changes, ..self }
    }

    pub fn has_failed(&self) -> bool {
        self.result == Some(false)
    }

    /// Adds a line to the comment.
    pub fn note(&mut self, line: &str) {
        if !self.comment.is_empty() {
            self.comment.push('\n');
        }
        self.comment.push_str(line);
    }

    pub fn into_map(self) -> Map {
        let mut map = map! { "changes" => self.changes, "result" => self.result, "comment" => self.comment };
        if !self.warnings.is_empty() {
            map.insert("warnings", self.warnings);
        }
        map.extend(self.extra);
        map
    }

    /// Reads a report in Salt's form. Whatever is missing counts as empty, and a missing result as failure.
    pub fn from_map(mut map: Map) -> Self {
        let lines = |value: Option<Value>| -> Vec<String> {
            value.unwrap_or_default().as_items().iter().map(Value::to_string).collect()
        };
        Self {
            result: map.remove("result").map_or(Some(false), |it| (!it.is_null()).then(|| it.is_truthy())),
            changes: map.remove("changes").and_then(|changes| changes.as_map().cloned()).unwrap_or_default(),
            comment: lines(map.remove("comment")).join("\n"),
            warnings: lines(map.remove("warnings")),
            extra: map,
        }
    }
}
