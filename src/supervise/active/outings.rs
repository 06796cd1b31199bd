//! What a task needs of other machines. Each need is met on a thread of its own.

use lang::error::{Error, Result};
use lang::value::Value;
use saltern_worker::Question;

use super::{ActiveJob, next_id};
use crate::job::remote::Need;
use crate::supervise::job::Lineage;
use crate::supervise::outside::{Asker, Brake};
use crate::supervise::{JOB_STACK, Message, confine};

pub(super) struct Outing {
    pub task: u64,
    question: Question,
    /// Only a job on other hosts has one. It counts as a child: it is stopped with its task, and waited for.
    pub brake: Option<Brake>,
}

impl ActiveJob {
    pub(super) fn start_outing(&mut self, task: u64, question: Question, need: Need) -> Option<()> {
        let asking = self.tasks.get(&task).filter(|task| task.ending.is_none())?;
        if let Err(refusal) = confine::expect_to_allow(asking.enclosure.as_ref(), &need) {
            return question.answer(&Result::<Value>::Err(refusal)).ok();
        }
        let is_secret = asking.secret;
        let Lineage { supervisor, observer, secrets, outside, .. } = self.lineage.clone();
        let (outing, handle, brake) = (next_id(), self.handle(), Brake::default());
        let is_child = matches!(need, Need::Dispatch(_));
        self.outings.insert(outing, Outing { task, question, brake: is_child.then(|| brake.clone()) });
        let asker = Asker { jid: self.jid.clone(), supervisor, observer, secrets, is_secret, brake };
        let meet = move || {
            let answer = match outside {
                Some(outside) => outside.meet(need, &asker),
                None if matches!(need, Need::Gather(_)) => Ok(Value::Null),
                None => Err(Error::new("this job can reach no other machine")),
            };
            drop(asker);
            handle.send(Message::Outside { outing, answer });
        };
        let error = std::thread::Builder::new().stack_size(JOB_STACK).spawn(meet).err()?;
        self.end_outing(outing, Err(Error::new(format!("cannot start a thread: {error}"))))
    }

    pub(super) fn end_outing(&mut self, outing: u64, answer: Result<Value>) -> Option<()> {
        let Outing { task, question, brake } = self.outings.remove(&outing)?;
        let _ = question.answer(&answer);
        self.tasks.get(&task).filter(|task| task.ending.is_some() && brake.is_some())?.ticket.cancel();
        Some(())
    }
}
