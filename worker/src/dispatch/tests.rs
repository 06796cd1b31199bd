//! Random worlds, in which workers start late, crash, hang and nest.

use std::collections::HashSet;

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Fake {
    Starting,
    Idle,
    Running(JobId),
    Parked(JobId, JobId),
    Answered(JobId),
    Dying,
}

struct World {
    random: fastrand::Rng,
    dispatcher: Dispatcher,
    now: Time,
    workers: BTreeMap<WorkerId, Fake>,
    depths: Vec<u32>,
    /// Of each job, and of each worker.
    enclosures: (Vec<Option<u64>>, HashMap<WorkerId, Option<u64>>),
    dispatched: HashSet<JobId>,
    finished: HashMap<JobId, Verdict>,
}

fn limits(workers: usize) -> Limits {
    let (grace, heartbeat) = (Duration::from_secs(2), Duration::from_secs(10));
    Limits {
        workers,
        warm: 0,
        starting: 2,
        idle_timeout: None,
        max_jobs: None,
        max_memory: None,
        grace,
        heartbeat,
    }
}

impl World {
    fn new(seed: u64, limits: Limits) -> Self {
        let (random, dispatcher) = (fastrand::Rng::with_seed(seed), Dispatcher::new(limits));
        let (workers, depths, enclosures, dispatched, finished) = Default::default();
        Self { random, dispatcher, now: Time::ZERO, workers, depths, enclosures, dispatched, finished }
    }

    fn feed(&mut self, input: Input) {
        self.dispatcher.handle(input, self.now);
        while let Some(action) = self.dispatcher.next_action() {
            match action {
                Action::Start(worker, job) => {
                    assert!(self.workers.insert(worker, Fake::Starting).is_none());
                    self.enclosures.1.insert(worker, job.and_then(|job| self.enclosures.0[job as usize]));
                }
                Action::Run(worker, job) => {
                    assert!(self.dispatched.insert(job), "job {job} ran twice");
                    let of_job = self.enclosures.0.get(job as usize).copied().flatten();
                    assert_eq!(of_job, self.enclosures.1[&worker], "job {job} is in the wrong enclosure");
                    assert!(self.workers.insert(worker, Fake::Running(job)) == Some(Fake::Idle));
                }
                Action::Answer(worker, _) => {
                    if let Fake::Answered(job) = self.workers[&worker] {
                        self.workers.insert(worker, Fake::Running(job));
                    }
                }
                Action::Dismiss(worker) | Action::Kill(worker) => {
                    self.workers.insert(worker, Fake::Dying);
                }
                Action::Finish(job, verdict) => assert!(self.finished.insert(job, verdict).is_none()),
                Action::Stop(..) | Action::Ping(_) => {}
            }
        }
        let running = self.workers.values().filter(|fake| matches!(fake, Fake::Running(_))).count();
        assert!(running <= self.dispatcher.limits.workers);
    }

    fn submit(&mut self, parent: Option<JobId>) -> JobId {
        let (job, depth) = (self.depths.len() as JobId, parent.map_or(0, |it| self.depths[it as usize] + 1));
        self.depths.push(depth);
        let lane = (self.random.u8(..4) == 0).then(|| self.random.u64(..2));
        let deadline = (self.random.u8(..4) == 0).then(|| Duration::from_millis(self.random.u64(..3000)));
        let (context, isolated) = (self.random.u64(..2), self.random.u8(..5) == 0);
        let enclosure = (self.random.u8(..4) == 0).then(|| self.random.u64(..3));
        self.enclosures.0.push(enclosure);
        self.feed(Input::Submit(
            job,
            Terms { context, lane, deadline, isolated, enclosure, depth, parent, bounced: false },
        ));
        job
    }

    fn step(&mut self, worker: WorkerId) {
        let unlucky = self.random.u8(..10) == 0;
        let (next, input) = match self.workers[&worker] {
            fake if unlucky || fake == Fake::Dying => {
                self.workers.remove(&worker);
                let shortage = self.random.bool();
                return self.feed(Input::Exited { worker, unread: false, shortage });
            }
            Fake::Starting => (Fake::Idle, Input::Ready(worker)),
            Fake::Running(job) if self.depths[job as usize] < 3 && self.random.u8(..4) == 0 => {
                self.workers.insert(worker, Fake::Parked(job, self.depths.len() as JobId));
                self.feed(Input::Park(worker));
                self.submit(Some(job));
                return;
            }
            Fake::Running(_) => (Fake::Idle, Input::Done { worker, memory: 0 }),
            Fake::Parked(job, child) if self.finished.contains_key(&child) => {
                (Fake::Answered(job), Input::Unpark { job, question: 0 })
            }
            same => (same, Input::Pong { worker, memory: 0 }),
        };
        self.workers.insert(worker, next);
        self.feed(input);
    }

    fn advance(&mut self, span: Duration) {
        self.now += span;
        if self.dispatcher.next_tick().is_some_and(|time| time <= self.now) {
            self.feed(Input::Tick);
        }
    }
}

#[test]
fn every_job_ends_once_within_the_cap() {
    for seed in 0..300 {
        let limits =
            Limits { warm: seed as usize % 2, max_jobs: Some(1 + seed % 5), ..limits(1 + seed as usize % 4) };
        let mut world = World::new(seed, limits);
        for round in 0.. {
            assert!(round < 5000, "seed {seed} is stuck");
            match world.random.u8(..12) {
                0..4 if round < 100 => drop(world.submit(None)),
                4 if round < 100 => {
                    let (job, at_once) = (world.random.u64(..40), world.random.bool());
                    world.feed(Input::Cancel { job, at_once });
                }
                5 if round < 100 => {
                    world.feed(if round % 2 == 0 { Input::CloseLane(0) } else { Input::Shortage })
                }
                6 => world.advance(Duration::from_millis(400)),
                _ => {
                    let worker = world.random.choice(world.workers.keys().copied());
                    worker.into_iter().for_each(|worker| world.step(worker));
                }
            }
            if round >= 100 && world.finished.len() == world.depths.len() {
                break;
            }
        }
    }
}

#[test]
fn workers_that_never_come_up_fail_the_queue_after_a_few_tries() {
    let mut world = World::new(0, limits(4));
    world.feed(Input::Submit(0, Terms::default()));
    while world.finished.is_empty() {
        if let Some((worker, _)) = world.workers.pop_first() {
            world.feed(Input::Exited { worker, unread: false, shortage: false });
        }
        world.advance(Duration::from_millis(10));
    }
    assert_eq!((world.finished[&0], world.dispatcher.last_worker), (Verdict::Unavailable, 6));
    assert_eq!(world.dispatcher.next_tick(), None);
}

#[test]
fn a_job_that_a_dying_idle_worker_never_read_goes_to_another() {
    let mut dispatcher = Dispatcher::new(limits(1));
    let inputs = [
        Input::Submit(0, Terms::default()),
        Input::Ready(1),
        Input::Done { worker: 1, memory: 0 },
        Input::Submit(1, Terms::default()),
        Input::Exited { worker: 1, unread: true, shortage: false },
        Input::Ready(2),
    ];
    inputs.into_iter().for_each(|input| dispatcher.handle(input, Time::ZERO));
    assert_eq!(dispatcher.actions.back(), Some(&Action::Run(2, 1)));
}

#[test]
fn a_job_that_fresh_workers_die_before_reading_is_offered_twice_and_no_more() {
    let mut dispatcher = Dispatcher::new(limits(1));
    dispatcher.handle(Input::Submit(0, Terms::default()), Time::ZERO);
    for worker in [1, 2] {
        dispatcher.handle(Input::Ready(worker), Time::ZERO);
        assert_eq!(dispatcher.actions.back(), Some(&Action::Run(worker, 0)));
        dispatcher.handle(Input::Exited { worker, unread: true, shortage: false }, Time::ZERO);
    }
    assert_eq!(dispatcher.actions.back(), Some(&Action::Finish(0, Verdict::Crashed)));
}

#[test]
fn a_busy_pool_regains_its_slots_once_a_shortage_is_over() {
    let mut world = World::new(0, limits(8));
    (0..20).for_each(|job| world.feed(Input::Submit(job, Terms::default())));
    let mut running_after = |tenths, is_short: bool| {
        for _ in 0..tenths {
            if is_short {
                world.feed(Input::Shortage);
            }
            world.advance(Duration::from_millis(100));
            let starting = world.workers.iter().find(|(_, fake)| **fake == Fake::Starting);
            if let Some((&worker, _)) = starting {
                world.workers.insert(worker, Fake::Idle);
                world.feed(Input::Ready(worker));
            }
        }
        world.dispatched.len()
    };
    assert_eq!([running_after(30, true), running_after(40, false)], [1, 8]);
}

/// A pool with a long queue. Its first start took 2 ms, and the next two end at 20 ms, after `start`. Just
/// before that, a job ends after `job`.
fn after_three_starts(start: u64, job: u64) -> Dispatcher {
    let mut inputs = vec![(0, Input::Submit(0, Terms::default())), (2, Input::Ready(1))];
    inputs
        .extend([(3, Input::Done { worker: 1, memory: 0 }), (19 - job, Input::Submit(1, Terms::default()))]);
    inputs.extend((2..1000).map(|job| (20 - start, Input::Submit(job, Terms::default()))));
    inputs.extend([(19, Input::Done { worker: 1, memory: 0 }), (20, Input::Ready(2)), (20, Input::Ready(3))]);
    let mut dispatcher = Dispatcher::new(limits(64));
    inputs.into_iter().for_each(|(millis, input)| dispatcher.handle(input, Duration::from_millis(millis)));
    dispatcher
}

#[test]
fn more_workers_start_at_once_unless_starts_are_slow_and_jobs_are_brief() {
    let started = |(start, job)| after_three_starts(start, job).last_worker;
    assert_eq!([(3, 2), (5, 10), (5, 4)].map(started), [5, 5, 3]);
}

#[test]
fn brief_jobs_hold_back_the_next_start_only_for_a_while() {
    let mut dispatcher = after_three_starts(5, 4);
    let grows_at = |&millis: &u64| {
        dispatcher.handle(Input::Done { worker: 1, memory: 0 }, Duration::from_millis(millis));
        dispatcher.last_worker > 3
    };
    assert_eq!((21..200).find(grows_at), Some(52));
}

#[test]
fn the_next_start_is_held_back_no_more_once_the_queue_stands_still() {
    let mut dispatcher = after_three_starts(5, 4);
    assert_eq!(dispatcher.next_tick(), Some(Duration::from_millis(24)));
    dispatcher.handle(Input::Tick, Duration::from_millis(24));
    assert_eq!(dispatcher.last_worker, 5);
}
