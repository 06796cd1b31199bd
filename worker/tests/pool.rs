//! The pool with real processes, which really crash and hang.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use saltern_worker::{BuildError, Builder, Context, Error, Event, JobError, Pool, Scope, Worker};
use serde::{Deserialize, Serialize};

saltern_worker::test_entry!(Subject);

struct Subject(u64);

#[derive(Clone, Serialize, Deserialize)]
enum Task {
    Context,
    Pid,
    Panic,
    Exit,
    Spin,
    Sleep,
    Hoard,
    Ask,
    Length(String),
    Fibonacci(u64),
    /// Starts a process that holds a connection to this port, and waits for it unless told to leave it.
    Spawn {
        port: u16,
        leave: bool,
    },
}

impl Worker for Subject {
    type Context = u64;
    type Job = Task;
    type Output = u64;

    fn build(context: u64) -> Result<Self, BuildError> {
        if context == 13 { Err("unlucky".into()) } else { Ok(Self(context)) }
    }

    fn run(&mut self, task: Task, scope: &Scope<Self>) -> u64 {
        match task {
            Task::Context => self.0,
            Task::Pid => std::process::id().into(),
            Task::Panic => panic!("on purpose"),
            Task::Exit => std::process::exit(0),
            Task::Spin => loop {
                std::thread::park();
            },
            Task::Sleep => scope.control().sleep(Duration::from_secs(600)).into(),
            Task::Hoard => {
                let hoard = std::hint::black_box(vec![1_u8; 200 << 20]);
                scope.control().sleep(Duration::from_secs(600));
                hoard.len() as u64
            }
            Task::Ask => scope.control().ask(&"how many?").unwrap_or(0),
            Task::Length(text) => text.len() as u64,
            Task::Fibonacci(n @ 0..2) => n,
            Task::Fibonacci(n) => {
                let parts = scope.run_all(&[Task::Fibonacci(n - 1), Task::Fibonacci(n - 2)]).unwrap();
                parts.into_iter().map(Result::unwrap).sum()
            }
            Task::Spawn { port, leave } => {
                let mut command = saltern_worker::self_command().unwrap();
                command.args(["--exact", "--ignored", "echo"]).env("PORT", port.to_string());
                let mut tree =
                    scope.control().spawn(command.stdout(Stdio::null()).stderr(Stdio::null())).unwrap();
                if !leave {
                    tree.child.wait().unwrap();
                }
                0
            }
        }
    }
}

#[test]
#[ignore = "a process that other tests start"]
fn echo() {
    let Ok(port) = std::env::var("PORT") else { return };
    let stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    let _ = std::io::copy(&mut &stream, &mut &stream);
}

fn is_alive(mut stream: &TcpStream) -> bool {
    let _ = std::io::Write::write_all(&mut stream, b"there?\n");
    BufReader::new(stream).lines().next().is_some_and(|line| line.is_ok())
}

fn builder() -> Builder<Subject> {
    Pool::builder().in_test().workers(1).grace(Duration::from_millis(200))
}

fn run(pool: &Pool<Subject>, task: Task) -> Result<u64, JobError<u64>> {
    pool.submit(&task).wait()
}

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
fn cancelling_ends_a_jobs_processes_but_not_what_an_earlier_job_left() {
    let (pool, listener) = (builder().start(&1).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    run(&pool, Task::Spawn { port, leave: true }).unwrap();
    let left = listener.accept().unwrap().0;
    for end in [saltern_worker::Ticket::cancel, saltern_worker::Ticket::kill] {
        let job = pool.submit(&Task::Spawn { port, leave: false });
        let (mut running, queued) = (listener.accept().unwrap().0, pool.submit(&Task::Context));
        queued.ticket().cancel();
        assert!(matches!(queued.wait(), Err(JobError::Cancelled { started: false, .. })));
        end(job.ticket());
        assert!(matches!(job.wait(), Err(JobError::Cancelled { started: true, .. })));
        assert!(!std::io::Read::read(&mut running, &mut [0]).is_ok_and(|count| count > 0));
    }
    drop(pool);
    assert!(is_alive(&left));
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
    let pool = Pool::<Forgotten>::builder().in_test().start(&()).unwrap();
    assert!(matches!(pool.submit(&()).wait(), Err(JobError::Unavailable(_))));
    assert_eq!(pool.status().started, 6);
}
