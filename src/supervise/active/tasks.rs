//! A job's tasks: the pieces of its work that are on the pool, each a call or one attempt at a state.

use std::time::Duration;

use saltern_worker::{Enclosure, Event as PoolEvent, JobError, Lane, Ticket, Usage};

use super::{ActiveJob, Timer, Wakeup, next_id};
use crate::execute::Executor;
use crate::job::event::{self, Event};
use crate::job::protocol::{Output, Task};
use crate::job::secret::MASK;
use crate::supervise::{Message, locks, log};

pub struct Terms<'a> {
    pub context: &'a saltern_worker::Context<Executor>,
    pub lane: Option<&'a Lane>,
    pub isolated: bool,
    pub timeout: Option<Duration>,
    /// Its own, which lies within the job's.
    pub enclosure: Option<Enclosure>,
    /// What logs and streamed output call it.
    pub id: &'a str,
    pub secret: bool,
}

pub struct TaskEnd {
    pub state: Option<usize>,
    /// The worker's process id, and when it took the job.
    pub worker: Option<(u32, f64)>,
    pub output: Option<Output>,
    pub usage: Option<Usage>,
    /// Why it did not come to its own end, continuing "the state ...".
    pub loss: Option<String>,
}

pub(super) struct ActiveTask {
    pub ticket: Ticket,
    pub state: Option<usize>,
    pub id: String,
    pub secret: bool,
    pub timeout: Option<Duration>,
    pub deadline: Option<Duration>,
    pub enclosure: Option<Enclosure>,
    pub worker: Option<(u32, f64)>,
    pub ending: Option<String>,
    pub partial_line: Vec<u8>,
}

impl ActiveJob {
    /// Whether another task may be submitted. Waiting for room is safe: what has not started holds no lock.
    pub fn has_room(&self) -> bool {
        self.tasks.len() < self.lineage.supervisor.most_at_once
    }

    pub fn submit(
        &mut self,
        state: Option<usize>,
        work: &Task,
        Terms { context, lane, isolated, timeout, enclosure, id, secret }: Terms,
    ) {
        self.journal.flush();
        let task = next_id();
        // All of a job that a `no_log` state started is secret, even its ids.
        let (id, secret) = if self.lineage.secret { (MASK, true) } else { (id, secret) };
        let mut id = id.to_owned();
        self.lineage.secrets.mask_text(&mut id);
        let label = log::label(&self.jid, if state.is_some() { "state" } else { "function" }, &id, secret);
        let lane = lane.filter(|_| enclosure.is_none());
        let enclosure = enclosure.or_else(|| self.lineage.enclosure.clone());
        let submission = self
            .lineage
            .supervisor
            .pool
            .job(work)
            .context(context)
            .lane(lane)
            .isolated(isolated)
            .within(enclosure.as_ref())
            .measured(state.is_some())
            .label(label);
        let ticket = submission
            .priority(self.lineage.ancestors.len() as u16)
            .submit_to(&self.inbox.1.0, move |event| Message::Pool { task, event });
        self.tasks.insert(
            task,
            ActiveTask {
                ticket,
                state,
                id,
                secret,
                timeout,
                deadline: None,
                enclosure,
                worker: None,
                ending: None,
                partial_line: Vec::new(),
            },
        );
    }

    /// A task that waits for children is ended after them, so that it can still report their results.
    pub(super) fn end_task(&mut self, id: u64, loss: &str, reason: &str, at_once: bool) {
        let has_children = self.stop_children(id, reason, at_once);
        let Some(task) = self.tasks.get_mut(&id) else { return };
        task.ending.get_or_insert_with(|| loss.to_owned());
        if at_once {
            task.ticket.kill();
        } else if !has_children {
            task.ticket.cancel();
        }
    }

    pub(super) fn on_pool_event(&mut self, id: u64, event: PoolEvent<Output>) -> Option<Wakeup> {
        let task = self.tasks.get_mut(&id)?;
        match event {
            PoolEvent::Started { pid } => {
                task.worker = Some((pid, event::now()));
                if let (Some(timeout), None) = (task.timeout, task.deadline) {
                    self.timers.insert((
                        *task.deadline.insert(self.lineage.supervisor.now() + timeout),
                        Timer::Task(id),
                    ));
                }
                let busy = Event::Busy { state: task.state?, id: task.id.clone(), worker: pid };
                self.show(&busy);
                None
            }
            PoolEvent::Asked(question) => self.on_request(id, question),
            PoolEvent::Finished(result) => self.on_task_end(id, result).map(Wakeup::TaskEnded),
            _ => None,
        }
    }

    fn on_task_end(&mut self, id: u64, result: Result<Output, JobError<Output>>) -> Option<TaskEnd> {
        self.stream(id, Vec::new(), true);
        self.stop_children(id, "lost the job that started it", false);
        locks::feed(locks::Input::TaskEnded(id));
        let ActiveTask { ticket, state, worker, deadline, ending, .. } = self.tasks.remove(&id)?;
        if let Some(deadline) = deadline {
            self.timers.remove(&(deadline, Timer::Task(id)));
        }
        let worker = worker.filter(|_| !matches!(result, Err(JobError::Unenforceable(_))));
        let (output, loss) = match result {
            Ok(output) => (Some(output), None),
            Err(JobError::Cancelled { output, .. }) => {
                (output, ending.or_else(|| Some("was cancelled".into())))
            }
            Err(JobError::OverLimit { limit, output }) => {
                (output, Some(format!("was ended because it hit the limit '{limit}' of state_limits")))
            }
            Err(JobError::Unenforceable(refusal)) => (None, Some(format!("was not run: {refusal}"))),
            Err(error) => (None, Some(format!("failed: {error}"))),
        };
        Some(TaskEnd { state, worker, output, usage: ticket.usage(), loss })
    }
}
