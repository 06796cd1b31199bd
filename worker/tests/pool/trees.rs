//! Which processes end with a job, a worker or the supervisor, and which are left running.

use std::time::Duration;

use saltern_worker::{JobError, Ticket};

use crate::witness::Witnesses;
use crate::{Task, builder, echo_port, helper, kill, run, wait_until};

#[test]
fn cancelling_ends_a_jobs_processes_but_not_what_an_earlier_job_left() {
    let (pool, (port, witnesses)) = (builder().start(&1).unwrap(), Witnesses::listen());
    run(&pool, Task::Spawn { port, leave: true }).unwrap();
    let left = witnesses.next();
    for end in [Ticket::cancel, Ticket::kill] {
        let job = pool.submit(&Task::Spawn { port, leave: false });
        let (running, queued) = (witnesses.next(), pool.submit(&Task::Context));
        queued.ticket().cancel();
        assert!(matches!(queued.wait(), Err(JobError::Cancelled { started: false, .. })));
        end(job.ticket());
        assert!(matches!(job.wait(), Err(JobError::Cancelled { started: true, .. })));
        running.dies();
    }
    drop(pool);
    assert!(left.is_alive());
}

#[test]
fn a_deadline_ends_a_tree() {
    let (pool, (port, witnesses)) = (builder().start(&1).unwrap(), Witnesses::listen());
    // On a slow machine, the first deadlines pass before there is a tree to end.
    let grandchild = (0..8).find_map(|doublings| {
        let job =
            pool.job(&Task::Spawn { port, leave: false }).deadline(Duration::from_millis(250 << doublings));
        assert!(matches!(job.submit().wait(), Err(JobError::TimedOut { .. })));
        witnesses.next_if_there()
    });
    grandchild.unwrap().dies();
}

#[test]
fn a_killed_worker_costs_its_job_and_that_jobs_tree_and_no_more() {
    let (pool, (port, witnesses)) = (builder().start(&1).unwrap(), Witnesses::listen());
    let pid = run(&pool, Task::Pid).unwrap();
    run(&pool, Task::Spawn { port, leave: true }).unwrap();
    let left = witnesses.next();
    let [doomed, next] = [Task::Spawn { port, leave: false }, Task::Pid].map(|task| pool.submit(&task));
    let running = witnesses.next();
    kill(pid);
    assert!(matches!(doomed.wait(), Err(JobError::Crashed { .. })));
    assert_ne!(next.wait().unwrap(), pid);
    running.dies();
    assert!(left.is_alive());
}

#[test]
fn an_idle_workers_death_costs_nothing() {
    let pool = builder().start(&1).unwrap();
    kill(run(&pool, Task::Pid).unwrap());
    wait_until("the pool has noticed", || pool.status().workers.is_empty());
    assert_eq!((run(&pool, Task::Context).unwrap(), pool.status().crashed), (1, 0));
}

#[test]
#[ignore = "a process that another test starts"]
fn supervisor() {
    let Some(port) = echo_port() else { return };
    let pool = builder().socket_dir(".").start(&1).unwrap();
    run(&pool, Task::Connect(port)).unwrap();
    run(&pool, Task::Spawn { port, leave: true }).unwrap();
    std::io::stdin().read_line(&mut String::new()).unwrap();
    run(&pool, Task::Spawn { port, leave: false }).unwrap();
}

#[test]
fn workers_and_running_trees_die_with_the_supervisor() {
    let ((port, witnesses), folder) = (Witnesses::listen(), tempfile::tempdir().unwrap());
    let mut command = helper("trees::supervisor", port);
    let mut supervisor = command.current_dir(&folder).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let (worker, left) = (witnesses.next(), witnesses.next());
    drop(supervisor.stdin.take());
    let running = witnesses.next();
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    worker.dies();
    running.dies();
    assert!(left.is_alive());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "the socket is still there");
}
