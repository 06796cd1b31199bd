//! One job on many hosts, from the first that gets it to the last that answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use lang::error::{Context, Error, Result};
use lang::json::Exact;
use lang::value::Value;

use super::record::Record;
use super::rollout::Rollout;
use super::wire::{self, Assignment, Report};
use super::{Fleet, News, Visit};
use crate::job::Call;
use crate::job::event::{self, Event, Failure, Header, Observer, Spread, Starter};
use crate::job::journal::{self, Job, Journal, Part};
use crate::job::remote::Pace;
use crate::supervise::{Brake, Earlier, Secrets};

/// A job for some hosts.
pub struct Errand {
    pub jid: String,
    pub call: Call,
    /// As the user wrote it.
    pub target: String,
    pub hosts: Vec<String>,
    pub pace: Pace,
    pub parent: Option<String>,
    pub started_by: Option<Starter>,
    /// The job that it retries, and what came of that on each host.
    pub earlier: Option<(String, HashMap<String, Earlier>)>,
    /// Whether it has a journal.
    pub is_kept: bool,
    /// A `no_log` state has asked for it.
    pub is_secret: bool,
    /// Nobody waits for its end: a visit is over once the host has the job.
    pub is_detached: bool,
    pub secrets: Arc<Secrets>,
    pub observer: Option<Arc<dyn Observer>>,
    pub brake: Brake,
}

impl Errand {
    pub fn new(call: Call, target: &str, hosts: Vec<String>) -> Self {
        Self {
            jid: journal::new_jid(),
            call,
            target: target.to_owned(),
            hosts,
            pace: Pace::default(),
            parent: None,
            started_by: None,
            earlier: None,
            is_kept: true,
            is_secret: false,
            is_detached: false,
            secrets: Arc::default(),
            observer: None,
            brake: Brake::default(),
        }
    }
}

/// How a job ended on one host, or why that is not known.
pub struct Ending {
    pub host: String,
    /// An error is its text.
    pub value: Value,
    pub retcode: i32,
    /// The one that the function has raised.
    pub error: Option<Error>,
}

pub enum Input {
    News(usize, News),
    Stop(String, bool),
}

/// Gets each host's ending as it comes.
type Listener<'a> = &'a mut dyn FnMut(Ending);

impl Fleet {
    /// Returns each host's part, less the reports of those that `listener` was given.
    pub fn run(self: &Arc<Self>, mut errand: Errand, listener: Listener) -> Vec<(Arc<str>, Part)> {
        let (opts, pace) = (&self.office.opts, errand.pace);
        let (retry_of, mut earlier) =
            errand.earlier.take().map(|(jid, all)| (Some(jid), all)).unwrap_or_default();
        let (target, hosts) = (errand.target.clone(), errand.hosts.clone());
        let header = Header {
            parent: errand.parent.clone(),
            retry_of,
            started_by: errand.started_by.clone(),
            fleet: Some(
                Spread { route: self.route, target, hosts, pace, session: self.session.clone() }.into(),
            ),
            ..journal::header(&errand.jid, &errand.call, opts)
        };
        let record = Record::new(opts, header, &errand);
        self.way.announce(&errand);
        let common = std::cell::LazyCell::new(|| self.assignment(&errand));
        let places = (0..errand.hosts.len()).collect();
        let start = |record: &mut Record, visit: Visit| {
            let assignment = Assignment { earlier: earlier.remove(&*visit.host), ..common.clone() };
            record.note(visit.place, Event::Sent { host: visit.host.to_string(), time: event::now() });
            // If this process dies, the journal must know whom to ask.
            record.flush();
            self.way.start(Visit { ttl: pace.ttl, is_detached: errand.is_detached, ..visit }, assignment);
        };
        Drive::new(self, record, places, &pace, &errand.brake, listener).drive(start)
    }

    /// Adds to a job's journal what its hosts have done since its controller last heard of them.
    pub fn catch_up(
        self: &Arc<Self>,
        job: Job,
        waits: bool,
        observer: Option<Arc<dyn Observer>>,
        brake: &Brake,
    ) -> Result<()> {
        let path = job.path().to_owned();
        let journal = Journal::reopen(&path).with_context(|| format!("cannot add to {}", path.display()))?;
        let stopped = job.end.as_ref().and_then(|end| end.stopped.clone());
        let (record, mut unheeded) = (Record::resume(job, journal, observer), drop::<Ending>);
        let places = (0..record.parts.len()).filter(|&place| record.parts[place].is_awaited()).collect();
        let drive = Drive::new(self, record, places, &Pace::default(), brake, &mut unheeded);
        Drive { stopped, may_halt: false, ..drive }.drive(|_, visit| self.way.follow(visit, waits));
        Ok(())
    }

    fn assignment(&self, Errand { jid, call, started_by, is_secret, secrets, .. }: &Errand) -> Assignment {
        let office = &self.office;
        let (args, kwargs) =
            (Value::from(call.args.positional.clone()), Value::from(call.args.keywords.clone()));
        let occurs = |secret: &String| {
            let alone = Arc::<Secrets>::default();
            alone.learn(std::slice::from_ref(secret));
            alone.occur_in(&args) || alone.occur_in(&kwargs)
        };
        let opts = office.opts.raw();
        let tree = ["id", "config_dir", "file_roots", "gitfs_remotes"]
            .map(|key| opts.get(key).map(Value::to_string));
        Assignment {
            jid: jid.clone(),
            function: call.function.clone(),
            secrets: secrets.originals().into_iter().filter(occurs).collect(),
            args: Exact(args),
            kwargs: Exact(kwargs),
            options: Exact(wire::travelling(&office.opts.flags).into()),
            started_by: started_by.clone(),
            earlier: None,
            is_secret: *is_secret,
            tree: super::host::short_digest(&format!("{tree:?}")),
            // A host that has to ask gets the error.
            current: office.library().current(office).unwrap_or_default(),
            wants_grains: false,
        }
    }
}

struct Drive<'a> {
    fleet: &'a Arc<Fleet>,
    record: Record,
    /// Of the hosts that take part, in the rollout's order.
    places: Vec<usize>,
    rollout: Rollout,
    patience: Option<Duration>,
    is_visited: Vec<bool>,
    inputs: (Sender<Input>, Receiver<Input>),
    listener: Listener<'a>,
    began: Instant,
    /// Why, continuing "the run ...".
    stopped: Option<String>,
    /// The last order to stop.
    cancel: Option<(String, bool)>,
    /// False where the hosts have the job already, so that an order to stop must reach them all.
    may_halt: bool,
}

impl<'a> Drive<'a> {
    fn new(
        fleet: &'a Arc<Fleet>,
        record: Record,
        places: Vec<usize>,
        pace: &Pace,
        brake: &Brake,
        listener: Listener<'a>,
    ) -> Self {
        let inputs = mpsc::channel();
        let on_stop = inputs.0.clone();
        brake.connect(move |reason, at_once| drop(on_stop.send(Input::Stop(reason, at_once))));
        Self {
            rollout: Rollout::new(places.len(), pace, fleet.way.most_at_once()),
            is_visited: vec![false; record.parts.len()],
            patience: pace.patience,
            began: Instant::now(),
            stopped: None,
            cancel: None,
            may_halt: true,
            fleet,
            record,
            places,
            inputs,
            listener,
        }
    }

    fn drive(mut self, mut start: impl FnMut(&mut Record, Visit)) -> Vec<(Arc<str>, Part)> {
        loop {
            // A failure or a stop that has come already is to keep the next host from starting.
            while let Ok(input) = self.inputs.1.try_recv() {
                self.take(input);
            }
            if let Some(turn) = self.rollout.next(self.began.elapsed()) {
                let visit = self.visit(self.places[turn]);
                start(&mut self.record, visit.clone());
                if let Some((reason, at_once)) = &self.cancel {
                    self.fleet.way.cancel(&visit.host, &visit.jid, reason, *at_once);
                }
                continue;
            }
            if self.rollout.is_over() {
                return self.record.finish(self.stopped);
            }
            let rest = self.rollout.due().map(|due| due.saturating_sub(self.began.elapsed()));
            let patience = self.record.flush().into_iter().chain(rest).min();
            if let Ok(input) = self.inputs.1.recv_timeout(patience.unwrap_or(Duration::MAX)) {
                self.take(input);
            }
        }
    }

    fn visit(&mut self, place: usize) -> Visit {
        self.is_visited[place] = true;
        let (host, jid) = (self.record.hosts[place].clone(), self.record.jid.clone());
        Visit {
            host,
            jid,
            patience: self.patience,
            ttl: None,
            is_detached: false,
            fleet: self.fleet.clone(),
            place,
            inputs: self.inputs.0.clone(),
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Stop(reason, at_once) => {
                if self.may_halt {
                    self.rollout.halt();
                }
                for (host, _) in self.record.hosts.iter().zip(&self.is_visited).filter(|(_, is_on)| **is_on) {
                    self.fleet.way.cancel(host, &self.record.jid, &reason, at_once);
                }
                self.stopped.get_or_insert_with(|| reason.clone());
                self.cancel = Some((reason, at_once));
            }
            Input::News(place, _) if !self.is_visited[place] => {}
            Input::News(place, News::Report(report)) => match report {
                Report::Event(mut event) => {
                    if let Event::End(end) = &mut *event {
                        self.fleet.office.explain(&self.record.hosts[place], &mut end.value.0);
                    }
                    self.record.hear(place, *event);
                }
                Report::Returned(value) => self.on_return(place, value),
            },
            Input::News(place, News::Failed(failure)) => self.on_failure(place, failure),
            Input::News(place, News::Pending) => self.end(place, None),
        }
    }

    fn on_return(&mut self, place: usize, value: Option<Result<Exact>>) {
        if self.record.parts[place].job.end.is_none() {
            let cause = "The job's process on the host died before the job had ended".into();
            return self.on_failure(place, Failure { cause, retcode: 1, may_go_on: false });
        }
        self.record.flush();
        let (host, part) = (&self.record.hosts[place], &self.record.parts[place]);
        self.fleet.way.settle(host, &self.record.jid);
        let stored = || part.job.end.as_ref()?.error.as_ref().map(Error::new);
        let error = value.as_ref().map_or_else(stored, |value| value.as_ref().err().cloned());
        let mut value = match value {
            Some(Ok(Exact(value))) => value,
            Some(Err(error)) => error.to_string().into(),
            None => part.value(),
        };
        self.fleet.office.explain(host, &mut value);
        self.end(place, Some((value, error)));
    }

    fn on_failure(&mut self, place: usize, failure: Failure) {
        self.record.note(place, Event::Unheard { host: self.record.hosts[place].to_string(), failure });
        self.end(place, Some((self.record.parts[place].value(), None)));
    }

    fn end(&mut self, place: usize, ending: Option<(Value, Option<Error>)>) {
        let (host, part) = (self.record.hosts[place].to_string(), &mut self.record.parts[place]);
        let retcode = part.retcode();
        self.is_visited[place] = false;
        self.rollout.note_end(retcode != 0, self.began.elapsed());
        if let Some((value, error)) = ending {
            part.keep_only_failures();
            (self.listener)(Ending { host, value, retcode, error });
        }
    }
}
