//! Decides who holds each lock. It is told what happened and says whom to answer: it knows no pool and no clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use lang::value::Value;

use crate::job::protocol::LockAnswer;

pub type TaskId = u64;
/// A job together with all its descendants.
pub type RunId = u64;

#[derive(Clone, Debug)]
pub struct Claimant {
    pub task: TaskId,
    /// The tasks that wait for this one. It may take the locks that they hold.
    pub ancestors: Vec<TaskId>,
    pub run: RunId,
}

impl Claimant {
    fn works_for(&self, task: TaskId) -> bool {
        self.task == task || self.ancestors.contains(&task)
    }
}

/// `R` is whatever an answer is sent to.
#[derive(Debug)]
pub enum Input<R> {
    /// Without `wait`, a lock that is taken is answered with [`LockAnswer::Busy`].
    Acquire {
        name: String,
        by: Claimant,
        wait: bool,
        reply: R,
    },
    /// Without a `value`, the lock keeps the one that it has.
    Release {
        name: String,
        task: TaskId,
        value: Option<Value>,
    },
    TaskEnded(TaskId),
    RunEnded(RunId),
}

#[derive(Debug)]
pub struct LockTable<R> {
    /// Only those that are held.
    locks: BTreeMap<String, Lock<R>>,
    /// What the holders of each lock have left for the rest of their run.
    values: BTreeMap<RunId, BTreeMap<String, Value>>,
    answers: Vec<(R, LockAnswer)>,
}

#[derive(Debug)]
struct Lock<R> {
    /// Each is the one before it again, or one of its descendants.
    holders: Vec<Claimant>,
    waiters: VecDeque<(Claimant, R)>,
}

impl<R> Lock<R> {
    fn in_the_way_of(&self, claimant: &Claimant) -> impl Iterator<Item = TaskId> {
        self.holders.iter().map(|holder| holder.task).filter(|&task| !claimant.works_for(task))
    }

    fn admits(&self, claimant: &Claimant) -> bool {
        self.in_the_way_of(claimant).next().is_none()
    }
}

impl<R> LockTable<R> {
    pub const fn new() -> Self {
        Self { locks: BTreeMap::new(), values: BTreeMap::new(), answers: Vec::new() }
    }

    pub fn handle(&mut self, input: Input<R>) -> Vec<(R, LockAnswer)> {
        match input {
            Input::Acquire { name, by, wait, reply } => self.acquire(&name, by, wait, reply),
            Input::Release { name, task, value } => self.release(&name, task, value),
            Input::TaskEnded(task) => self.evict(|claimant| claimant.task == task),
            Input::RunEnded(run) => {
                self.evict(|claimant| claimant.run == run);
                self.values.remove(&run);
            }
        }
        std::mem::take(&mut self.answers)
    }

    /// Makes no cycle: whoever waits for one of these waits for the claimant or an ancestor already.
    pub fn acquire_many(&mut self, names: Vec<String>, by: &Claimant) -> Result<(), String> {
        match names.iter().find(|name| self.locks.get(*name).is_some_and(|lock| !lock.admits(by))) {
            Some(busy) => return Err(busy.clone()),
            None => names.into_iter().for_each(|name| self.add_holder(name, by.clone())),
        }
        Ok(())
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.locks.is_empty() && self.values.is_empty()
    }

    fn acquire(&mut self, name: &str, by: Claimant, wait: bool, reply: R) {
        match self.locks.get_mut(name).filter(|lock| !lock.admits(&by)) {
            None => self.grant(name, by, reply),
            Some(_) if !wait => self.answers.push((reply, LockAnswer::Busy)),
            Some(lock) => {
                let task = by.task;
                lock.waiters.push_back((by, reply));
                self.break_cycles(task);
            }
        }
    }

    fn grant(&mut self, name: &str, to: Claimant, reply: R) {
        let (task, value) = (to.task, self.values.get(&to.run).and_then(|values| values.get(name)));
        self.answers.push((reply, LockAnswer::Granted(value.cloned().unwrap_or_default())));
        self.add_holder(name.to_owned(), to);
        self.break_cycles(task);
    }

    fn add_holder(&mut self, name: String, holder: Claimant) {
        let free = || Lock { holders: Vec::new(), waiters: VecDeque::new() };
        self.locks.entry(name).or_insert_with(free).holders.push(holder);
    }

    fn release(&mut self, name: &str, task: TaskId, value: Option<Value>) {
        let Some(Lock { holders, .. }) = self.locks.get_mut(name) else { return };
        let Some(place) = holders.iter().rposition(|holder| holder.task == task) else { return };
        let run = holders.remove(place).run;
        if let Some(value) = value {
            self.values.entry(run).or_default().insert(name.to_owned(), value);
        }
        self.hand_on(name);
    }

    /// A holder that never let go may have left its work half done, so the lock's value goes with it.
    fn evict(&mut self, is_gone: impl Fn(&Claimant) -> bool) {
        let mut freed = Vec::new();
        for (name, lock) in &mut self.locks {
            lock.waiters.retain(|(waiter, _)| !is_gone(waiter));
            for holder in lock.holders.extract_if(.., |holder| is_gone(holder)) {
                self.values.get_mut(&holder.run).and_then(|values| values.remove(name));
                freed.push(name.clone());
            }
        }
        freed.iter().for_each(|name| self.hand_on(name));
    }

    /// Grants a lock to those who may now have it, the longest waiting first.
    fn hand_on(&mut self, name: &str) {
        while let Some(lock) = self.locks.get_mut(name) {
            let next = lock.waiters.iter().position(|(waiter, _)| lock.admits(waiter));
            match next.and_then(|place| lock.waiters.remove(place)) {
                Some((waiter, reply)) => self.grant(name, waiter, reply),
                None if lock.holders.is_empty() => drop(self.locks.remove(name)),
                None => break,
            }
        }
    }

    /// The requests that hold a task up: its own and its descendants'. Each has its lock and its place in line.
    fn waits_of(&self, task: TaskId) -> impl Iterator<Item = (&str, usize, &Claimant)> {
        self.locks.iter().flat_map(move |(name, lock)| {
            let all =
                lock.waiters.iter().enumerate().map(move |(place, (waiter, _))| (&**name, place, waiter));
            all.filter(move |(.., waiter)| waiter.works_for(task))
        })
    }

    /// Refuses what would wait for ever. A new cycle passes through the task that has just asked or been granted.
    fn break_cycles(&mut self, task: TaskId) {
        loop {
            let doomed = self.waits_of(task).find_map(|(name, place, waiter)| {
                Some((name.to_owned(), place, self.cycle(name, waiter)?.to_owned()))
            });
            let Some((name, place, held)) = doomed else { return };
            let refused = self.locks.get_mut(&name).and_then(|lock| lock.waiters.remove(place));
            self.answers.extend(refused.map(|(_, reply)| (reply, LockAnswer::Deadlock { held })));
        }
    }

    /// The lock, held by `asker` or an ancestor, without which the holders of `wanted` can't go on.
    fn cycle<'a>(&'a self, wanted: &'a str, asker: &'a Claimant) -> Option<&'a str> {
        let (mut waits, mut seen) = (vec![(wanted, asker)], BTreeSet::new());
        while let Some((name, waiter)) = waits.pop() {
            for holder in self.locks[name].in_the_way_of(waiter).filter(|&holder| seen.insert(holder)) {
                if asker.works_for(holder) {
                    return Some(name);
                }
                waits.extend(self.waits_of(holder).map(|(name, _, waiter)| (name, waiter)));
            }
        }
        None
    }
}
