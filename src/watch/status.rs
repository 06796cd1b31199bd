//! What a watch says of itself, to the log and to whoever runs it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use lang::map;
use lang::value::{Map, Value};

use super::agenda::FIGHT;
use super::{Host, Watch};
use crate::job::event;
use crate::os::lock;

/// A line of the log names no more states than this.
const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct Status {
    counters: Counters,
    /// What is watched, as of the last plan.
    extent: Map,
    unwatched_folders: usize,
    /// Why the tree does not compile.
    error: Option<String>,
    /// By the id of a state, until when it is held.
    holds: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    compiles: u64,
    compile_failures: u64,
    /// Of states, where `repairs` counts jobs.
    drifts: u64,
    repairs: u64,
    repair_failures: u64,
    backoffs: u64,
    overflows: u64,
}

impl Status {
    /// For a watch that goes on counting where another has ended.
    pub fn after(earlier: &Self) -> Self {
        Self { counters: earlier.counters, ..Self::default() }
    }

    pub fn describe(&self) -> Map {
        let held = self.holds.iter().filter(|(_, until)| **until > event::now()).map(|(id, _)| id);
        let mut status = map! { "states" => 0, "paths" => 0, "polled" => 0 };
        status.extend(&self.extent);
        status.extend(map! {
            "unwatched_folders" => self.unwatched_folders,
            "backing_off" => held.collect::<Value>(),
            "error" => self.error.clone(),
        });
        status
    }

    pub fn describe_counters(&self) -> Map {
        let Counters { compiles, compile_failures, drifts, repairs, repair_failures, backoffs, overflows } =
            self.counters;
        map! {
            "watch_compiles" => compiles, "watch_compile_failures" => compile_failures, "watch_drifts" => drifts,
            "watch_repairs" => repairs, "watch_repair_failures" => repair_failures, "watch_backoffs" => backoffs,
            "watch_overflows" => overflows,
        }
    }
}

impl<H: Host> Watch<H> {
    /// There is no job id if no state differed.
    pub(super) fn tell_plan(&self, jid: Option<String>) {
        let extent = self.with_standing(|standing| {
            let (mut paths, (states, polled)) =
                (Vec::from_iter(standing.keepers().keys().map(|it| &it.path)), standing.count());
            paths.dedup();
            map! { "states" => states, "paths" => paths.len(), "polled" => polled, "test" => standing.is_dry() }
        });
        let (mut extent, mut status) = (extent.unwrap_or_default(), lock(&self.status));
        status.counters.compiles += 1;
        status.extent = extent.clone();
        if status.error.take().is_some() {
            tracing::warn!("the tree compiles again");
        }
        drop(status);
        extent.insert("jid", jid);
        self.host.tell("compiled", extent);
    }

    /// Returns whether the error is a new one.
    pub(super) fn tell_broken(&self, error: String) -> bool {
        let mut status = lock(&self.status);
        status.counters.compile_failures += 1;
        if status.error.replace(error.clone()).as_ref() == Some(&error) {
            return false;
        }
        drop(status);
        let plan = if self.upkeep.standing().is_some() {
            "the old plan stays in force"
        } else {
            "nothing is watched"
        };
        tracing::error!("the tree does not compile, so {plan}: {error}");
        self.host.tell("broken", map! { "error" => error });
        true
    }

    pub(super) fn tell_drift(&mut self, states: &[usize]) {
        let causes = Vec::from_iter(states.iter().map(|state| self.causes.remove(state)));
        let named =
            Vec::from_iter(states.iter().zip(&causes).map(|(&state, it)| self.name(state, it.as_deref())));
        let shown = named.iter().take(MOST_NAMED).map(|(id, path)| match path {
            Some(path) if path != id => format!("'{id}' ({path})"),
            _ => format!("'{id}'"),
        });
        let more = (named.len() > MOST_NAMED).then(|| format!("and {} more", named.len() - MOST_NAMED));
        tracing::warn!("drift in {}", Vec::from_iter(shown.chain(more)).join(", "));
        lock(&self.status).counters.drifts += states.len() as u64;
        let states: Value = named.into_iter().map(|(id, path)| map! { "id" => id, "path" => path }).collect();
        self.host.tell("drift", map! { "states" => states });
    }

    pub(super) fn tell_repaired(&self, jid: &str, changed: usize, has_failed: bool) {
        let mut status = lock(&self.status);
        status.counters.repairs += 1;
        status.counters.repair_failures += u64::from(has_failed);
        drop(status);
        if has_failed {
            tracing::warn!("the repair failed; 'saltern jobs show {jid}' says how");
        }
        let data =
            map! { "jid" => jid, "changed" => changed, "success" => !has_failed, "test" => self.is_dry() };
        self.host.tell("repair", data);
    }

    /// Without a state, it is the tree that is held.
    pub(super) fn tell_hold(&self, state: Option<usize>, hold: Duration) {
        let (id, seconds) = (state.map(|state| self.name(state, None).0), hold.as_secs());
        match &id {
            Some(id) => tracing::warn!(
                "backing off from '{id}' for {seconds} s: it has been wrong {FIGHT} times or more in a row, so \
                 another program keeps fighting it, or the state cannot succeed"
            ),
            None => tracing::warn!(
                "backing off from the tree for {seconds} s: it keeps changing while its states run"
            ),
        }
        let (mut status, now) = (lock(&self.status), event::now());
        status.counters.backoffs += 1;
        status.holds.extend(id.clone().map(|id| (id, now + hold.as_secs_f64())));
        if status.holds.len().is_power_of_two() {
            status.holds.retain(|_, until| *until > now);
        }
        drop(status);
        self.host.tell("backoff", map! { "id" => id, "seconds" => seconds });
    }

    pub(super) fn tell_overflow(&self) {
        tracing::warn!("the queue of notifications overflowed, so all managed paths are looked at");
        lock(&self.status).counters.overflows += 1;
        self.host.tell("overflow", Map::new());
    }

    /// Returns how many folders can't be watched.
    pub(super) fn tell_blindness(&self) -> usize {
        let sensors = || self.tree.iter().map(|tree| &tree.sensor).chain([&self.sensor]);
        let count = sensors().map(|sensor| sensor.blind().len()).sum();
        let before = std::mem::replace(&mut lock(&self.status).unwatched_folders, count);
        let Some(reason) = sensors().find_map(|it| it.blind().values().next()).filter(|_| before == 0) else {
            return count;
        };
        let instead = match self.opts.watch_poll_interval {
            Some(span) => format!("are polled every {} s", span.as_secs_f64()),
            None => "changes there go unseen".into(),
        };
        tracing::warn!("{count} folders cannot be watched, and {instead}: {reason}");
        self.host.tell("unwatched", map! { "folders" => count, "reason" => reason });
        count
    }

    /// A state's id and a path of its, as anyone may see them.
    fn name(&self, state: usize, path: Option<&Path>) -> (String, Option<String>) {
        let named = self.with_standing(|standing| {
            let (id, path) = standing.describe(state, path);
            (id.to_owned(), path.map(|path| path.display().to_string()))
        });
        let (mut id, mut path) = named.unwrap_or_default();
        path.iter_mut().chain([&mut id]).for_each(|text| _ = self.upkeep.secrets.mask_text(text));
        (id, path)
    }
}
