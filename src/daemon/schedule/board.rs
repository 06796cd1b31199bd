//! The timetable as all threads share it, and its file.

use std::sync::{Mutex, MutexGuard};

use lang::map;
use lang::value::{Map, Value};

use super::record::{self, Record, Records, time_text};
use super::timetable::{Now, Slot, Timetable};
use crate::config::Opts;
use crate::daemon::pause::PauseFile;
use crate::daemon::stored::StoredFile;
use crate::job::event::now;
use crate::os::lock;

pub struct Board {
    pub pause: PauseFile,
    /// Why the pillar's entries are those of an earlier render, or missing.
    pub(super) pillar_error: Mutex<Option<String>>,
    timetable: Mutex<Timetable>,
    /// With what it holds. The lock is its own, so that no status waits for the disk.
    file: Mutex<(StoredFile, Records)>,
}

impl Board {
    pub fn open(opts: &Opts) -> Self {
        let file = StoredFile::new(opts, "schedule");
        let records: Records = file
            .read()
            .inspect_err(|error| tracing::warn!("the schedule's past runs are forgotten: {error}"))
            .unwrap_or_default()
            .unwrap_or_default();
        let timetable = Timetable::new(records.clone()).into();
        Self {
            pause: PauseFile::new(opts),
            pillar_error: None.into(),
            timetable,
            file: (file, records).into(),
        }
    }

    pub(super) fn timetable(&self) -> MutexGuard<'_, Timetable> {
        lock(&self.timetable)
    }

    pub(super) fn save(&self) {
        let (file, saved) = &mut *lock(&self.file);
        let records = Some(&self.timetable().records).filter(|records| *records != saved).cloned();
        if let Some(records) = records {
            if let Err(error) = file.write(&records) {
                tracing::warn!("{error}");
            }
            *saved = records;
        }
    }

    pub(super) fn note_start(&self, name: &str) {
        self.note(name, |record| (record.last_run, record.unfinished) = (Some(now()), record.unfinished + 1));
    }

    /// A job that was refused has no id.
    pub fn note_end(&self, name: &str, jid: Option<&str>, has_succeeded: bool) {
        self.note(name, |record| {
            record.unfinished = record.unfinished.saturating_sub(1);
            record.last_jid = jid.map(str::to_owned);
            record.last_result = Some(if has_succeeded { "succeeded" } else { "failed" }.into());
            record.last_success = has_succeeded.then(now).or(record.last_success);
        });
        self.save();
    }

    fn note(&self, name: &str, change: impl FnOnce(&mut Record)) {
        if let Some(record) = self.timetable().records.entries.get_mut(name) {
            change(record);
        }
    }

    /// It has no arguments, which may be secrets.
    pub fn status(&self) -> Map {
        let paused = self.pause.current().map(|pause| pause.describe());
        let (timetable, now, blank) = (self.timetable(), Now::read(), Record::default());
        let describe = |slot: &Slot| {
            let (item, entry) = (&slot.item, slot.item.entry.as_ref());
            let record = timetable.records.entries.get(&item.name).unwrap_or(&blank);
            map! {
                "name" => &item.name,
                "source" => item.source.name(),
                "function" => entry.ok().map(|entry| &entry.call.function),
                "enabled" => entry.is_ok_and(|entry| entry.is_enabled),
                "error" => entry.err().map(ToString::to_string),
                "next_run" => slot.next_run(now).map(record::seconds).and_then(time_text),
                "last_run" => record.last_run.and_then(time_text),
                "last_result" => record.last_result.clone(),
                "last_jid" => record.last_jid.clone(),
                "last_success" => record.last_success.and_then(time_text),
            }
        };
        let entries: Value = timetable.slots.iter().map(describe).collect();
        map! { "paused" => paused, "schedule" => entries, "pillar_error" => lock(&self.pillar_error).clone() }
    }
}
