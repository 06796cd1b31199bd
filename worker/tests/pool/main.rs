//! The pool with real processes, which really crash and hang.

#[cfg(target_os = "linux")]
mod confinement;
mod futures;
mod jobs;
mod trees;
#[cfg(unix)]
mod unix;
mod vigil;
mod witness;

use std::hint::black_box;
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use saltern_worker::{BuildError, Builder, JobError, Pool, Scope, Worker};
use serde::{Deserialize, Serialize};

saltern_worker::test_entry!(Subject);

struct Subject(u64);

#[derive(Clone, Serialize, Deserialize)]
enum Task {
    Context,
    Pid,
    Panic,
    Exit,
    Abort,
    Spin,
    Sleep,
    Hoard,
    Log,
    Ask,
    AskTogether(usize),
    /// Yields the limit that the answer was over.
    AskTooMuch,
    Length(String),
    Fibonacci(u64),
    FillStack(usize),
    /// Makes the worker itself report to this port.
    Connect(u16),
    /// Starts a process whose child reports to this port, and waits for it unless told to leave it.
    Spawn {
        port: u16,
        leave: bool,
    },
    /// Yields the script's exit status.
    Shell(String),
    /// Yields the sum of what these yield as nested jobs.
    Nest(Vec<Task>),
}

impl Worker for Subject {
    type Context = u64;
    type Job = Task;
    type Output = u64;

    fn build(context: u64) -> Result<Self, BuildError> {
        if context == 13 { Err("unlucky".into()) } else { Ok(Self(context)) }
    }

    fn run(&mut self, task: Task, scope: &Scope<Self>) -> u64 {
        let control = scope.control();
        let sleep = || control.sleep(Duration::from_secs(600)).into();
        match task {
            Task::Context => self.0,
            Task::Pid => std::process::id().into(),
            Task::Panic => panic!("on purpose"),
            Task::Exit => std::process::exit(0),
            Task::Abort => std::process::abort(),
            Task::Spin => loop {
                thread::park();
            },
            Task::Sleep => sleep(),
            Task::Hoard => {
                let _hoard = black_box(vec![1_u8; 200 << 20]);
                sleep()
            }
            Task::Log => {
                tracing::warn!(count = 3, "hello");
                sleep()
            }
            Task::Ask => control.ask(&"how many?").unwrap_or(0),
            Task::AskTooMuch => match control.ask::<_, String>(&()) {
                Err(saltern_worker::Error::Message(saltern_ipc::Error::TooLarge { limit, .. })) => {
                    limit as u64
                }
                _ => 0,
            },
            Task::AskTogether(count) => thread::scope(|threads| {
                let ask = |length| {
                    threads.spawn(move || control.ask::<_, String>(&length).unwrap().len() == length)
                };
                let askers: Vec<_> = (0..count).map(|index| ask(index * 100_000)).collect();
                askers.into_iter().map(|asker| u64::from(asker.join().unwrap())).sum()
            }),
            Task::Length(text) => text.len() as u64,
            Task::Fibonacci(n @ 0..2) => n,
            Task::Fibonacci(n) => {
                let parts = scope.run_all(&[Task::Fibonacci(n - 1), Task::Fibonacci(n - 2)]).unwrap();
                parts.into_iter().map(Result::unwrap).sum()
            }
            Task::FillStack(bytes) => fill_stack(bytes).into(),
            Task::Connect(port) => {
                let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
                thread::spawn(move || std::io::copy(&mut &stream, &mut &stream));
                0
            }
            Task::Spawn { port, leave } => {
                let mut tree = control.spawn(&mut helper("parent_of_echo", port)).unwrap();
                if !leave {
                    tree.child.wait().unwrap();
                }
                0
            }
            Task::Shell(script) => {
                let mut tree = control.spawn(Command::new("sh").args(["-c", &script])).unwrap();
                tree.wait().unwrap().code().unwrap_or(255) as u64
            }
            Task::Nest(tasks) => scope.run_all(&tasks).into_iter().flatten().flatten().sum(),
        }
    }
}

fn fill_stack(bytes: usize) -> u8 {
    let page = [1; 64 << 10];
    let deeper = bytes.checked_sub(black_box(&page).len()).map_or(1, fill_stack);
    deeper & black_box(&page)[0]
}

fn builder() -> Builder<Subject> {
    Pool::builder().in_test().workers(1).grace(Duration::from_millis(200))
}

fn run(pool: &Pool<Subject>, task: Task) -> Result<u64, JobError<u64>> {
    pool.submit(&task).wait()
}

/// Runs one of the ignored tests as a process.
fn helper(name: &str, port: u16) -> Command {
    let mut command = saltern_worker::self_command().unwrap();
    command.args(["--exact", "--ignored", name]).env("ECHO_PORT", port.to_string());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn echo_port() -> Option<u16> {
    std::env::var("ECHO_PORT").ok()?.parse().ok()
}

/// Ends when the test hangs up, so that no failure leaves it behind.
#[test]
#[ignore = "a process that other tests start"]
fn echo() {
    let Some(port) = echo_port() else { return };
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let _ = std::io::copy(&mut &stream, &mut &stream);
}

#[test]
#[ignore = "a process that other tests start"]
fn parent_of_echo() {
    let Some(port) = echo_port() else { return };
    helper("echo", port).status().unwrap();
}

/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(unix)]
fn signal(pid: u64, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal).unwrap();
}

fn kill(pid: u64) {
    #[cfg(unix)]
    signal(pid, nix::sys::signal::SIGKILL);
    #[cfg(windows)]
    assert!(
        Command::new("taskkill").args(["/f", "/pid", &pid.to_string()]).output().unwrap().status.success()
    );
}
