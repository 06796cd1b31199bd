//! A run's states in time: which worker had each, and which of them the run's length hung on.

use indexmap::IndexSet;
use lang::map;
use lang::value::Value;

use crate::job::event::Planned;
use crate::job::journal::{Job, Status};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Failed,
    Running,
    Pending,
    Changed,
    Unchanged,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::Failed, Self::Running, Self::Pending, Self::Changed, Self::Unchanged];

    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Running => "running",
            Self::Pending => "pending",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
        }
    }

    fn of(report: &Value) -> Self {
        match report.get("result").and_then(Value::as_bool) {
            Some(false) => Self::Failed,
            None => Self::Pending,
            Some(true) if crate::job::event::has_changes(report) => Self::Changed,
            Some(true) => Self::Unchanged,
        }
    }
}

/// Times are seconds since the job began.
pub struct Span<'a> {
    pub state: &'a Planned,
    /// In a fleet job.
    pub host: Option<&'a str>,
    place: usize,
    pub report: Value,
    pub outcome: Outcome,
    /// Missing for a state that reached no worker.
    pub lane: Option<usize>,
    pub start: f64,
    pub end: f64,
    pub is_critical: bool,
    /// Processor time, and peak memory in bytes.
    pub usage: Option<(f64, u64)>,
}

impl Span<'_> {
    pub fn length(&self) -> f64 {
        (self.end - self.start).max(0.0)
    }

    pub fn function(&self) -> String {
        let tag = &self.state.tag;
        format!(
            "{}.{}",
            tag.split("_|-").next().unwrap_or_default(),
            tag.rsplit("_|-").next().unwrap_or_default()
        )
    }
}

pub struct Timeline<'a> {
    /// In the order in which they ended, host by host.
    pub spans: Vec<Span<'a>>,
    pub lanes: IndexSet<String>,
    pub length: f64,
}

impl<'a> Timeline<'a> {
    pub fn new(job: &'a Job) -> Self {
        if job.header.fleet.is_some() { Self::of_hosts(job) } else { Self::of_workers(job) }
    }

    /// A lane for each host. Its clock is not the controller's, so its job is taken to begin when it was sent.
    fn of_hosts(job: &'a Job) -> Self {
        let (mut spans, mut length, mut critical) = (Vec::new(), 0.0, 0..0);
        for (lane, (host, part)) in job.hosts.iter().enumerate() {
            let Some(sent) = part.sent.map(|sent| sent - job.header.time) else { continue };
            let (own, first) = (Self::of_workers(&part.job), spans.len());
            let shifted = |span: Span<'a>| Span {
                host: Some(host),
                lane: span.lane.and(Some(lane)),
                start: sent + span.start,
                end: sent + span.end,
                ..span
            };
            spans.extend(own.spans.into_iter().map(shifted));
            if part.job.summary.shape.is_some() && sent + own.length >= length {
                (length, critical) = (sent + own.length, first..spans.len());
            }
        }
        // The run's length hung on the host that ended last.
        spans.iter_mut().enumerate().for_each(|(place, span)| span.is_critical &= critical.contains(&place));
        let whole =
            job.end.as_ref().filter(|_| spans.is_empty()).map_or(length, |end| end.time - job.header.time);
        Self { spans, lanes: job.hosts.keys().cloned().collect(), length: whole }
    }

    fn of_workers(job: &'a Job) -> Self {
        let times = job
            .results
            .iter()
            .map(|it| it.ended)
            .chain(job.unfinished.values().copied())
            .chain(job.end.iter().map(|end| end.time));
        let is_running = job.status() == Status::Running;
        let last = if is_running { crate::job::event::now() } else { times.fold(job.header.time, f64::max) };
        let mut lanes = IndexSet::new();
        let mut span =
            |place: usize, report: Value, outcome, lane: Option<String>, start: f64, end: f64| Span {
                state: &job.states[place],
                host: None,
                place,
                report,
                outcome,
                lane: lane.map(|label| lanes.insert_full(label).0),
                start: start - job.header.time,
                end: end - job.header.time,
                is_critical: false,
                usage: None,
            };
        let mut results: Vec<_> = job.results.iter().collect();
        results.sort_by(|a, b| a.started.total_cmp(&b.started));
        let mut spans = Vec::new();
        for it in results {
            let timed = span(
                it.state,
                it.report.0.clone(),
                Outcome::of(&it.report.0),
                it.worker.map(|pid| format!("worker {pid}")),
                it.started,
                it.ended,
            );
            spans.push(Span { usage: it.cpu_time.zip(it.peak_memory), ..timed });
        }
        let (outcome, comment) = if is_running {
            (Outcome::Running, "It has not ended yet")
        } else {
            (Outcome::Failed, "The job was interrupted while this state ran")
        };
        for (count, (&place, &start)) in job.unfinished.iter().enumerate() {
            spans.push(span(
                place,
                map! { "comment" => comment }.into(),
                outcome,
                Some(format!("unfinished {}", count + 1)),
                start,
                last,
            ));
        }
        spans.sort_by(|a, b| a.end.total_cmp(&b.end));
        mark_critical_path(&mut spans);
        Self { spans, lanes, length: last - job.header.time }
    }
}

/// Walks back from the last state to end. What held a state up is whichever ended last before it began: a
/// requisite, the serial state before it, or the one whose worker it got.
fn mark_critical_path(spans: &mut [Span]) {
    let mut current = spans.iter().rposition(|span| span.lane.is_some());
    while let Some(index) = current {
        spans[index].is_critical = true;
        let (earlier, span) = (&spans[..index], &spans[index]);
        let ended = &earlier[..earlier.partition_point(|other| other.end <= span.start)];
        let could_hold_up =
            |other: &Span| other.lane.is_some() && (other.place < span.place || other.lane == span.lane);
        current = ended.iter().rposition(could_hold_up);
    }
}
