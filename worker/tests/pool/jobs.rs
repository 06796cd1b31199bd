//! What jobs can do, and how they end.

use std::collections::HashSet;
use std::sync::mpsc;
use std::time::Duration;

use saltern_worker::{BuildError, Context, Error, Event, JobError, Pool, Scope, Worker};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};

use crate::{Task, builder, run};

#[test]
fn workers_are_reused_and_rebuilt_for_another_context() {
    let pool = builder().start(&1).unwrap();
    let (first, other) = (run(&pool, Task::Pid).unwrap(), Context::new(&2).unwrap());
    assert_ne!(first, u64::from(std::process::id()));
    assert_eq!(pool.job(&Task::Context).context(&other).submit().wait().unwrap(), 2);
    assert_eq!((run(&pool, Task::Context).unwrap(), run(&pool, Task::Pid).unwrap()), (1, first));
    assert_eq!(run(&pool, Task::Length("x".repeat(5 << 20))).unwrap(), 5 << 20);
}

#[test]
fn a_death_costs_one_job_and_is_explained() {
    let pool = builder().start(&1).unwrap();
    let jobs = [Task::Panic, Task::Exit, Task::Context].map(|task| pool.submit(&task));
    let [panic, exit, good] = jobs.map(|job| job.wait().map_err(|error| error.to_string()));
    assert!(
        panic.as_ref().is_err_and(|text| text.contains("status 101") && text.contains("on purpose")),
        "{panic:?}"
    );
    assert!(exit.is_err_and(|text| text.contains("exited with status 0")));
    assert_eq!((good, pool.status().crashed), (Ok(1), 2));
}

#[test]
fn a_deadline_keeps_the_output_of_a_job_that_heeds_it_and_kills_one_that_does_not() {
    let pool = builder().grace(Duration::from_secs(1)).start(&1).unwrap();
    let timed = |task| pool.job(&task).deadline(Duration::from_millis(50)).submit().wait();
    assert!(matches!(timed(Task::Sleep), Err(JobError::TimedOut { output: Some(0), .. })));
    assert!(matches!(timed(Task::Spin), Err(JobError::TimedOut { output: None, .. })));
    assert_eq!(run(&pool, Task::Context).unwrap(), 1);
}

#[test]
fn jobs_nest_in_a_pool_of_one() {
    assert_eq!(run(&builder().start(&1).unwrap(), Task::Fibonacci(6)).unwrap(), 8);
}

#[test]
fn workers_are_recycled_by_count_unless_a_lane_keeps_them() {
    let pool = builder().max_jobs(2).start(&1).unwrap();
    let distinct = |pid: &dyn Fn() -> u64| (0..6).map(|_| pid()).collect::<HashSet<_>>().len();
    assert_eq!(distinct(&|| run(&pool, Task::Pid).unwrap()), 3);
    let lane = pool.lane();
    assert_eq!(distinct(&|| pool.job(&Task::Pid).lane(&lane).submit().wait().unwrap()), 1);
    assert_eq!(distinct(&|| pool.job(&Task::Pid).isolated(true).submit().wait().unwrap()), 6);
}

#[test]
fn a_worker_over_its_memory_limit_is_killed() {
    let pool = builder().max_memory(100 << 20).start(&1).unwrap();
    assert!(matches!(run(&pool, Task::Hoard), Err(JobError::OverMemory { .. })));
}

#[test]
fn a_job_may_ask_its_owner() {
    let (pool, (sender, events)) = (builder().start(&1).unwrap(), mpsc::channel());
    pool.job(&Task::Ask).submit_to(&sender, |event| event);
    assert!(matches!(events.recv(), Ok(Event::Started { .. })));
    let Ok(Event::Asked(question)) = events.recv() else { panic!("no question") };
    assert_eq!(question.message.decode::<String>().unwrap(), "how many?");
    question.answer(&7_u64).unwrap();
    assert!(matches!(events.recv(), Ok(Event::Finished(Ok(7)))));
    assert_eq!(run(&pool, Task::Ask).unwrap(), 0);
}

#[test]
fn a_context_that_cannot_be_built_fails_its_jobs() {
    let error = run(&builder().start(&13).unwrap(), Task::Context).unwrap_err();
    assert_eq!(error.to_string(), "cannot build a worker: unlucky");
}

struct Forgotten;

impl Worker for Forgotten {
    type Context = ();
    type Job = ();
    type Output = ();

    fn build((): ()) -> Result<Self, BuildError> {
        Ok(Self)
    }

    fn run(&mut self, (): (), _: &Scope<Self>) {}
}

#[test]
fn a_forgotten_entry_is_an_error_and_no_storm() {
    assert!(matches!(Pool::<Forgotten>::builder().start(&()), Err(Error::NotEntered(_))));
    assert!(matches!(Pool::<Forgotten>::builder().head_start().start(&()), Err(Error::NotEntered(_))));
    let pool = Pool::<Forgotten>::builder().in_test().start(&()).unwrap();
    assert!(matches!(pool.submit(&()).wait(), Err(JobError::Unavailable(_))));
    assert_eq!(pool.status().started, 6);
}

#[test]
fn a_job_has_a_large_stack() {
    assert_eq!(run(&builder().start(&1).unwrap(), Task::FillStack(7 << 20)).unwrap(), 1);
}

#[test]
fn threads_of_a_job_may_ask_at_once() {
    let (pool, (sender, events)) = (builder().start(&1).unwrap(), mpsc::channel());
    pool.job(&Task::AskTogether(8)).submit_to(&sender, |event| event);
    let asked = |event| if let Event::Asked(question) = event { Some(question) } else { None };
    let questions: Vec<_> = events.iter().filter_map(asked).take(8).collect();
    for question in questions.into_iter().rev() {
        let length: usize = question.message.decode().unwrap();
        question.answer(&"x".repeat(length)).unwrap();
    }
    assert!(matches!(events.recv(), Ok(Event::Finished(Ok(8)))));
}

/// A log that blocks until the test reads it.
struct Log(mpsc::SyncSender<String>);

impl<S: tracing::Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &tracing::Event<'_>, _: layer::Context<'_, S>) {
        if event.metadata().target() == "saltern_worker::job" {
            let mut line = event.metadata().level().to_string();
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                line += &format!(" {field}={value:?}");
            });
            self.0.send(line).unwrap();
        }
    }
}

#[test]
fn events_reach_the_parents_log_and_a_blocked_log_is_not_blamed_on_the_worker() {
    let (sender, lines) = mpsc::sync_channel(0);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Log(sender))).unwrap();
    let heartbeat = Duration::from_secs(1);
    let pool = builder().heartbeat(heartbeat).start(&1).unwrap();
    let job = pool.job(&Task::Log).label("chatty").submit();
    std::thread::sleep(heartbeat * 2);
    assert_eq!(lines.recv().unwrap(), r#"WARN message=hello count=3 job="chatty" origin="pool""#);
    std::thread::sleep(heartbeat * 2);
    job.ticket().cancel();
    assert!(matches!(job.wait(), Err(JobError::Cancelled { output: Some(0), .. })));
}

#[test]
fn a_closed_pool_runs_nothing() {
    let pool = builder().start(&1).unwrap();
    assert_eq!(run(&pool, Task::Context).unwrap(), 1);
    pool.close();
    assert!(matches!(run(&pool, Task::Context), Err(JobError::Cancelled { started: false, .. })));
}

#[test]
#[cfg(unix)]
fn a_closed_pool_has_no_socket_even_before_it_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let sockets = || folder.path().read_dir().unwrap().count();
    for has_ready_worker in [true, false] {
        let pool = builder().socket_dir(folder.path()).warm(1).start(&1).unwrap();
        if has_ready_worker {
            run(&pool, Task::Context).unwrap();
        }
        assert_eq!(sockets(), 1);
        pool.close();
        assert_eq!(sockets(), 0);
        drop(pool);
        assert_eq!(sockets(), 0, "a worker that was starting has made another");
    }
}

#[test]
fn a_job_learns_that_its_answer_is_too_large() {
    let (pool, (sender, events)) = (builder().start(&1).unwrap(), std::sync::mpsc::channel());
    pool.job(&Task::AskTooMuch).submit_to(&sender, |event| event);
    let limit = events.iter().find_map(|event| match event {
        saltern_worker::Event::Asked(question) => {
            let error = question.answer(&"x".repeat(saltern_ipc::MAX_FRAME)).unwrap_err();
            assert!(error.to_string().ends_with("(256 MiB)"), "{error}");
            None
        }
        saltern_worker::Event::Finished(limit) => Some(limit.unwrap()),
        _ => None,
    });
    assert_eq!(limit.unwrap().div_ceil(1 << 20), 256);
}
