//! Runs the schedule: gathers its entries from the config and the pillar, and submits those that are due.

mod board;
mod pillar;
mod record;
mod timetable;

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

pub use board::Board;
use lang::bail;
use lang::error::{Context, Result};
use lang::value::Map;
use pillar::{Rendered, Renderer};
pub use record::time_text;
use timetable::Now;

use super::Order;
use super::jobs::{ActiveJobs, Origin};
use super::protocol::Submission;
use crate::config::{Config, Role};
use crate::job::protocol::Caller;
use crate::os::lock;
use crate::tools::schedule::{self, Item, Source};

/// How long a start or a reload waits for the pillar. One that takes longer joins in when it is there.
const WAIT_FOR_PILLAR: Duration = Duration::from_secs(2);

pub struct Scheduler {
    jobs: Arc<ActiveJobs>,
    /// What scheduled jobs inherit.
    caller: Caller,
    renderer: Renderer,
    from_config: Map,
    /// Missing until it has been rendered without an error.
    from_pillar: Option<Rendered>,
}

impl Scheduler {
    pub fn start(jobs: Arc<ActiveJobs>, caller: Caller, orders: Sender<Order>) -> Result<Self> {
        let renderer = Renderer::new(orders, caller.clone());
        let mut scheduler = Self { jobs, caller, renderer, from_config: Map::new(), from_pillar: None };
        scheduler.load(true).map(|()| scheduler)
    }

    /// Takes up the daemon's present config.
    pub fn load(&mut self, is_start: bool) -> Result<()> {
        self.stop();
        let generation = self.jobs.generation()?;
        self.from_config = generation.opts.schedule.clone();
        // A fleet's host asks for a refresh once a `serve` is there.
        if !(is_start && generation.minion.has_fleets_tree(&generation.opts)) {
            self.renderer.request();
        }
        // At a reload, it is not the pillar's first render that makes the config's new entries run at once.
        if !is_start && self.from_pillar.is_none() {
            self.gather(false)?;
        }
        let is_first_pillar = self.take_pillar(WAIT_FOR_PILLAR)?.unwrap_or(false);
        self.gather(is_start || is_first_pillar)
    }

    /// Reads the schedule again, and nothing else of the config. It does not wait for the pillar, as whoever asks
    /// may hold the last worker.
    pub fn refresh(&mut self) -> Result<()> {
        let opts = &self.jobs.generation()?.opts;
        self.from_config =
            Config::read(&opts.config_dir, Role::Minion)?.settle(&opts.flags)?.schedule.clone();
        self.renderer.request();
        self.gather(false)
    }

    pub fn stop(&mut self) {
        self.renderer.abandon();
    }

    /// Does what is due, and returns how long nothing else will be.
    pub fn attend(&mut self) -> Option<Duration> {
        if let Ok(Some(is_first)) = self.take_pillar(Duration::ZERO) {
            let _ = self.gather(is_first);
        }
        let board = &self.jobs.board;
        let due = board.timetable().take_due(Now::read());
        if let Some(pause) = due.first().and_then(|_| board.pause.current()) {
            due.iter().for_each(|name| {
                tracing::info!("the scheduled job '{name}' is skipped for a pause: {}", pause.reason)
            });
        } else {
            let skipped = due.iter().filter_map(|name| Some((name, self.run(name).err()?)));
            skipped
                .for_each(|(name, error)| tracing::info!("the scheduled job '{name}' is skipped: {error}"));
        }
        board.save();
        let patience = board.timetable().patience(Now::read());
        patience.into_iter().chain(self.renderer.patience()).min()
    }

    /// Submits an entry's job, whatever the time.
    pub fn run(&self, name: &str) -> Result<()> {
        let board = &self.jobs.board;
        let item =
            board.timetable().slots.iter().map(|slot| &slot.item).find(|item| item.name == name).cloned();
        let Item { entry, source, .. } =
            item.context("the daemon has no such entry; 'schedule.reload' has it read the schedule again")?;
        let rendered = self.from_pillar.as_ref().filter(|_| source == Source::Pillar);
        let pillar_secrets = rendered.map(|rendered| rendered.secrets.clone());
        let entry = entry?;
        let origin = Origin::Scheduled { entry: name.to_owned(), publicity: entry.publicity, pillar_secrets };
        if self.jobs.count_scheduled(name) >= entry.max_running {
            bail!("'maxrunning' of it have not ended");
        }
        board.note_start(name);
        // Before the job begins, so that no crash makes it due again.
        board.save();
        let job = Submission::new(&entry.call, Map::new(), &self.caller);
        self.jobs.submit(job, origin, |_, _| true).inspect_err(|error| {
            tracing::warn!("the scheduled job '{name}' is refused: {error}");
            board.note_end(name, None, false);
        })
    }

    /// If a pillar has come, returns whether it is the first.
    fn take_pillar(&mut self, patience: Duration) -> Result<Option<bool>> {
        let Some(outcome) = self.renderer.poll(&self.jobs.generation()?, patience) else { return Ok(None) };
        let error = outcome.as_ref().err().map(ToString::to_string);
        let before = std::mem::replace(&mut *lock(&self.jobs.board.pillar_error), error.clone());
        if let Some(error) = error.filter(|error| Some(error) != before.as_ref()) {
            tracing::error!("the pillar's schedule stays as it was: {error}");
        }
        Ok(outcome.ok().map(|pillar| self.from_pillar.replace(pillar).is_none()))
    }

    fn gather(&self, is_start: bool) -> Result<()> {
        let Rendered { pillar, secrets } = self.from_pillar.clone().unwrap_or_default();
        let mut items = schedule::read(&self.jobs.generation()?.opts, &self.from_config, &pillar);
        items.iter_mut().filter_map(|item| item.entry.as_mut().err()).for_each(|it| secrets.mask_error(it));
        let mut timetable = self.jobs.board.timetable();
        let fresh = timetable.replace(items, is_start, Now::read());
        let fresh: Vec<_> = fresh.into_iter().map(|place| timetable.slots[place].item.clone()).collect();
        if self.from_pillar.is_some() {
            timetable.forget_the_rest();
        }
        drop(timetable);
        for item in fresh {
            match &item.entry {
                Ok(entry) => {
                    entry.warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", item.title()))
                }
                Err(error) => tracing::error!("{} does not run: {error}", item.title()),
            }
        }
        Ok(())
    }
}
