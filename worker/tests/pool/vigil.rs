//! An owner that reads its worker's socket itself.

use std::sync::mpsc;

use saltern_worker::{Event, JobError, Pool, Vigil};

use crate::{Subject, Task, builder};

fn attend(pool: &Pool<Subject>, vigil: &mut Vigil, task: &Task) -> Result<u64, JobError<u64>> {
    let (sender, events) = mpsc::channel();
    let ticket = pool.job(task).submit_to(&sender, |event| event);
    loop {
        match vigil.receive(&events, Some(&ticket), None).unwrap() {
            Event::Asked(question) => question.answer(&7_u64).unwrap(),
            Event::Finished(result) => return result,
            _ => {}
        }
    }
}

#[test]
fn questions_and_deaths_get_through_between_quick_results() {
    let (pool, mut vigil) = (builder().workers(1).start(&1).unwrap(), Vigil::default());
    for round in 1..=3000 {
        let mut run = |task| attend(&pool, &mut vigil, &task);
        assert_eq!(run(Task::Length("x".repeat(round % 50))).unwrap(), round as u64 % 50);
        if round % 10 == 0 {
            assert_eq!(run(Task::Ask).unwrap(), 7);
        }
        if round % 1000 == 0 {
            assert!(matches!(run(Task::Exit), Err(JobError::Crashed { .. })));
        }
    }
}

#[test]
fn a_vigil_that_is_put_aside_keeps_no_result_from_others() {
    let (pool, mut vigil) = (builder().workers(1).start(&1).unwrap(), Vigil::default());
    for round in 1..=500 {
        assert_eq!(attend(&pool, &mut vigil, &Task::Context).unwrap(), 1);
        if round % 50 == 0 {
            assert_eq!(pool.job(&Task::Context).submit().wait().unwrap(), 1);
        }
    }
}
