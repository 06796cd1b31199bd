//! The answer to `daemon status`.

use std::sync::atomic::Ordering;

use lang::map;
use lang::value::{Map, Value};

use super::ActiveJobs;
use super::state::Counters;
use crate::os::lock;

impl ActiveJobs {
    pub fn status(&self) -> Map {
        let (generation, counters) = {
            let state = lock(&self.state);
            (state.generation.clone(), state.counters)
        };
        let pool = generation.map(|generation| generation.supervisor.status());
        let workers = pool.iter().flat_map(|pool| &pool.workers).map(|worker| {
            map! { "pid" => worker.pid, "job" => worker.job.clone(), "age" => worker.age.as_millis() as f64 / 1e3, "memory" => worker.memory }
        });
        let state = lock(&self.state);
        let jobs = |have_begun: bool| -> Value {
            let those =
                state.by_id.values().filter(|job| job.has_begun.load(Ordering::Relaxed) == have_begun);
            those.map(|job| map! { "jid" => &job.jid, "function" => &job.submission.function }).collect()
        };
        let Counters { accepted, refused, succeeded, failed, reloads, workers_started, workers_crashed } =
            counters;
        map! {
            "stopping" => state.generation.is_none(),
            "workers" => workers.collect::<Value>(),
            "running" => jobs(true),
            "queue" => jobs(false),
            "counters" => map! {
                "jobs_accepted" => accepted, "jobs_refused" => refused, "jobs_succeeded" => succeeded, "jobs_failed" => failed,
                "reloads" => reloads,
                "workers_started" => workers_started + pool.as_ref().map_or(0, |pool| pool.started),
                "workers_crashed" => workers_crashed + pool.as_ref().map_or(0, |pool| pool.crashed),
            },
        }
    }
}
