//! A fleet job's part on each of its hosts, as far as the controller has heard of it.

use lang::map;
use lang::value::Value;

use super::{Job, Status};
use crate::job::StateResult;
use crate::job::event::{Event, Failure, Finished, Summary};

#[derive(Debug, Default)]
pub struct Part {
    /// When the job left for the host, by the controller's clock. A rollout that stops leaves some without.
    pub sent: Option<f64>,
    /// The host's own events, by its own clock.
    pub job: Job,
    pub failure: Option<Failure>,
}

impl Part {
    /// A host that is asked again tells all from the start, so its first event discards the earlier ones.
    pub fn absorb(&mut self, event: Event, keeps: fn(&Finished) -> bool) {
        match event {
            Event::Sent { time, .. } => self.sent = Some(time),
            Event::Unheard { failure, .. } => self.failure = Some(failure),
            Event::Heard { data, .. } => {
                if matches!(*data, Event::Job(_)) {
                    (self.job, self.failure) = Default::default();
                }
                self.job.absorb(*data, keeps);
            }
            _ => {}
        }
        self.job.is_live = self.is_awaited();
    }

    /// Whether the host may have results that the controller lacks.
    pub fn is_awaited(&self) -> bool {
        self.sent.is_some() && self.job.end.is_none() && self.failure.as_ref().is_none_or(|it| it.may_go_on)
    }

    /// Frees the reports that a summary has no use for, as a thousand hosts' would fill the controller.
    pub fn keep_only_failures(&mut self) {
        let Job { states, results, unfinished, end, .. } = &mut self.job;
        results.retain(|it| it.report.0.get("result") == Some(&false.into()));
        results.shrink_to_fit();
        *states = results.iter().map(|it| states[it.state].clone()).collect();
        results.iter_mut().enumerate().for_each(|(place, it)| it.state = place);
        unfinished.clear();
        end.iter_mut()
            .filter(|end| end.retcode == 0 && !says_failed(&end.value.0))
            .for_each(|end| end.value.0 = Value::Null);
    }

    pub fn retcode(&self) -> i32 {
        match (&self.job.end, &self.failure) {
            (Some(end), _) if end.retcode == 0 => says_failed(&end.value.0).into(),
            (Some(end), _) => end.retcode,
            (None, Some(failure)) => failure.retcode,
            (None, None) => self.sent.is_none().into(),
        }
    }

    pub fn status(&self) -> &'static str {
        match (self.sent, &self.job.end, &self.failure) {
            (None, ..) => "not run",
            (_, None, Some(Failure { may_go_on: true, .. })) => "lost",
            (_, None, Some(_)) => Status::Failed.name(),
            _ if self.job.status() == Status::Succeeded && self.retcode() != 0 => Status::Failed.name(),
            _ => self.job.status().name(),
        }
    }

    /// What the host returned, or as much of that as there is, with the reason why there is no more.
    pub fn value(&self) -> Value {
        let lack = match (self.sent, &self.failure) {
            _ if self.job.end.is_some() => return self.job.value(),
            (None, _) => "The job was not sent to this host",
            (_, Some(failure)) => &failure.cause,
            (_, None) => "The host has not finished the job yet",
        };
        let mut reports = self.job.reports();
        if reports.is_empty() {
            return lack.into();
        }
        let mut last = StateResult::new(self.failure.is_some().then_some(false), lack).into_map();
        last.extend(
            map! { "name" => "results", "__id__" => "results", "__run_num__" => i64::from(i32::MAX) },
        );
        reports.insert("saltern_|-results_|-results_|-missing", last);
        reports.into()
    }
}

/// Salt takes such a value for a failure, whatever the retcode.
pub fn says_failed(value: &Value) -> bool {
    ["result", "success"].iter().any(|key| value.get(key) == Some(&Value::Bool(false)))
}

/// The states of all hosts together.
pub fn summarize<'a>(parts: impl Iterator<Item = &'a Part>) -> Summary {
    parts.fold(Summary::default(), |sum, part| {
        let own = part.job.summary;
        Summary {
            shape: sum.shape.or(own.shape),
            test: sum.test || own.test,
            planned: sum.planned + own.planned,
            finished: sum.finished + own.finished,
            changed: sum.changed + own.changed,
            pending: sum.pending + own.pending,
            failed: sum.failed + own.failed,
            awaited: sum.awaited + usize::from(part.is_awaited()),
        }
    })
}
