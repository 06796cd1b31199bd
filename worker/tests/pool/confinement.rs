//! Limits, sandboxes and costs as terms of a job.

use std::time::Duration;

use saltern_worker::{Enclosure, JobError, Limit, Limits, Sandbox, Term};

use crate::{Task, builder, run};

fn memory(mebibytes: u64) -> Limits {
    Limits { memory: Some(mebibytes << 20), ..Limits::default() }
}

fn shell(script: &str) -> Task {
    Task::Shell(script.into())
}

#[test]
fn a_job_that_hits_a_limit_fails_alone() {
    let pool = builder().start(&1).unwrap();
    let ordinary = run(&pool, Task::Pid).unwrap();
    let few = Limits { processes: Some(12), ..Limits::default() };
    for (task, limits, hit) in [
        (Task::Hoard, memory(64), Limit::Memory(64 << 20)),
        (shell("for n in $(seq 20); do sleep 600 & done; wait"), few, Limit::Processes(12)),
    ] {
        let result = pool.job(&task).limits(limits).submit().wait();
        assert!(matches!(result, Err(JobError::OverLimit { limit, .. }) if limit == hit), "{result:?}");
        assert_ne!(pool.job(&Task::Pid).limits(limits).submit().wait().unwrap(), ordinary);
    }
    assert_eq!(run(&pool, Task::Context).unwrap(), 1);
}

#[test]
fn nested_jobs_count_together() {
    let pool = builder().workers(2).start(&1).unwrap();
    let result = pool.job(&Task::Nest(vec![Task::Hoard; 2])).limits(memory(300)).submit().wait();
    assert_eq!(result.unwrap_err().to_string(), "hit the limit 'memory: 300M'");
}

#[test]
fn an_enclosure_keeps_a_lanes_worker_and_stays_failed() {
    let pool = builder().start(&1).unwrap();
    let (lane, outer) = (pool.lane(), Enclosure::new(memory(64), &Sandbox::default(), None));
    let within = |task| pool.job(&task).lane(&lane).within(&outer);
    let pids = [(); 2].map(|()| within(Task::Pid).submit().wait().unwrap());
    assert_eq!(pids[0], pids[1]);
    for job in [within(Task::Hoard).limits(memory(1024)), within(Task::Pid)] {
        assert_eq!(job.submit().wait().unwrap_err().to_string(), "hit the limit 'memory: 64M'");
    }
}

#[test]
fn a_term_that_cannot_be_enforced_is_named_and_nothing_runs() {
    let (pool, folder) = (builder().start(&1).unwrap(), tempfile::tempdir().unwrap());
    let touch = shell(&format!("touch {}/ran", folder.path().display()));
    let missing = Sandbox { write: Some(vec![folder.path().join("missing")]), ..Sandbox::default() };
    let tiny = Limits { cpu: Some(0.1), ..Limits::default() };
    for (job, term) in
        [(pool.job(&touch).sandbox(missing), Term::Write), (pool.job(&touch).limits(tiny), Term::Cpu)]
    {
        assert!(matches!(job.submit().wait(), Err(JobError::Unenforceable(refusal)) if refusal.term == term));
    }
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn a_sandbox_holds_for_nested_jobs_or_else_runs_none() {
    let (pool, folder) = (builder().start(&1).unwrap(), tempfile::tempdir().unwrap());
    let [open, shut, outside] = ["open", "open/deep/shut", "."].map(|name| folder.path().join(name));
    std::fs::create_dir_all(&shut).unwrap();
    let sandbox = Sandbox { write: Some(vec![open.clone()]), read_only: vec![shut.clone()], network: false };
    let script = "mv open/deep open/away; for it in open open/deep/shut .; do touch $it/new; done; true";
    let task = Task::Nest(vec![shell(&format!("cd {}; {script}", folder.path().display()))]);
    // Under a test harness a worker has two threads, and so only root can make namespaces.
    let has_run = match pool.job(&task).sandbox(sandbox).submit().wait() {
        Err(JobError::Unenforceable(_)) => false,
        result => result.unwrap() == 0,
    };
    assert!(shut.is_dir());
    assert_eq!([open, shut, outside].map(|it| it.join("new").exists()), [has_run, false, false]);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "only Linux can set a peak back")]
fn each_job_of_a_worker_has_its_own_cost() {
    let pool = builder().start(&1).unwrap();
    let cost = |task| {
        let job = pool.job(&task).measured(true).submit();
        let ticket = job.ticket().clone();
        job.wait().unwrap();
        ticket.usage().unwrap()
    };
    let fill = |mebibytes: u64| cost(shell(&format!("dd if=/dev/zero of=/dev/null count=1 bs={mebibytes}M")));
    let (large, smaller, idle) = (fill(120), fill(60), cost(Task::Context));
    assert!(large.cpu > idle.cpu && large.cpu > Duration::ZERO, "{large:?} {idle:?}");
    for (usage, range) in [(large, 120..160), (smaller, 60..100), (idle, 1..40)] {
        assert!(range.contains(&(usage.peak_memory >> 20)), "{usage:?}");
    }
}
