//! The jobs that a task starts and waits for. Each runs on a thread of its own.

use std::thread::JoinHandle;

use lang::error::Error;
use saltern_worker::Question;

use super::{ActiveJob, next_id};
use crate::job::protocol::Context;
use crate::job::{Call, Returned, journal};
use crate::supervise::{Handle, JOB_STACK, Message, Order, job};

/// Child jobs that one request started.
pub(super) struct ChildBatch {
    task: u64,
    question: Question,
    children: Vec<(Handle, JoinHandle<()>)>,
    results: Vec<Option<Returned>>,
}

impl ActiveJob {
    pub(super) fn start_children(
        &mut self,
        id: u64,
        question: Question,
        context: &Context,
        calls: Vec<Call>,
    ) -> Option<()> {
        let task = self.tasks.get(&id).filter(|task| task.ending.is_none())?;
        if calls.is_empty() {
            return question.answer(&Vec::<Returned>::new()).ok();
        }
        let mut lineage = self.lineage.clone();
        (lineage.parent, lineage.secret) = (Some(self.jid.clone()), task.secret);
        lineage.ancestors.push(id);
        let (batch, results, mut children) = (next_id(), vec![None; calls.len()], Vec::new());
        for (place, call) in calls.into_iter().enumerate() {
            let jid = journal::new_jid();
            let order = Order::new(call, Context { jid: jid.clone(), ..context.clone() });
            let ((handle, inbox), lineage, parent) = (Handle::new(), lineage.clone(), self.handle());
            let run = move || {
                parent.send(Message::Child {
                    batch,
                    place,
                    returned: Box::new(job::run(lineage, order, inbox)),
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
        self.batches.insert(batch, ChildBatch { task: id, question, children, results });
        Some(())
    }

    pub(super) fn stop_children(&self, task: u64, reason: &str, at_once: bool) -> bool {
        let children =
            self.batches.values().filter(|batch| batch.task == task).flat_map(|batch| &batch.children);
        children.inspect(|(handle, _)| handle.stop(reason, at_once)).count() > 0
    }

    pub(super) fn on_child_end(&mut self, id: u64, place: usize, returned: Returned) {
        let std::collections::hash_map::Entry::Occupied(mut entry) = self.batches.entry(id) else { return };
        entry.get_mut().results[place] = Some(returned);
        if entry.get().results.iter().all(Option::is_some) {
            let ChildBatch { task, question, children, results } = entry.remove();
            let _ = question.answer(&results.into_iter().flatten().collect::<Vec<_>>());
            children.into_iter().for_each(|(_, thread)| drop(thread.join()));
            self.tasks.get(&task).filter(|task| task.ending.is_some()).inspect(|task| task.ticket.cancel());
        }
    }
}
