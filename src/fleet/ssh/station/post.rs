//! What a station's jobs have to say and to ask, held for whichever login comes for it.
//!
//! Nothing here logs, since the log comes here.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lang::bail;
use lang::error::Result;

use super::line::{Frame, Line, frame};
use super::task::Keepsake;
use crate::fleet::ssh::talk::{FromHost, MOST_ASKED, Terms};
use crate::fleet::wire::{Answer, Question, Report};
use crate::job::event::Event;
use crate::os::lock;
use crate::supervise::Handle;
use crate::supervise::log::Entry;

/// How often a wait looks whether the controller has been away for too long.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Post {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Until they are settled.
    jobs: HashMap<String, Job>,
    /// Every id that was started or followed, with whether it is settled. None of them starts again.
    seen: HashMap<String, bool>,
    questions: BTreeMap<u64, Asked>,
    asked: u64,
    lines: usize,
    timeout: Duration,
    wipes: bool,
    /// A signal has told it to leave, without waiting for the controller.
    is_dismissed: bool,
    is_done: bool,
}

struct Job {
    line: Arc<Line>,
    lost: Option<Instant>,
    handle: Handle,
    /// Its lasting reports.
    told: Vec<Frame>,
    is_cancelled: bool,
    has_returned: bool,
    /// What to store if the controller does not get the result.
    keepsake: Option<Keepsake>,
    is_stored: bool,
}

struct Asked {
    jid: String,
    frame: Frame,
    answer: Option<Result<Answer>>,
}

impl Post {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.changed.notify_all();
        outcome
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.changed.wait_timeout(state, LOOK_AGAIN).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Counts a login, unless it has come too late.
    pub fn open_line(&self) -> bool {
        self.change(|state| {
            state.lines += 1;
            !state.is_done
        })
    }

    pub fn agree(&self, terms: &Terms) {
        self.change(|state| (state.timeout, state.wipes) = (terms.timeout, terms.wipes));
    }

    pub fn close_line(&self, line: &Arc<Line>) {
        self.change(|state| state.close_line(line));
    }

    /// Returns whether the job is new, and so may start.
    pub fn admit(&self, jid: &str, line: &Arc<Line>, handle: Handle) -> bool {
        let state = &mut *lock(&self.state);
        if state.seen.insert(jid.to_owned(), false).is_some() || state.is_dismissed || state.is_done {
            return false;
        }
        let job = Job {
            line: line.clone(),
            lost: line.is_closed().then(Instant::now),
            handle,
            told: Vec::new(),
            is_cancelled: false,
            has_returned: false,
            keepsake: None,
            is_stored: false,
        };
        state.jobs.insert(jid.to_owned(), job).is_none()
    }

    /// Moves a job to another line, and tells all again. Returns whether there is such a job.
    pub fn retell(&self, jid: &str, line: &Arc<Line>) -> bool {
        let State { jobs, seen, questions, .. } = &mut *lock(&self.state);
        seen.insert(jid.to_owned(), false);
        let Some(job) = jobs.get_mut(jid) else { return false };
        (job.line, job.lost) = (line.clone(), line.is_closed().then(Instant::now));
        let open = questions.values().filter(|asked| asked.jid == jid && asked.answer.is_none());
        let running = (!job.has_returned).then(|| frame(&FromHost::Running { jid: jid.to_owned() }));
        let all = job.told.iter().chain(open.map(|asked| &asked.frame)).chain(&running);
        all.for_each(|frame| line.send(frame.clone(), true));
        true
    }

    pub fn report(&self, jid: &str, report: Report) {
        let (is_lasting, is_last) = (report.is_lasting(), matches!(report, Report::Returned(_)));
        let frame = frame(&FromHost::Report { jid: jid.to_owned(), report });
        let mut state = lock(&self.state);
        let Some(job) = state.jobs.get_mut(jid) else { return };
        if job.lost.is_none() && (is_lasting || !job.line.is_behind()) {
            job.line.send(frame.clone(), is_last);
        }
        job.told.extend(is_lasting.then_some(frame));
        if is_last {
            job.has_returned = true;
            self.changed.notify_all();
        }
    }

    /// Says what to store of a job that is about to return, or that it has a journal already.
    pub fn leave(&self, jid: &str, keepsake: Option<Keepsake>, is_stored: bool) {
        if let Some(job) = lock(&self.state).jobs.get_mut(jid) {
            (job.keepsake, job.is_stored) = (keepsake, is_stored);
        }
    }

    /// What is not about one of the jobs goes with any.
    pub fn log(&self, entry: &Entry) {
        let state = lock(&self.state);
        let mut running = state.jobs.iter().filter(|(_, job)| !job.has_returned).map(|(jid, _)| &**jid);
        let jid = entry.jid().filter(|jid| state.jobs.contains_key(*jid)).or_else(|| running.next());
        let Some(jid) = jid.map(str::to_owned) else { return };
        drop(state);
        self.report(&jid, Event::Log { line: entry.line() }.into());
    }

    pub fn ask(&self, jid: &str, question: Question) -> Result<Answer> {
        // The controller can do without the grains, and the job is not to wait for their sake.
        let is_idle_talk = matches!(question, Question::Grains(_));
        let number = self.change(|state| {
            state.asked += 1;
            state.asked
        });
        let mut unsent = Some(frame(&FromHost::Question { jid: jid.to_owned(), number, question }));
        let mut state = lock(&self.state);
        let outcome = loop {
            if let Some(answer) = state.questions.get_mut(&number).and_then(|asked| asked.answer.take()) {
                break answer;
            }
            let line = match state.line_to_ask(jid, is_idle_talk) {
                Ok(line) => line,
                Err(error) => break Err(error),
            };
            if let Some(frame) = unsent.take_if(|_| state.questions.len() < MOST_ASKED) {
                line.send(frame.clone(), true);
                state.questions.insert(number, Asked { jid: jid.to_owned(), frame, answer: None });
            }
            state = self.wait(state);
        };
        state.questions.remove(&number);
        self.changed.notify_all();
        outcome
    }

    pub fn deliver(&self, number: u64, answer: Result<Answer>) {
        self.change(|state| {
            if let Some(asked) = state.questions.get_mut(&number) {
                asked.answer = Some(answer);
            }
        });
    }

    pub fn cancel(&self, jid: &str, reason: &str, at_once: bool) {
        self.change(|state| state.jobs.get_mut(jid).into_iter().for_each(|job| job.stop(reason, at_once)));
    }

    pub fn shut_down(&self, reason: &str) {
        self.change(|state| {
            let is_repeated = std::mem::replace(&mut state.is_dismissed, true);
            state.jobs.values_mut().for_each(|job| job.stop(reason, is_repeated));
        });
    }

    pub fn settle(&self, jid: &str) {
        self.change(|state| {
            state.jobs.retain(|own, job| own != jid || !job.has_returned);
            state.seen.insert(jid.to_owned(), true);
        });
    }

    /// Has `store` keep each result that has lost its line. Returns whether the folder may be wiped.
    pub fn wait_until_done(&self, store: impl Fn(Keepsake) -> bool) -> bool {
        let mut state = lock(&self.state);
        loop {
            // A writer that is stuck can't see to this itself.
            let lines = state.jobs.values().map(|job| &job.line).filter(|line| line.is_silent());
            lines.cloned().collect::<Vec<_>>().iter().for_each(|line| state.close_line(line));
            let is_dismissed = state.is_dismissed;
            let mut orphans = state.jobs.iter_mut().filter(|(_, job)| job.lost.is_some() || is_dismissed);
            if let Some((jid, keepsake)) =
                orphans.find_map(|(jid, job)| Some((jid.clone(), job.keepsake.take()?)))
            {
                drop(state);
                let is_stored = store(keepsake);
                state = lock(&self.state);
                state.jobs.get_mut(&jid).into_iter().for_each(|job| job.is_stored = is_stored);
            } else if state.is_over() {
                state.is_done = true;
                return state.wipes && state.seen.values().all(|is_settled| *is_settled);
            } else {
                state = self.wait(state);
            }
        }
    }
}

impl State {
    fn close_line(&mut self, line: &Arc<Line>) {
        if line.close() {
            self.lines -= 1;
            let its_jobs = self.jobs.values_mut().filter(|job| Arc::ptr_eq(&job.line, line));
            its_jobs.for_each(|job| job.lost = Some(Instant::now()));
        }
    }

    fn has_given_up(&self, job: &Job) -> bool {
        job.lost.is_some_and(|since| since.elapsed() >= self.timeout)
    }

    fn line_to_ask(&self, jid: &str, is_idle_talk: bool) -> Result<Arc<Line>> {
        match self.jobs.get(jid).filter(|job| !job.is_cancelled) {
            None => bail!("the run was stopped"),
            Some(job) if self.has_given_up(job) || is_idle_talk && job.lost.is_some() => {
                bail!("the controller has been away for {} s", self.timeout.as_secs_f64())
            }
            Some(job) => Ok(job.line.clone()),
        }
    }

    /// A result that is only in memory waits for the controller as long as that may try to come back.
    fn is_over(&self) -> bool {
        let is_safe = |job: &Job| match self.is_dismissed {
            true => job.is_stored || job.lost.is_some(),
            false => job.is_stored || self.has_given_up(job),
        };
        (self.lines == 0 || self.is_dismissed && self.jobs.is_empty())
            && self.jobs.values().all(|job| job.has_returned && is_safe(job))
    }
}

impl Job {
    fn stop(&mut self, reason: &str, at_once: bool) {
        self.is_cancelled = true;
        self.handle.stop(reason, at_once);
    }
}
