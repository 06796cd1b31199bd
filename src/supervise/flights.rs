//! A job's work on the pool while it is under way: its deadlines, its requests and its child jobs.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use foldhash::HashMap;
use lang::error::Error;
use saltern_worker::{Event as PoolEvent, JobError, Lane, Question, Ticket, Vigil};

use super::job::{self, Family};
use super::{Handle, Inbox, JOB_STACK, Message, Order};
use crate::execute::Executor;
use crate::job::event::{self, End, Event};
use crate::job::journal::{self, Journal};
use crate::job::protocol::{Context, Output, PlanComing, Request, Task};
use crate::job::{Call, Effect, Returned};

/// A line of streamed output is broken once it is this long.
const LONGEST_LINE: usize = 64 << 10;

pub struct Terms<'a> {
    pub context: &'a saltern_worker::Context<Executor>,
    pub lane: Option<&'a Lane>,
    pub isolated: bool,
    pub timeout: Option<Duration>,
    /// What logs and streamed output call it.
    pub id: &'a str,
    pub secret: bool,
}

pub enum Happening {
    Landed(Landing),
    /// The pause before a state's next attempt is over.
    Alarm(usize),
    /// The job has been stopped, and all that is in flight is being ended.
    Stopped,
    WantsReports(Question),
    RunLock(std::io::Result<std::fs::File>),
}

pub struct Landing {
    pub state: Option<usize>,
    /// The worker's process id, and when it took the job.
    pub worker: Option<(u32, f64)>,
    pub output: Option<Output>,
    /// Why it did not come to its own end, continuing "the state ...".
    pub loss: Option<String>,
}

struct Flight {
    ticket: Ticket,
    state: Option<usize>,
    id: String,
    secret: bool,
    timeout: Option<Duration>,
    deadline: Option<Duration>,
    worker: Option<(u32, f64)>,
    ending: Option<String>,
    partial_line: Vec<u8>,
}

/// Child jobs that one request started.
struct Batch {
    flight: u64,
    question: Question,
    children: Vec<(Handle, JoinHandle<()>)>,
    results: Vec<Option<Returned>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Run(Duration),
    Flight(u64),
    Alarm(usize),
}

pub struct Flights {
    pub family: Family,
    pub effects: Vec<Effect>,
    /// Why the job was stopped, continuing "the run ...".
    pub stopped: Option<String>,
    jid: String,
    inbox: Inbox,
    vigil: Vigil,
    journal: Journal,
    flights: HashMap<u64, Flight>,
    batches: HashMap<u64, Batch>,
    timers: BTreeSet<(Duration, Timer)>,
}

fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

impl Flights {
    pub fn new(family: Family, jid: String, inbox: Inbox, journal: Journal) -> Self {
        let (effects, vigil, flights, batches, timers) = Default::default();
        Self { family, effects, stopped: None, jid, inbox, vigil, journal, flights, batches, timers }
    }

    pub fn handle(&self) -> Handle {
        self.inbox.1.clone()
    }

    /// Stores an event and shows it.
    pub fn emit(&mut self, event: Event) {
        self.journal.note(&event);
        self.show(&event);
    }

    /// Reads an order to stop that came before the job began.
    pub fn expect_not_stopped(&mut self) -> lang::error::Result<()> {
        let Ok(Message::Stop { reason, .. }) = self.inbox.0.try_recv() else { return Ok(()) };
        lang::bail!("the job {} before it began", self.stopped.insert(reason))
    }

    pub fn show(&self, event: &Event) {
        if !self.family.secret {
            self.family.observer.observe(&self.jid, event);
        }
    }

    pub fn limit_run(&mut self, span: Option<Duration>) {
        self.timers.extend(span.map(|span| (self.family.supervisor.now() + span, Timer::Run(span))));
    }

    pub fn set_alarm(&mut self, state: usize, span: Duration) {
        self.timers.insert((self.family.supervisor.now() + span, Timer::Alarm(state)));
    }

    pub fn launch(
        &mut self,
        state: Option<usize>,
        task: &Task,
        Terms { context, lane, isolated, timeout, id, secret }: Terms,
    ) {
        self.journal.flush();
        let flight = next_id();
        let label =
            ["job ", &self.jid, if state.is_some() { ", state " } else { ", function " }, id].concat();
        let submission =
            self.family.supervisor.pool.job(task).context(context).lane(lane).isolated(isolated).label(label);
        let ticket = submission
            .priority(self.family.ancestors.len() as u16)
            .submit_to(&self.inbox.1.0, move |event| Message::Pool { flight, event });
        let (id, secret) = (id.to_owned(), secret || self.family.secret);
        self.flights.insert(
            flight,
            Flight {
                ticket,
                state,
                id,
                secret,
                timeout,
                deadline: None,
                worker: None,
                ending: None,
                partial_line: Vec::new(),
            },
        );
    }

    pub fn wait(&mut self) -> Happening {
        loop {
            if let Some(happening) = self.step() {
                return happening;
            }
        }
    }

    /// Emits the last event, once every child has ended.
    pub fn finish(mut self, end: End) {
        let stopped = self.stopped.clone();
        while !self.batches.is_empty() {
            self.step();
        }
        let end = Event::End(End { stopped, ..end });
        self.journal.note(&end);
        self.journal.flush();
        self.show(&end);
    }

    fn step(&mut self) -> Option<Happening> {
        let now = self.family.supervisor.now();
        if self.timers.first().is_some_and(|(due, _)| *due <= now) {
            return self.timers.pop_first().and_then(|(_, timer)| self.ring(timer));
        }
        let next_timer = self.timers.first().map(|(due, _)| *due - now);
        let patience = self.journal.flush().into_iter().chain(next_timer).min();
        let only = self.flights.values().next().filter(|_| self.flights.len() == 1);
        match self.vigil.receive(&self.inbox.0, only.map(|flight| &flight.ticket), patience).ok()? {
            Message::Stop { reason, at_once } => self.stop(reason, at_once),
            Message::RunLock(file) => Some(Happening::RunLock(file)),
            Message::Pool { flight, event } => self.hear(flight, event),
            Message::Child { batch, place, returned } => {
                self.collect(batch, place, *returned);
                None
            }
        }
    }

    fn ring(&mut self, timer: Timer) -> Option<Happening> {
        let timed_out = |span: Duration| format!("timed out after {} s", span.as_secs_f64());
        match timer {
            Timer::Run(span) => self.stop(timed_out(span), false),
            Timer::Alarm(state) => Some(Happening::Alarm(state)),
            Timer::Flight(flight) => {
                let reason = timed_out(self.flights.get(&flight)?.timeout?);
                self.end(flight, &reason, &reason, false);
                None
            }
        }
    }

    fn stop(&mut self, reason: String, at_once: bool) -> Option<Happening> {
        for flight in self.flights.keys().copied().collect::<Vec<_>>() {
            self.end(flight, &format!("was ended because the run {reason}"), &reason, at_once);
        }
        self.stopped.is_none().then(|| {
            self.stopped = Some(reason);
            Happening::Stopped
        })
    }

    /// A flight that waits for children is ended after them, so that it can still report their results.
    fn end(&mut self, id: u64, loss: &str, reason: &str, at_once: bool) {
        let has_children = self.stop_children(id, reason, at_once);
        let Some(flight) = self.flights.get_mut(&id) else { return };
        flight.ending.get_or_insert_with(|| loss.to_owned());
        if at_once {
            flight.ticket.kill();
        } else if !has_children {
            flight.ticket.cancel();
        }
    }

    fn stop_children(&self, flight: u64, reason: &str, at_once: bool) -> bool {
        let children =
            self.batches.values().filter(|batch| batch.flight == flight).flat_map(|batch| &batch.children);
        children.inspect(|(handle, _)| handle.stop(reason, at_once)).count() > 0
    }

    fn hear(&mut self, id: u64, event: PoolEvent<Output>) -> Option<Happening> {
        let flight = self.flights.get_mut(&id)?;
        match event {
            PoolEvent::Started { pid } => {
                flight.worker = Some((pid, event::now()));
                if let (Some(timeout), None) = (flight.timeout, flight.deadline) {
                    self.timers.insert((
                        *flight.deadline.insert(self.family.supervisor.now() + timeout),
                        Timer::Flight(id),
                    ));
                }
                let busy = Event::Busy { state: flight.state?, id: flight.id.clone(), worker: pid };
                self.show(&busy);
                None
            }
            PoolEvent::Told(message) => {
                let PlanComing { states } = message.decode().ok()?;
                self.family.supervisor.make_room(states);
                None
            }
            PoolEvent::Asked(question) => self.serve(id, question),
            PoolEvent::Finished(result) => self.land(id, result).map(Happening::Landed),
            _ => None,
        }
    }

    fn land(&mut self, id: u64, result: Result<Output, JobError<Output>>) -> Option<Landing> {
        self.stream(id, Vec::new(), true);
        self.stop_children(id, "lost the job that started it", false);
        self.family.supervisor.locks.release_all(id);
        let Flight { state, worker, deadline, ending, .. } = self.flights.remove(&id)?;
        if let Some(deadline) = deadline {
            self.timers.remove(&(deadline, Timer::Flight(id)));
        }
        let (output, loss) = match result {
            Ok(output) => (Some(output), None),
            Err(JobError::Cancelled { output, .. }) => {
                (output, ending.or_else(|| Some("was cancelled".into())))
            }
            Err(error) => (None, Some(format!("failed: {error}"))),
        };
        Some(Landing { state, worker, output, loss })
    }

    /// An answer fails only if it can't be encoded, and then the job learns that it has none.
    fn serve(&mut self, id: u64, question: Question) -> Option<Happening> {
        let locks = &self.family.supervisor.locks;
        match question.message.decode().ok()? {
            Request::Running => return Some(Happening::WantsReports(question)),
            Request::Effects(seen) => return question.answer(&self.effects.get(seen..)?).ok().and(None),
            Request::Children(context, calls) => {
                return self.start_children(id, question, &context, calls).and(None);
            }
            Request::Acquire(name) => {
                locks.acquire(name, id, &self.family, question);
                return None;
            }
            Request::Release(name, value) => locks.release(&name, id, value),
            Request::Print(text) if !self.flights.get(&id)?.secret => self.show(&Event::Print { text }),
            Request::Print(_) => {}
            Request::Stream(bytes) => drop(self.stream(id, bytes, false)),
        }
        question.answer(&()).ok().and(None)
    }

    fn stream(&mut self, id: u64, bytes: Vec<u8>, is_last: bool) -> Option<()> {
        let flight = self.flights.get_mut(&id).filter(|flight| !flight.secret)?;
        let held = &mut flight.partial_line;
        held.extend(bytes);
        let whole = held.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let ready = if is_last || held.len() - whole > LONGEST_LINE { held.len() } else { whole };
        let text = String::from_utf8_lossy(held.drain(..ready).as_slice()).into_owned();
        let event = (!text.is_empty()).then(|| Event::Output { id: flight.id.clone(), text })?;
        self.show(&event);
        Some(())
    }

    fn start_children(
        &mut self,
        id: u64,
        question: Question,
        context: &Context,
        calls: Vec<Call>,
    ) -> Option<()> {
        let flight = self.flights.get(&id).filter(|flight| flight.ending.is_none())?;
        if calls.is_empty() {
            return question.answer(&Vec::<Returned>::new()).ok();
        }
        let mut family = self.family.clone();
        (family.parent, family.secret) = (Some(self.jid.clone()), flight.secret);
        family.ancestors.push(id);
        let (batch, results, mut children) = (next_id(), vec![None; calls.len()], Vec::new());
        for (place, call) in calls.into_iter().enumerate() {
            let jid = journal::new_jid();
            let order = Order::new(call, Context { jid: jid.clone(), ..context.clone() });
            let ((handle, inbox), family, parent) = (Handle::new(), family.clone(), self.handle());
            let run = move || {
                parent.send(Message::Child {
                    batch,
                    place,
                    returned: Box::new(job::run(family, order, inbox)),
                })
            };
            match std::thread::Builder::new().stack_size(JOB_STACK).spawn(run) {
                Ok(thread) => children.push((handle, thread)),
                Err(error) => {
                    let returned = Returned {
                        jid,
                        value: Err(Error::new(format!("cannot start the job: {error}"))),
                        retcode: 1,
                    };
                    self.inbox.1.send(Message::Child { batch, place, returned: Box::new(returned) });
                }
            }
        }
        self.batches.insert(batch, Batch { flight: id, question, children, results });
        Some(())
    }

    fn collect(&mut self, id: u64, place: usize, returned: Returned) {
        let std::collections::hash_map::Entry::Occupied(mut entry) = self.batches.entry(id) else { return };
        entry.get_mut().results[place] = Some(returned);
        if entry.get().results.iter().all(Option::is_some) {
            let Batch { flight, question, children, results } = entry.remove();
            let _ = question.answer(&results.into_iter().flatten().collect::<Vec<_>>());
            children.into_iter().for_each(|(_, thread)| drop(thread.join()));
            self.flights
                .get(&flight)
                .filter(|flight| flight.ending.is_some())
                .inspect(|flight| flight.ticket.cancel());
        }
    }
}
