//! `daemon pause`. The file is all there is to it, so a pause holds whether or not a daemon was running.

use lang::error::Result;
use lang::map;
use lang::value::Map;
use serde::{Deserialize, Serialize};

use super::schedule::time_text;
use super::stored::StoredFile;
use crate::config::Opts;
use crate::job::event::now;

/// Part of the protocol, and a stored format. Times are seconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub reason: String,
    pub user: String,
    pub since: f64,
    pub until: Option<f64>,
}

impl Pause {
    pub fn describe(&self) -> Map {
        map! { "reason" => &self.reason, "user" => &self.user, "since" => time_text(self.since), "until" => self.until.and_then(time_text) }
    }
}

pub struct PauseFile(StoredFile);

impl PauseFile {
    pub fn new(opts: &Opts) -> Self {
        Self(StoredFile::new(opts, "pause"))
    }

    /// Someone wanted a pause if the file is there, so one that can't be read holds too.
    pub fn current(&self) -> Option<Pause> {
        let unread = |error: lang::error::Error| {
            Some(Pause {
                reason: error.to_string(),
                user: "an unknown user".into(),
                since: now(),
                until: None,
            })
        };
        self.0.read().unwrap_or_else(unread).filter(|pause| pause.until.is_none_or(|until| now() < until))
    }

    pub fn set(&self, pause: Option<&Pause>) -> Result<()> {
        pause.map_or_else(|| self.0.remove(), |pause| self.0.write(pause))
    }
}
