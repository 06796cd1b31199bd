//! Applies a tree, and keeps it applied: runs states again when what they manage changes, or the tree does.
//!
//! `agenda` and `ledger` decide, and have no I/O. This file turns notifications and jobs into their inputs. It runs
//! no job itself: the command line and the daemon each do that their own way, as a [`Host`].

mod agenda;
mod control;
mod ledger;
mod precedence;
mod sensor;
mod status;
mod tree;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agenda::{Agenda, Finding, LULL, Step, Time};
pub use control::{Control, Message};
use lang::error::Result;
use lang::value::{Map, Value};
use ledger::{Ledger, Sign};
use sensor::{Alarm, Sensor};
pub use status::Status;
use tree::TreeSensor;

use crate::config::Opts;
use crate::job::event::{Event, Observer};
use crate::job::notes::Subject;
use crate::job::{Returned, journal};
use crate::supervise::{Errand, Keepers, Round, Standing, Upkeep, Visit};

/// How often a pause is looked at again.
const PAUSE_TICK: Duration = Duration::from_secs(1);

/// How soon a tree that has never compiled is tried again, since the cause may lie outside it.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub trait Host {
    /// Runs the watched call as [`Upkeep::order`] has it.
    fn run(&self, upkeep: &Upkeep) -> Result<Returned>;
    /// Gets the result of each job that is worth showing.
    fn show(&self, returned: Returned);
    /// Gets each event of the watch, which is in the log already.
    fn tell(&self, event: &str, data: Map);
    fn is_paused(&self) -> bool;
}

/// For a trial, of which nobody is to hear.
pub struct Unobserved;

impl Observer for Unobserved {
    fn observe(&self, _: &str, _: &Event) {}
}

pub struct Watch<H> {
    pub host: H,
    opts: Opts,
    control: Control,
    status: Arc<Mutex<Status>>,
    began: Instant,
    upkeep: Upkeep,
    agenda: Agenda,
    ledger: Ledger,
    sensor: Sensor,
    tree: Option<TreeSensor>,
    /// For each state that is to be repaired or tried, a path that changed.
    causes: HashMap<usize, PathBuf>,
}

fn alarm(control: &Control) -> Alarm {
    let control = control.clone();
    Arc::new(move || control.send(Message::News))
}

fn below<'a>(keepers: &'a Keepers, top: &'a Path) -> impl Iterator<Item = &'a Subject> {
    let later = keepers.range(Subject::first_of(top)..).map(|(subject, _)| subject);
    later.take_while(move |subject| subject.path.starts_with(top))
}

/// A trial goes by the result alone, since some states report changes that are none.
fn finding(visit: &Visit, is_trial: bool) -> Finding {
    match visit.result {
        Some(false) => Finding::Failed,
        Some(true) if is_trial || !visit.has_changed => Finding::Right,
        _ => Finding::Wrong,
    }
}

impl<H: Host> Watch<H> {
    pub fn new(host: H, opts: Opts, control: Control, status: Arc<Mutex<Status>>) -> Self {
        let (upkeep, agenda, ledger, causes) = Default::default();
        let (began, sensor) = (Instant::now(), Sensor::new(alarm(&control)));
        Self { host, opts, control, status, began, upkeep, agenda, ledger, sensor, tree: None, causes }
    }

    /// Goes on until it is stopped, and begins with a run unless [`Self::compile`] has made one.
    pub fn attend(&mut self, messages: &Receiver<Message>) {
        if self.tree.is_none() {
            self.agenda.compile_by(Time::ZERO);
        }
        while !self.control.is_stopped() {
            let step = if self.host.is_paused() {
                Step::Wait(Some(PAUSE_TICK))
            } else {
                self.agenda.next(self.now())
            };
            let patience = self.take(step);
            for message in messages.recv_timeout(patience).into_iter().chain(messages.try_iter()) {
                match message {
                    Message::News => self.agenda.on_news(self.now()),
                    Message::Reload(opts) => {
                        self.opts = opts;
                        self.agenda.compile_by(Time::ZERO);
                    }
                    Message::Stop => {}
                }
            }
        }
    }

    /// Returns how long to wait for a message.
    fn take(&mut self, step: Step) -> Duration {
        match step {
            Step::Wait(span) => return span.unwrap_or(Duration::MAX),
            Step::Look => {
                if self.tree.as_mut().is_some_and(TreeSensor::has_changed) {
                    self.agenda.on_tree_change(self.now());
                }
                if !self.agenda.waits_out_burst(self.sensor.backlog(), self.now()) {
                    self.look();
                }
            }
            Step::Sweep => {
                if self.tree.as_ref().is_some_and(|tree| !tree.sensor.blind().is_empty()) {
                    self.agenda.on_tree_change(self.now());
                }
                self.sensor.suspect_blind();
                self.look();
            }
            Step::Compile => self.recompile(),
            Step::Repair(states) => self.repair(states),
            Step::Try(states) => self.try_out(states),
        }
        self.mind_blindness();
        Duration::ZERO
    }

    fn look(&mut self) {
        let (news, now) = (self.sensor.take_news(), self.now());
        if news.has_overflowed {
            self.tell_overflow();
        }
        let kept = self.upkeep.standing();
        let Some(keepers) = kept.as_ref().map(Standing::keepers) else { return };
        let mut subjects: HashSet<&Subject> = HashSet::new();
        subjects.extend(keepers.keys().take_while(|_| news.has_overflowed));
        for (path, &is_of_name) in &news.paths {
            subjects.extend(below(keepers, path).take_while(|it| is_of_name || it.path == *path));
            let folder = path.parent().unwrap_or(path);
            let of_folder = below(keepers, folder).take_while(|it| it.path == folder);
            subjects.extend(of_folder.filter(|it| it.aspect.looks_inside()));
        }
        for subject in subjects {
            let Some(sign) = self.ledger.judge(subject, subject.stamp()) else { continue };
            for &state in &keepers[subject] {
                self.causes.insert(state, subject.path.clone());
                match sign {
                    Sign::Drift => self.agenda.on_drift(state, now),
                    Sign::Doubt => self.agenda.doubt(state, now),
                    Sign::Activity => self.agenda.doubt(state, now + LULL),
                }
            }
        }
    }

    fn recompile(&mut self) {
        let (jid, error) = match self.compile() {
            Ok(None) => return,
            _ if self.control.is_stopped() => return,
            // A pause cancels the jobs that have not begun.
            _ if self.host.is_paused() => return self.agenda.compile_by(Time::ZERO),
            Ok(Some(Returned { jid, value: Ok(value), .. })) => (Some(jid), reasons(&value)),
            Ok(Some(Returned { jid, value: Err(error), .. })) => (Some(jid), error.to_string()),
            Err(error) => (None, error.to_string()),
        };
        if !self.tell_broken(error) {
            jid.iter().for_each(|jid| self.discard_journal(jid));
        }
        if self.upkeep.standing().is_none() {
            self.agenda.compile_by(self.now() + RETRY_AFTER);
        }
    }

    /// Compiles the tree and applies what differs. If there is no new plan, returns the result and tells nobody.
    pub fn compile(&mut self) -> Result<Option<Returned>> {
        // Before the tree is read, so that no edit falls between the two. The old one's watches are freed first.
        self.tree = None;
        self.tree = Some(TreeSensor::new(&self.opts, alarm(&self.control)));
        let is_first = self.upkeep.standing().is_none();
        let (returned, mut round) = self.run(Errand::Compile);
        let has_unseen_parts =
            crate::tree::fileserver::uses_git(&self.opts) || !self.opts.ext_pillar.is_empty();
        if let Some(span) = self.opts.watch_refresh_interval.filter(|_| has_unseen_parts) {
            self.agenda.compile_by(self.now().saturating_add(span));
        }
        let Some(places) = round.places.take() else { return returned.map(Some) };
        self.agenda.set_terms(self.opts.watch_poll_interval, self.is_dry());
        self.agenda.renumber(&places);
        self.causes =
            self.causes.drain().filter_map(|(state, it)| Some(((*places.get(state)?)?, it))).collect();
        if let Some(standing) = &*self.upkeep.standing() {
            round.released.extend(self.ledger.strays(standing.keepers()));
        }
        self.absorb(&round, false);
        let has_changed = !self.is_dry() && round.visits.iter().any(|visit| visit.has_changed);
        if has_changed
            && self.tree.as_mut().is_some_and(TreeSensor::has_changed)
            && let Some(hold) = self.agenda.on_tree_change_in_run(self.now())
        {
            self.tell_hold(None, hold);
        }
        let returned = returned?;
        let jid = (is_first || !round.visits.is_empty()).then(|| returned.jid.clone());
        match jid {
            Some(_) => self.host.show(returned),
            None => self.discard_journal(&returned.jid),
        }
        self.mind_blindness();
        self.tell_plan(jid);
        Ok(None)
    }

    fn repair(&mut self, states: Vec<usize>) {
        self.tell_drift(&states);
        let (returned, round) = self.run(Errand::Repair(states.clone()));
        if round.visits.is_empty() && self.host.is_paused() {
            return states.into_iter().for_each(|state| self.agenda.on_drift(state, Time::ZERO));
        }
        self.absorb(&round, false);
        let found: HashMap<_, _> =
            round.visits.iter().map(|visit| (visit.state, finding(visit, false))).collect();
        for state in states {
            let finding = found.get(&state).copied().unwrap_or(Finding::Failed);
            if let Some(hold) = self.agenda.on_repaired(state, finding, self.now()) {
                self.tell_hold(Some(state), hold);
            }
        }
        match returned {
            Ok(returned) => {
                let changed = found.values().filter(|it| **it == Finding::Wrong).count();
                self.tell_repaired(&returned.jid, changed, returned.retcode != 0);
                self.host.show(returned);
            }
            Err(error) => tracing::warn!("the repair could not begin: {error}"),
        }
    }

    fn try_out(&mut self, states: Vec<usize>) {
        let (_, round) = self.run(Errand::Trial(states.clone()));
        self.absorb(&round, true);
        let (mut missed, now) = (BTreeSet::from_iter(states), self.now());
        for visit in &round.visits {
            missed.remove(&visit.state);
            self.agenda.on_tried(visit.state, finding(visit, true), now);
            if visit.result == Some(true) {
                self.causes.remove(&visit.state);
            }
        }
        missed.into_iter().for_each(|state| self.agenda.doubt_at_next_poll(state, now));
    }

    fn run(&mut self, errand: Errand) -> (Result<Returned>, Round) {
        self.upkeep.errand = errand;
        (self.host.run(&self.upkeep), self.upkeep.take_round())
    }

    /// Watches what the states of a job manage, and only then looks at it, so that no change falls between the two.
    fn absorb(&mut self, Round { visits, released, .. }: &Round, is_trial: bool) {
        let (kept, now) = (self.upkeep.standing(), self.now());
        let Some(standing) = &*kept else { return };
        let keepers = standing.keepers();
        for subject in released.iter().filter(|subject| !keepers.contains_key(subject)) {
            self.ledger.forget(subject);
            self.sensor.release(&subject.path, |folder| below(keepers, folder).next().is_some());
        }
        let is_dry = is_trial || standing.is_dry();
        let mut doubted = self.ledger.absorb(visits, is_dry, keepers);
        if !is_dry {
            doubted.extend(precedence::settle(&mut self.ledger, visits, keepers));
        }
        let mut reviewed = HashSet::new();
        for visit in visits {
            if !is_trial {
                self.agenda.on_ran(visit.state, finding(visit, false));
            }
            if visit.is_polled {
                self.agenda.doubt_at_next_poll(visit.state, now);
            }
            for subject in visit.claims.iter().map(|claim| &claim.subject).filter(|it| reviewed.insert(*it)) {
                let Subject { path, aspect } = subject;
                self.sensor.cover(path.parent().filter(|_| !aspect.looks_inside()).unwrap_or(path));
                if self.ledger.review(subject, subject.stamp()) {
                    doubted.extend(keepers.get(subject).into_iter().flatten());
                }
            }
        }
        // What changes during every trial must not keep them going without a break.
        let time = if is_trial { now + LULL } else { now };
        doubted.into_iter().for_each(|state| self.agenda.doubt(state, time));
    }

    fn mind_blindness(&mut self) {
        if self.tell_blindness() > 0 {
            self.agenda.sweep_at_next_poll(self.now());
        }
    }

    /// An edit that changes no state is no part of the machine's history.
    fn discard_journal(&self, jid: &str) {
        let _ = std::fs::remove_file(journal::path(&self.opts, jid));
    }

    fn with_standing<T>(&self, read: impl FnOnce(&Standing) -> T) -> Option<T> {
        self.upkeep.standing().as_ref().map(read)
    }

    fn is_dry(&self) -> bool {
        self.with_standing(Standing::is_dry).unwrap_or_default()
    }

    fn now(&self) -> Time {
        self.began.elapsed()
    }
}

/// A run without a plan gives a list of errors, or one report.
fn reasons(value: &Value) -> String {
    let report = value.as_map().and_then(|all| all.values().find_map(|report| report.get("comment")));
    Vec::from_iter(report.unwrap_or(value).as_items().iter().map(Value::to_string)).join("\n")
}
