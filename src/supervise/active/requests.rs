//! What a running task asks of the supervisor.

use lang::json::Plain;
use saltern_worker::Question;

use super::{ActiveJob, Wakeup};
use crate::job::event::Event;
use crate::job::protocol::Request;
use crate::supervise::locks::{self, Claimant, Input};

/// A line of streamed output is broken once it is this long.
const LONGEST_LINE: usize = 64 << 10;

impl ActiveJob {
    /// An answer fails only if it can't be encoded, and then the job learns that it has none.
    pub(super) fn on_request(&mut self, id: u64, question: Question) -> Option<Wakeup> {
        let claimant =
            || Claimant { task: id, ancestors: self.lineage.ancestors.clone(), run: self.lineage.run };
        match question.message.decode().ok()? {
            Request::Run(inquiry) => {
                return Some(Wakeup::Asked(self.tasks.get(&id)?.state, inquiry, question));
            }
            Request::Effects(range) => return question.answer(&self.effects.get(range)?).ok().and(None),
            Request::Children(context, calls) => {
                return self.start_children(id, question, *context, calls).and(None);
            }
            Request::Outside(need) => return self.start_outing(id, question, need).and(None),
            Request::Acquire { name, wait } => {
                locks::feed(Input::Acquire { name, by: claimant(), wait, reply: question });
                return None;
            }
            Request::AcquireMany(names) => {
                return question.answer(&locks::acquire_many(names, &claimant()).err()).ok().and(None);
            }
            Request::ReleaseMany(names) => {
                names.into_iter().for_each(|name| locks::feed(Input::Release { name, task: id, value: None }))
            }
            Request::Fire(tag, data) => {
                if !self.tasks.get(&id)?.secret {
                    self.show_masked(Event::Fired { tag, data: Plain(data.into()) });
                }
                return question.answer(&self.lineage.observer.has_event_bus()).ok().and(None);
            }
            Request::Release(name, value) => locks::feed(Input::Release { name, task: id, value }),
            Request::Print(text) if !self.tasks.get(&id)?.secret => self.show_masked(Event::Print { text }),
            Request::Print(_) => {}
            Request::Secrets(texts) => {
                self.lineage.secrets.learn(&texts);
                self.retract_secret_arguments();
            }
            Request::Stream(bytes) => drop(self.stream(id, bytes, false)),
        }
        question.answer(&()).ok().and(None)
    }

    pub(super) fn stream(&mut self, id: u64, bytes: Vec<u8>, is_last: bool) -> Option<()> {
        let task = self.tasks.get_mut(&id).filter(|task| !task.secret)?;
        let held = &mut task.partial_line;
        held.extend(bytes);
        let whole = held.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let ready = if is_last || held.len() - whole > LONGEST_LINE { held.len() } else { whole };
        let text = String::from_utf8_lossy(held.drain(..ready).as_slice()).into_owned();
        let event = (!text.is_empty()).then(|| Event::Output { id: task.id.clone(), text })?;
        self.show_masked(event);
        Some(())
    }
}
