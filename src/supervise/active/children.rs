//! The jobs that a task starts and waits for. Each runs on a thread of its own.

use std::collections::VecDeque;
use std::thread::JoinHandle;

use lang::error::Error;
use saltern_worker::Question;

use super::{ActiveJob, next_id};
use crate::job::protocol::Context;
use crate::job::undo::Trail;
use crate::job::{Call, Effect, Returned, journal};
use crate::supervise::job::{self, JobEnd, Lineage};
use crate::supervise::{Handle, Inbox, JOB_STACK, Message, Order};

/// Child jobs that one request started.
pub(super) struct ChildBatch {
    task: u64,
    question: Question,
    lineage: Lineage,
    context: Context,
    handles: Vec<Handle>,
    /// Those that wait for a sibling to end, each with its place in the request.
    backlog: VecDeque<(usize, Call, Inbox)>,
    threads: Vec<Option<JoinHandle<()>>>,
    results: Vec<Option<(Returned, Vec<Effect>)>>,
}

impl ChildBatch {
    fn start_next(&mut self, batch: u64, parent: Handle) {
        let Some((place, call, inbox)) = self.backlog.pop_front() else { return };
        let jid = journal::new_jid();
        let order = Order::new(call, Context { jid: jid.clone(), ..self.context.clone() });
        let report = move |end: JobEnd| parent.send(Message::Child { batch, place, end: Box::new(end) });
        let (lineage, report_end) = (self.lineage.clone(), report.clone());
        let run = move || {
            let (end, journal) = job::run(lineage, order, inbox);
            report_end(end);
            journal.close();
        };
        match std::thread::Builder::new().stack_size(JOB_STACK).spawn(run) {
            Ok(thread) => self.threads[place] = Some(thread),
            Err(error) => {
                let value = Err(Error::new(format!("cannot start the job: {error}")));
                report(Returned { jid, value, retcode: 1 }.into());
            }
        }
    }
}

impl ActiveJob {
    pub(super) fn start_children(
        &mut self,
        id: u64,
        question: Question,
        context: Context,
        calls: Vec<Call>,
    ) -> Option<()> {
        let task = self.tasks.get(&id).filter(|task| task.ending.is_none())?;
        if calls.is_empty() {
            return question.answer(&Vec::<(Returned, Vec<Effect>)>::new()).ok();
        }
        let mut lineage = self.lineage.clone();
        (lineage.parent, lineage.secret) = (Some((self.jid.clone(), self.handle())), task.secret);
        lineage.enclosure.clone_from(&task.enclosure);
        lineage.ancestors.push(id);
        lineage.trail =
            lineage.trail.map(|it| Trail { is_secret: task.secret, ..it.at_state(&self.jid, task.state) });
        let (threads, results) = (calls.iter().map(|_| None).collect(), vec![None; calls.len()]);
        let prepare = |(place, call)| {
            let (handle, inbox) = Handle::new();
            (handle, (place, call, inbox))
        };
        let (handles, backlog) = calls.into_iter().enumerate().map(prepare).unzip();
        let mut batch =
            ChildBatch { task: id, question, lineage, context, handles, backlog, threads, results };
        let number = next_id();
        for _ in 0..self.lineage.supervisor.most_at_once.min(batch.handles.len()) {
            batch.start_next(number, self.handle());
        }
        self.batches.insert(number, batch);
        Some(())
    }

    /// A child that has yet to start reads the order first, and ends.
    pub(super) fn stop_children(&self, task: u64, reason: &str, at_once: bool) -> bool {
        let handles =
            self.batches.values().filter(|batch| batch.task == task).flat_map(|batch| &batch.handles);
        let brakes = self.outings.values().filter(|outing| outing.task == task).flat_map(|it| &it.brake);
        let here = handles.inspect(|handle| handle.stop(reason, at_once)).count();
        here + brakes.inspect(|brake| brake.pull(reason.to_owned(), at_once)).count() > 0
    }

    pub(super) fn on_child_end(&mut self, id: u64, place: usize, end: JobEnd) -> Option<()> {
        let (parent, batch) = (self.handle(), self.batches.get_mut(&id)?);
        let JobEnd { mut returned, public_value, effects } = end;
        // The task may put the value anywhere, and its own report is stored.
        returned.value = public_value.map_or(returned.value, Ok);
        batch.results[place] = Some((returned, effects));
        self.closing.extend(batch.threads[place].take());
        if self.closing.len() > self.lineage.supervisor.most_at_once {
            let _ = self.closing.pop_front().map(JoinHandle::join);
        }
        batch.start_next(id, parent);
        if batch.results.iter().rev().all(Option::is_some) {
            let ChildBatch { task, question, results, .. } = self.batches.remove(&id)?;
            let _ = question.answer(&results.into_iter().flatten().collect::<Vec<_>>());
            self.tasks.get(&task).filter(|task| task.ending.is_some())?.ticket.cancel();
        }
        Some(())
    }
}
