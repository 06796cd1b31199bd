//! A fleet job's events, as they are stored and shown, and what they come to for each host.

use std::sync::Arc;
use std::time::Duration;

use lang::json::Plain;
use lang::value::Value;

use super::Errand;
use crate::config::Opts;
use crate::job::event::{self, Arguments, End, Event, Header, Observer};
use crate::job::journal::{self, Job, Journal, Part};
use crate::job::secret::MASK;
use crate::modules::built_in::{has_secret_arguments, state_run};
use crate::supervise::Secrets;

pub struct Record {
    pub jid: Arc<str>,
    pub hosts: Vec<Arc<str>>,
    pub parts: Vec<Part>,
    journal: Journal,
    observer: Option<Arc<dyn Observer>>,
    secrets: Arc<Secrets>,
    is_state_run: bool,
}

impl Record {
    pub fn new(opts: &Opts, header: Header, errand: &Errand) -> Self {
        let is_kept = errand.is_kept && opts.job_cache && !errand.is_secret;
        let mut record = Self {
            jid: errand.jid.as_str().into(),
            hosts: errand.hosts.iter().map(|host| host.as_str().into()).collect(),
            parts: errand.hosts.iter().map(|_| Part::default()).collect(),
            journal: if is_kept { Journal::create(opts, &errand.jid) } else { Journal::default() },
            observer: errand.observer.clone().filter(|_| !errand.is_secret),
            secrets: errand.secrets.clone(),
            is_state_run: state_run(errand.call.kind, &errand.call.function).is_some(),
        };
        record.emit(Event::Job(header));
        record.note_arguments(opts, errand);
        record
    }

    /// Goes on with a job that an earlier controller left.
    pub fn resume(job: Job, journal: Journal, observer: Option<Arc<dyn Observer>>) -> Self {
        let (hosts, parts) = job.hosts.into_iter().map(|(host, part)| (Arc::from(host), part)).unzip();
        let jid = job.header.jid.into();
        Self { jid, hosts, parts, journal, observer, secrets: Arc::default(), is_state_run: false }
    }

    /// By the rules of a job on one machine, but that only a host can tell whether there are `no_log` states.
    fn note_arguments(&mut self, opts: &Opts, Errand { call, .. }: &Errand) {
        let mut flags = opts.flags.clone();
        flags.retain(|key, _| !key.text().contains("passw"));
        let run = state_run(call.kind, &call.function);
        let mut harmless = Event::Arguments(Arguments::without_secrets(call, flags.clone(), run));
        self.secrets.mask_event(&mut harmless);
        let all = Arguments::new(call, flags, None);
        if has_secret_arguments(call)
            || self.secrets.occur_in(&vec![all.args.0.clone(), all.kwargs.0.clone()].into())
        {
            return self.journal.note(&harmless);
        }
        let shown = all.without_pillar();
        if !shown.withheld.is_empty() {
            self.journal.keep_for_retry(all);
        }
        self.journal.note_retractably(&Event::Arguments(shown), &harmless);
    }

    fn emit(&mut self, mut event: Event) -> Event {
        self.secrets.mask_event(&mut event);
        self.journal.note(&event);
        self.show(&event);
        event
    }

    fn show(&self, event: &Event) {
        self.observer.iter().for_each(|observer| observer.observe(&self.jid, event));
    }

    /// `event` is about the host at this place.
    pub fn note(&mut self, place: usize, event: Event) {
        let event = self.emit(event);
        self.parts[place].absorb(event, |_| true);
    }

    /// Takes in what a host says, if it is something that a host may say.
    pub fn hear(&mut self, place: usize, data: Event) {
        let heard = |data| Event::Heard { host: self.hosts[place].to_string(), data: Box::new(data) };
        match data {
            Event::Job(header) => self.note(place, heard(Event::Job(Header { fleet: None, ..header }))),
            Event::Plan { ref states, .. } => {
                let has_secrets = states.iter().any(|state| state.tag.contains(MASK));
                self.note(place, heard(data));
                if has_secrets {
                    self.journal.retract();
                }
            }
            Event::End(_) => {
                self.note(place, heard(data));
                // Without a plan there is no telling what the tree would have marked `no_log`.
                if self.is_state_run && self.parts[place].job.summary.shape.is_none() {
                    self.journal.retract();
                }
            }
            Event::Start { .. } | Event::Result(_) => self.note(place, heard(data)),
            Event::Print { .. } | Event::Output { .. } | Event::Log { .. } | Event::Fired { .. } => {
                let mut event = heard(data);
                self.secrets.mask_event(&mut event);
                self.show(&event);
            }
            _ => {}
        }
    }

    /// Returns how soon to call again.
    pub fn flush(&mut self) -> Option<Duration> {
        self.journal.flush()
    }

    pub fn finish(mut self, stopped: Option<String>) -> Vec<(Arc<str>, Part)> {
        let retcode = self.parts.iter().map(Part::retcode).max().unwrap_or_default();
        if retcode == 0 {
            self.journal.rule_out_retry();
        }
        let (summary, value) = (Some(journal::summarize(self.parts.iter())), Plain(Value::Null));
        self.emit(Event::End(End { time: event::now(), retcode, stopped, value, error: None, summary }));
        self.journal.close();
        self.hosts.into_iter().zip(self.parts).collect()
    }
}
