//! Random tasks take locks, start children and die, in pools of few slots that a reload replaces.

use std::collections::BTreeMap;

use lang::value::Value;

use super::table::{Claimant, Input, LockTable, RunId, TaskId};
use crate::job::protocol::LockAnswer;

const NAMES: [&str; 3] = ["packages", "accounts", "hosts"];

struct Task {
    who: Claimant,
    pool: usize,
    has_slot: bool,
    held: Vec<&'static str>,
    wants: Option<&'static str>,
}

/// What the tasks know, which is only what the table has answered.
struct Model {
    table: LockTable<TaskId>,
    random: fastrand::Rng,
    tasks: BTreeMap<TaskId, Task>,
    values: BTreeMap<(RunId, &'static str), i64>,
    /// The slots of each pool. New runs get the last.
    pools: Vec<usize>,
    last_task: TaskId,
    deadlocks: usize,
}

impl Model {
    fn new(seed: u64) -> Self {
        let (table, random, (tasks, values)) =
            (LockTable::new(), fastrand::Rng::with_seed(seed), Default::default());
        Self { table, random, tasks, values, pools: vec![1], last_task: 0, deadlocks: 0 }
    }

    fn spawn(&mut self, run: RunId, ancestors: Vec<TaskId>, pool: usize) {
        self.last_task += 1;
        let who = Claimant { task: self.last_task, ancestors, run };
        self.tasks.insert(who.task, Task { who, pool, has_slot: false, held: Vec::new(), wants: None });
    }

    fn task(&mut self, id: TaskId) -> &mut Task {
        self.tasks.get_mut(&id).expect("a task that has ended was answered")
    }

    fn children(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.tasks.values().filter(move |it| it.who.ancestors.contains(&id)).map(|it| it.who.task)
    }

    /// The holders of the lock that a task wants, apart from itself and its ancestors.
    fn rivals(&self, id: TaskId) -> Vec<TaskId> {
        let Task { who, wants, .. } = &self.tasks[&id];
        let holders = self.tasks.values().filter(|it| wants.is_some_and(|name| it.held.contains(&name)));
        holders.map(|it| it.who.task).filter(|task| *task != id && !who.ancestors.contains(task)).collect()
    }

    fn waits_for_itself(&self, id: TaskId) -> bool {
        let mut reached = self.rivals(id);
        for place in 0.. {
            let Some(&task) = reached.get(place) else { break };
            for next in self.rivals(task).into_iter().chain(self.children(task)) {
                reached.extend((!reached.contains(&next)).then_some(next));
            }
        }
        reached.contains(&id)
    }

    fn feed(&mut self, input: Input<TaskId>) {
        for (id, answer) in self.table.handle(input) {
            let name = self.task(id).wants.expect("a request was answered twice");
            match answer {
                LockAnswer::Granted(value) => {
                    assert!(self.rivals(id).is_empty(), "two tasks hold {name}");
                    assert_eq!(value.as_i64(), self.values.get(&(self.tasks[&id].who.run, name)).copied());
                    self.task(id).held.push(name);
                }
                LockAnswer::Busy => assert!(!self.rivals(id).is_empty(), "{name} is free"),
                LockAnswer::Deadlock { .. } => {
                    assert!(self.waits_for_itself(id), "a wait that would end was refused");
                    self.deadlocks += 1;
                }
            }
            self.task(id).wants = None;
        }
        for (&id, _) in self.tasks.iter().filter(|(_, task)| task.wants.is_some()) {
            assert!(!self.rivals(id).is_empty(), "a task waits for a free lock");
            assert!(!self.waits_for_itself(id), "a task waits for ever");
        }
    }

    fn acquire(&mut self, id: TaskId) {
        let (name, wait) = (NAMES[self.random.usize(..NAMES.len())], self.random.u8(..4) > 0);
        let task = self.task(id);
        (task.wants, task.has_slot) = (Some(name), !wait);
        let by = task.who.clone();
        self.feed(Input::Acquire { name: name.into(), by, wait, reply: id });
    }

    fn release_or_end(&mut self, id: TaskId) {
        let Some(name) = self.task(id).held.pop() else { return self.end(id) };
        let value = self.random.bool().then(|| self.random.i64(..));
        self.values.extend(value.map(|value| ((self.tasks[&id].who.run, name), value)));
        self.feed(Input::Release { name: name.into(), task: id, value: value.map(Value::from) });
    }

    /// Its children go on for a while, as they do during a grace period.
    fn end(&mut self, id: TaskId) {
        let Task { who: Claimant { run, .. }, held, .. } = self.tasks.remove(&id).unwrap();
        self.values.retain(|(its_run, name), _| *its_run != run || !held.contains(name));
        self.feed(Input::TaskEnded(id));
        if self.tasks.values().all(|task| task.who.run != run) {
            self.values.retain(|(its_run, _), _| *its_run != run);
            self.feed(Input::RunEnded(run));
        }
    }

    /// Gives a slot to a task that waits for nothing else.
    fn schedule(&mut self) -> TaskId {
        let busy = |pool| self.tasks.values().filter(|it| it.pool == pool && it.has_slot).count();
        let can_run = |(id, task): &(&TaskId, &Task)| {
            task.wants.is_none()
                && self.children(**id).next().is_none()
                && (task.has_slot || busy(task.pool) < self.pools[task.pool])
        };
        let ready: Vec<TaskId> = self.tasks.iter().filter(can_run).map(|(&id, _)| id).collect();
        let id = self.random.choice(ready).expect("no task can go on");
        self.task(id).has_slot = true;
        id
    }

    fn step(&mut self) {
        if self.tasks.is_empty() || self.random.u8(..25) == 0 {
            let run = self.last_task;
            (0..self.random.usize(1..4)).for_each(|_| self.spawn(run, Vec::new(), self.pools.len() - 1));
        }
        let id = self.schedule();
        match self.random.u8(..20) {
            0 => self.pools.push(self.random.usize(1..4)),
            1 => {
                let victim = self.random.choice(self.tasks.keys().copied());
                self.end(victim.unwrap());
            }
            2 | 3 => {
                let task = self.task(id);
                task.has_slot = false;
                let (run, ancestors, pool) =
                    (task.who.run, [&task.who.ancestors[..], &[id]].concat(), task.pool);
                (0..self.random.usize(1..3)).for_each(|_| self.spawn(run, ancestors.clone(), pool));
            }
            4..13 => self.acquire(id),
            _ => self.release_or_end(id),
        }
    }
}

#[test]
fn locks_exclude_wake_every_waiter_and_leave_nothing_behind() {
    let mut deadlocks = 0;
    for seed in 0..300 {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        (0..120).for_each(|_| model.step());
        while !model.tasks.is_empty() {
            let id = model.schedule();
            model.release_or_end(id);
        }
        assert!(model.table.is_empty(), "{:?}", model.table);
        deadlocks += model.deadlocks;
    }
    assert!(deadlocks > 0, "no run took locks in opposite orders");
}

fn ask(table: &mut LockTable<TaskId>, task: TaskId, name: &str) -> Vec<(TaskId, LockAnswer)> {
    let by = Claimant { task, ancestors: Vec::new(), run: task };
    table.handle(Input::Acquire { name: name.into(), by, wait: true, reply: task })
}

#[test]
fn of_two_that_wait_for_each_other_the_later_is_refused() {
    let mut table = LockTable::new();
    for (task, name) in [(1, "a"), (2, "b"), (1, "b"), (3, "b")] {
        ask(&mut table, task, name);
    }
    assert_eq!(ask(&mut table, 2, "a"), [(2, LockAnswer::Deadlock { held: "b".into() })]);
    assert_eq!(table.handle(Input::TaskEnded(2)), [(1, LockAnswer::Granted(Value::Null))]);
    assert_eq!(table.handle(Input::RunEnded(1)), [(3, LockAnswer::Granted(Value::Null))]);
}
