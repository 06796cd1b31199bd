//! Locks that jobs take by name, such as the package manager's. Each is freed if its holder dies.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use lang::value::Value;
use saltern_worker::Question;

use super::job::Lineage;
use crate::os::lock;

#[derive(Default)]
pub struct NamedLocks(Mutex<HashMap<String, Named>>);

#[derive(Default)]
struct Named {
    /// The tasks that hold it. Each is the one before it again, or one of its descendants.
    holders: Vec<u64>,
    waiters: VecDeque<Waiter>,
    /// What the last holder left, for other jobs of the same root.
    value: Value,
    root: String,
}

struct Waiter {
    task: u64,
    ancestors: Vec<u64>,
    root: String,
    question: Question,
}

impl NamedLocks {
    pub fn acquire(&self, name: String, task: u64, lineage: &Lineage, question: Question) {
        let mut all = lock(&self.0);
        let named = all.entry(name).or_default();
        named.waiters.push_back(Waiter {
            task,
            ancestors: lineage.ancestors.clone(),
            root: lineage.root.clone(),
            question,
        });
        named.grant();
    }

    pub fn release(&self, name: &str, task: u64, value: Value) {
        let mut all = lock(&self.0);
        let Some(named) = all.get_mut(name) else { return };
        if let Some(place) = named.holders.iter().rposition(|&holder| holder == task) {
            named.holders.remove(place);
            named.value = value;
            named.grant();
        }
    }

    /// For a task that has ended.
    pub fn release_all(&self, task: u64) {
        lock(&self.0).retain(|_, named| {
            named.waiters.retain(|waiter| waiter.task != task);
            if named.holders.contains(&task) {
                named.holders.retain(|&holder| holder != task);
                named.value = Value::Null;
                named.grant();
            }
            !(named.holders.is_empty() && named.value.is_null())
        });
    }
}

impl Named {
    fn grant(&mut self) {
        loop {
            let may_take = |waiter: &Waiter| {
                self.holders
                    .last()
                    .is_none_or(|holder| *holder == waiter.task || waiter.ancestors.contains(holder))
            };
            let Some(waiter) =
                self.waiters.iter().position(may_take).and_then(|place| self.waiters.remove(place))
            else {
                return;
            };
            if self.root != waiter.root {
                (self.root, self.value) = (waiter.root, Value::Null);
            }
            self.holders.push(waiter.task);
            let _ = waiter.question.answer(&self.value);
        }
    }
}
