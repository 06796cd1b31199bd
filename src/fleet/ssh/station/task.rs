//! One job at a station: running it, keeping its result, and telling of one that an earlier station ran.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lang::error::Result;
use lang::value::Map;

use super::line::{Line, frame};
use super::post::Post;
use super::{Station, spawn};
use crate::config::Opts;
use crate::fleet::host::{self, Tether, Uplink, Urls};
use crate::fleet::ssh::talk::{FromHost, Terms};
use crate::fleet::wire::{Answer, Assignment, Question, Report};
use crate::function::Secrecy;
use crate::job::event::Event;
use crate::job::journal::{self, Journal, guest};
use crate::job::{Call, Kind};
use crate::modules::built_in::{is_pure, runs_states, secrecy};
use crate::os::lock;
use crate::supervise::{Handle, Inbox};

/// Only its journal tells of a job whose station has no socket.
const READ_AGAIN: Duration = Duration::from_millis(200);

/// The result of a job that has no journal of its own.
pub struct Keepsake {
    opts: Opts,
    jid: String,
    events: Vec<Event>,
}

impl Keepsake {
    pub fn store(self) -> bool {
        let mut journal = Journal::create(&self.opts, &self.jid);
        self.events.iter().for_each(|event| journal.note(event));
        journal.close();
        has_whole_journal(&self.opts, &self.jid)
    }
}

fn has_whole_journal(opts: &Opts, jid: &str) -> bool {
    guest::outline(opts, jid).is_ok_and(|job| job.end.is_some())
}

/// The pillar is never stored on a host, and so is no result that is there to show it.
fn may_store(function: &str) -> bool {
    !is_pure(function) && secrecy(Kind::Execution, function) != Secrecy::Result
}

struct Task {
    jid: String,
    post: Arc<Post>,
    /// Its first and last event, if it has no journal and its result may be stored.
    keepsake: Mutex<Option<Keepsake>>,
    opts: Opts,
}

impl Uplink for Task {
    fn ask(&self, question: Question) -> Result<Answer> {
        self.post.ask(&self.jid, question)
    }

    fn report(&self, report: Report) {
        match &report {
            Report::Event(event) if matches!(**event, Event::Job(_) | Event::End(_)) => {
                lock(&self.keepsake).iter_mut().for_each(|kept| kept.events.push((**event).clone()));
            }
            Report::Event(_) => {}
            Report::Returned(_) => {
                let keepsake = lock(&self.keepsake).take();
                let is_stored = keepsake.is_none() && has_whole_journal(&self.opts, &self.jid);
                self.post.leave(&self.jid, keepsake, is_stored);
            }
        }
        self.post.report(&self.jid, report);
    }

    fn has_event_bus(&self) -> bool {
        false
    }
}

impl Station {
    pub(super) fn start(self: &Arc<Self>, assignment: Assignment, terms: &Terms, line: &Arc<Line>) {
        let ((handle, inbox), jid, call) = (Handle::new(), assignment.jid.clone(), assignment.call());
        if !self.post.admit(&jid, line, handle) {
            return self.follow(jid, terms, line);
        }
        if let Err(error) = self.begin(assignment, &call, terms, inbox) {
            host::refusal(&jid, &call, error).into_iter().for_each(|report| self.post.report(&jid, report));
        }
    }

    fn begin(&self, assignment: Assignment, call: &Call, terms: &Terms, inbox: Inbox) -> Result<()> {
        let opts = host::opts(&self.folder.config(terms)?, &Map::new(), &assignment)?;
        let (supervisor, jid) = (self.supervisor(&opts)?, assignment.jid.clone());
        if journal::path(&opts, &jid).exists() {
            lang::bail!("the host has run a job {jid} before");
        }
        self.opts.get_or_init(|| Ok(opts.clone()));
        self.folder.share_run_lock(&opts);
        let is_kept = opts.job_cache && !assignment.is_secret && may_store(&call.function);
        let keepsake = (is_kept && !runs_states(call.kind, &call.function)).then(|| Keepsake {
            opts: opts.clone(),
            jid: jid.clone(),
            events: Vec::new(),
        });
        let task = Task { jid, post: self.post.clone(), keepsake: keepsake.into(), opts: opts.clone() };
        let tether = Tether::new(&opts, &assignment, Arc::new(task));
        let order = tether.order(assignment, opts, self.caller.clone());
        spawn(move || tether.finish(&supervisor, supervisor.run(order, inbox, tether.clone()))).map(drop)
    }

    /// Enough to find the journals.
    fn plain_opts(&self, terms: &Terms) -> Result<Opts> {
        self.opts.get_or_init(|| self.folder.config(terms)?.settle(&Map::new())).clone()
    }

    /// The controller has the results, so the host is not to keep what they quote of the pillar.
    pub(super) fn settle(&self, jid: &str, terms: &Terms) {
        self.plain_opts(terms).iter().for_each(|opts| guest::forget(opts, jid, self.began));
        self.post.settle(jid);
    }

    pub(super) fn follow(&self, jid: String, terms: &Terms, line: &Arc<Line>) {
        if self.post.retell(&jid, line) {
            return;
        }
        let (opts, line) = (self.plain_opts(terms), line.clone());
        let post = self.post.clone();
        // Without a thread there is no answer, and the controller can ask again.
        let _ = spawn(move || {
            let say = |message| line.send(frame(&message), true);
            let tell = |report| say(FromHost::Report { jid: jid.clone(), report });
            let Ok((opts, job)) = opts.and_then(|opts| guest::find(&opts, &jid).map(|job| (opts, job)))
            else {
                post.settle(&jid);
                return say(FromHost::Unknown { jid });
            };
            let urls = Urls::new(&opts);
            let retell = |mut event: Event| {
                urls.put_in_event(&mut event);
                tell(event.into());
            };
            let job = if job.is_live() {
                job.events().into_iter().for_each(retell);
                say(FromHost::Running { jid: jid.clone() });
                while !line.is_closed() && guest::outline(&opts, &jid).is_ok_and(|job| job.is_live()) {
                    std::thread::sleep(READ_AGAIN);
                }
                guest::find(&opts, &jid).unwrap_or(job)
            } else {
                job
            };
            job.events().into_iter().for_each(retell);
            // Without an end, the controller takes it that the job's process died.
            tell(Report::Returned(None));
        });
    }
}
