//! The progress of a fleet job on a terminal: how many hosts stand where, and what each busy one is doing.

use std::collections::{BTreeMap, BTreeSet};

use crate::job::event::Event;
use crate::job::journal::says_failed;

pub struct Board {
    total: usize,
    busy: BTreeMap<String, Host>,
    done: usize,
    failed: usize,
}

#[derive(Default)]
struct Host {
    has_answered: bool,
    /// The ids of its states, and how many of those are sure to run.
    plan: Option<(Vec<String>, usize)>,
    running: BTreeSet<usize>,
    finished: usize,
}

impl Board {
    pub fn new(total: usize) -> Self {
        Self { total, busy: BTreeMap::new(), done: 0, failed: 0 }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Sent { host, .. } => _ = self.busy.insert(host.clone(), Host::default()),
            Event::Unheard { host, .. } => self.end(host, true),
            Event::Heard { host, data } => match &**data {
                Event::End(end) => self.end(host, end.retcode != 0 || says_failed(&end.value.0)),
                other => self.busy.get_mut(host).into_iter().for_each(|host| host.note(other)),
            },
            _ => {}
        }
    }

    fn end(&mut self, host: &str, has_failed: bool) {
        if self.busy.remove(host).is_some() {
            *if has_failed { &mut self.failed } else { &mut self.done } += 1;
        }
    }

    /// The counts, and a line for at most `room` hosts.
    pub fn lines(&self, room: usize) -> Vec<String> {
        let running = self.busy.values().filter(|host| host.has_answered).count();
        let waiting = self.total.saturating_sub(self.busy.len() + self.done + self.failed);
        let counts = [
            (waiting, "waiting"),
            (self.busy.len() - running, "connecting"),
            (running, "running"),
            (self.done, "done"),
            (self.failed, "failed"),
        ];
        let counts: Vec<_> =
            counts.iter().filter(|it| it.0 > 0).map(|(count, word)| format!("{count} {word}")).collect();
        let width = self.busy.keys().take(room).map(|id| id.chars().count()).max().unwrap_or_default();
        let mut lines = vec![format!("hosts: {}", counts.join(", "))];
        lines.extend(
            self.busy.iter().take(room).map(|(id, host)| format!("  {id:<width$}  {}", host.doing())),
        );
        lines.extend((self.busy.len() > room).then(|| format!("  and {} more", self.busy.len() - room)));
        lines
    }
}

impl Host {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Job(_) => *self = Self { has_answered: true, ..Self::default() },
            Event::Plan { states, .. } => {
                let sure = states.iter().filter(|state| !state.optional).count();
                self.plan = Some((states.iter().map(|state| state.id.clone()).collect(), sure));
            }
            Event::Start { state, .. } => _ = self.running.insert(*state),
            Event::Result(finished) => {
                self.running.remove(&finished.state);
                self.finished += 1;
            }
            _ => {}
        }
    }

    fn doing(&self) -> String {
        let Some((ids, sure)) = &self.plan else {
            return if self.has_answered { "running" } else { "connecting" }.into();
        };
        let current = self.running.last().and_then(|&state| ids.get(state)).map_or("", String::as_str);
        format!("{}/{}  {current}", self.finished, self.finished.max(*sure))
    }
}
