//! The pool's own cost, on a job that does nothing.
//!
//! `cargo bench -p saltern-worker --features versus-procspawn` measures procspawn beside it. A word after `--`
//! picks the rows that contain it, for a profiler.

use std::time::Instant;

use saltern_worker::{BuildError, Pool, Scope, Worker};

const WORKERS: usize = 2;
const JOBS: u64 = 10_000;

/// Each figure is the median of this many rounds.
const ROUNDS: usize = 7;
const STARTS: usize = 51;

trait Subject {
    fn start() -> Self;

    /// Queues a job, and returns the means to wait for its result.
    fn queue(&self, number: u64) -> impl FnOnce() -> u64;

    fn stop(self);
}

struct Double;

impl Worker for Double {
    type Context = ();
    type Job = u64;
    type Output = u64;

    fn build((): ()) -> Result<Self, BuildError> {
        Ok(Self)
    }

    fn run(&mut self, number: u64, _: &Scope<Self>) -> u64 {
        number * 2
    }
}

impl Subject for Pool<Double> {
    fn start() -> Self {
        Self::builder().workers(WORKERS).start(&()).unwrap()
    }

    fn queue(&self, number: u64) -> impl FnOnce() -> u64 {
        let job = self.submit(&number);
        || job.wait().unwrap()
    }

    fn stop(self) {}
}

#[cfg(feature = "versus-procspawn")]
impl Subject for procspawn::Pool {
    fn start() -> Self {
        Self::new(WORKERS).unwrap()
    }

    fn queue(&self, number: u64) -> impl FnOnce() -> u64 {
        let job = self.spawn(number, |number| number * 2);
        || job.join().unwrap()
    }

    fn stop(self) {
        self.shutdown();
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn median(rounds: usize, measure: impl FnMut() -> f64) -> f64 {
    let mut figures: Vec<_> = std::iter::repeat_with(measure).take(rounds).collect();
    figures.sort_by(f64::total_cmp);
    figures[rounds / 2]
}

fn one_at_a_time(pool: &impl Subject) {
    (0..JOBS).for_each(|number| assert_eq!(pool.queue(number)(), number * 2));
}

/// In batches, since procspawn holds descriptors for each job in its queue.
fn many_at_a_time(pool: &impl Subject) {
    const BATCH: u64 = 100;
    for _ in 0..JOBS / BATCH {
        let jobs: Vec<_> = (0..BATCH).map(|number| (number, pool.queue(number))).collect();
        jobs.into_iter().for_each(|(number, wait)| assert_eq!(wait(), number * 2));
    }
}

fn seconds_per_job<P: Subject>(run: fn(&P)) -> f64 {
    let pool = P::start();
    let figure = median(ROUNDS, || seconds(|| run(&pool)));
    pool.stop();
    figure / JOBS as f64
}

fn seconds_to_first_result<P: Subject>() -> f64 {
    let mut pool = None;
    let figure = seconds(|| assert_eq!(pool.insert(P::start()).queue(1)(), 2));
    pool.into_iter().for_each(P::stop);
    figure
}

fn report<P: Subject>(name: &str) {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let row = |what: &str, measure: fn() -> String| {
        let label = format!("{name} {what}");
        if label.contains(&filter) {
            println!("{label:<30}{}", measure());
        }
    };
    row("round trip", || format!("{:>9.1} µs", seconds_per_job::<P>(one_at_a_time) * 1e6));
    row("throughput", || format!("{:>9.0} jobs/s", 1.0 / seconds_per_job::<P>(many_at_a_time)));
    row("first result", || format!("{:>9.2} ms", median(STARTS, seconds_to_first_result::<P>) * 1e3));
}

fn main() {
    saltern_worker::enter::<Double>();
    #[cfg(feature = "versus-procspawn")]
    procspawn::init();

    report::<Pool<Double>>("saltern-worker");
    #[cfg(feature = "versus-procspawn")]
    report::<procspawn::Pool>("procspawn");
}
