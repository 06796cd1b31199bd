//! Signals, limits and upgrades.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::SIGSTOP;
use saltern_worker::JobError;

use crate::witness::Witnesses;
use crate::{Task, builder, run, signal};

const LINUX: bool = cfg!(all(target_os = "linux", not(feature = "portable")));

/// Runs a test of this program in a shell, after `setup`, which may point `$program` at a copy.
fn rerun(setup: &str, test: &str, folder: &Path) {
    let script = format!(r#"program=$0; {setup}; RERUN=1 exec "$program" --exact --include-ignored {test}"#);
    let mut shell = Command::new("sh");
    let output =
        shell.args(["-ec", &script]).arg(std::env::current_exe().unwrap()).current_dir(folder).output();
    let output = output.unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("ok. 1 passed"), "{text}{}", String::from_utf8_lossy(&output.stderr));
}

fn echo_script(port: u16) -> String {
    format!("env ECHO_PORT={port} '{}' --exact --ignored echo", std::env::current_exe().unwrap().display())
}

#[test]
fn a_fatal_signal_is_named() {
    let error = run(&builder().start(&1).unwrap(), Task::Abort).unwrap_err().to_string();
    assert!(error.contains("killed by signal 6 (SIGABRT)"), "{error}");
}

#[test]
fn a_stopped_worker_misses_its_heartbeat_even_with_a_large_job_on_its_way() {
    let pool = builder().heartbeat(Duration::from_secs(1)).start(&1).unwrap();
    signal(run(&pool, Task::Pid).unwrap(), SIGSTOP);
    assert!(matches!(run(&pool, Task::Length("x".repeat(8 << 20))), Err(JobError::Unresponsive)));
    assert_eq!(run(&pool, Task::Context).unwrap(), 1);
}

#[test]
fn a_tree_is_ended_though_it_ignores_term_or_leaves_the_session() {
    let (pool, (port, witnesses)) = (builder().start(&1).unwrap(), Witnesses::listen());
    for prefix in ["trap '' TERM;"].into_iter().chain(LINUX.then_some("trap '' TERM; setsid")) {
        let job = pool.submit(&Task::Shell(format!("{prefix} {}; true", echo_script(port))));
        let stubborn = witnesses.next();
        job.ticket().cancel();
        stubborn.dies();
        assert!(matches!(job.wait(), Err(JobError::Cancelled { .. })));
    }
}

#[test]
#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn a_detached_process_ends_with_its_own_job_and_with_no_later_one() {
    let (pool, (port, witnesses)) = (builder().start(&1).unwrap(), Witnesses::listen());
    let detach = format!("(env -i setsid {} >/dev/null 2>&1 &)", echo_script(port));
    run(&pool, Task::Shell(detach.clone())).unwrap();
    let service = witnesses.next();
    for end in [saltern_worker::Ticket::cancel, saltern_worker::Ticket::kill] {
        let job = pool.submit(&Task::Shell(format!("{detach}; sleep 600")));
        let detached = witnesses.next();
        end(job.ticket());
        detached.dies();
    }
    drop(pool);
    assert!(service.is_alive());
}

#[test]
fn suspending_stops_a_jobs_processes_for_the_while() {
    let (pool, (port, witnesses)) = (builder().start(&1).unwrap(), Witnesses::listen());
    pool.submit(&Task::Spawn { port, leave: false });
    let running = witnesses.next();
    let is_silent = || !running.answers_within(Duration::from_millis(100));
    pool.suspend(|| crate::wait_until("it stops answering", is_silent));
    assert!(running.is_alive());
}

#[test]
fn a_job_has_a_large_stack_under_a_small_limit() {
    rerun("ulimit -s 1024", "jobs::a_job_has_a_large_stack", Path::new("/"));
}

#[test]
fn commands_inherit_no_ignored_signal_and_no_stray_descriptor() {
    if std::env::var_os("RERUN").is_none() {
        let name = "unix::commands_inherit_no_ignored_signal_and_no_stray_descriptor";
        return rerun("trap '' HUP INT TERM VTALRM; exec 7</dev/null", name, Path::new("/"));
    }
    let pool = builder().start(&1).unwrap();
    for name in ["HUP", "INT", "TERM", "VTALRM", "PIPE"] {
        assert_eq!(run(&pool, Task::Shell(format!("kill -{name} $$"))).unwrap(), 255, "{name}");
    }
    for descriptor in 3..10 {
        assert_ne!(run(&pool, Task::Shell(format!("true <&{descriptor}"))).unwrap(), 0, "{descriptor}");
    }
}

#[test]
fn running_out_of_descriptors_shrinks_the_pool_and_fails_no_job() {
    if std::env::var_os("RERUN").is_none() {
        let name = "unix::running_out_of_descriptors_shrinks_the_pool_and_fails_no_job";
        return rerun("ulimit -n 128", name, Path::new("/"));
    }
    let pool = builder().workers(20).start(&1).unwrap();
    let mut hoard: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
    hoard.truncate(hoard.len() - 16);
    let jobs: Vec<_> = (0..20).map(|_| pool.submit(&Task::Shell("sleep 0.1".into()))).collect();
    for job in jobs {
        assert_eq!(job.wait().unwrap(), 0);
    }
}

#[test]
fn a_replaced_program_never_serves_the_old_one() {
    if std::env::var_os("RERUN").is_none() {
        let name = "unix::a_replaced_program_never_serves_the_old_one";
        return rerun(r#"cp "$program" copy; program=$PWD/copy"#, name, tempfile::tempdir().unwrap().path());
    }
    let pool = builder().max_jobs(1).start(&1).unwrap();
    let upgrade = "touch -t 200001010000 copy && cp copy new && echo >>new && mv new copy";
    assert_eq!(run(&pool, Task::Shell(upgrade.into())).unwrap(), 0);
    if LINUX {
        assert_eq!(run(&pool, Task::Shell("rm copy".into())).unwrap(), 0);
        assert_eq!(run(&pool, Task::Context).unwrap(), 1);
    } else {
        assert!(run(&pool, Task::Context).unwrap_err().to_string().contains("is another build"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_head_start_becomes_the_first_worker_or_else_is_ended() {
    let child = || std::fs::read_to_string("/proc/thread-self/children").unwrap().trim().parse::<u64>().ok();
    for starts_pool in [false, true] {
        let unused = builder().head_start();
        assert!(child().is_some());
        drop(starts_pool.then(|| unused.start(&1).unwrap()));
    }
    assert_eq!(child(), None);

    let (early, pid) = (builder().head_start(), child());
    assert_eq!(run(&early.start(&1).unwrap(), Task::Pid).ok(), pid);

    let early = builder().head_start();
    signal(child().unwrap(), nix::sys::signal::SIGKILL);
    assert_eq!(run(&early.start(&1).unwrap(), Task::Context).unwrap(), 1);
}
