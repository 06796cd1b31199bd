//! Where a run's time went, from its journal: as a page, or as a trace for Perfetto.

mod page;
mod timeline;

use lang::json::Plain;
pub use page::page;
use serde_json::json;
use timeline::Timeline;

use crate::job::journal::Job;

/// The Trace Event format, with a thread for each worker.
pub fn trace(job: &Job) -> String {
    let (timeline, pid) = (Timeline::new(job), job.header.pid);
    let name = |what: &str, tid: usize, name: String| json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } });
    let mut events = vec![name("process_name", 0, format!("{} {}", job.header.function, job.header.jid))];
    events.extend(
        timeline.lanes.iter().enumerate().map(|(lane, label)| name("thread_name", lane + 1, label.clone())),
    );
    events.extend(timeline.spans.iter().filter_map(|span| {
        Some(json!({
            "ph": "X", "name": span.state.id, "cat": span.function(), "pid": pid, "tid": span.lane? + 1,
            "ts": (span.start * 1e6).round(), "dur": (span.length() * 1e6).round(),
            "args": {
                "sls": span.state.sls, "outcome": span.outcome.name(), "critical": span.is_critical,
                "cpu_time": span.usage.map(|it| it.0), "peak_memory": span.usage.map(|it| it.1),
                "comment": span.report.get("comment").map(Plain),
            },
        }))
    }));
    format!("{}\n", json!({ "displayTimeUnit": "ms", "traceEvents": events }))
}
