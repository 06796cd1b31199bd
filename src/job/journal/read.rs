//! Reads journals, whole or still growing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::Part;
use super::records::{self, Counted, Detail, Plan, Record};
use crate::job::StateResult;
use crate::job::event::{Arguments, End, Event, Finished, Header, Planned, Summary};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Queued,
    Running,
    Succeeded,
    Failed,
    /// Stopped by a signal, a deadline or `jobs cancel`.
    Cancelled,
    /// Its supervisor died.
    Interrupted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

/// A job, as far as its events go.
#[derive(Debug, Default)]
pub struct Job {
    pub header: Header,
    pub arguments: Arguments,
    pub summary: Summary,
    /// This, `unfinished`, `results` and the end's value are empty in a job from [`list`](super::list).
    pub states: Vec<Planned>,
    /// When each state that has started and has no result did start.
    pub unfinished: BTreeMap<usize, f64>,
    pub results: Vec<Finished>,
    pub end: Option<End>,
    /// Those of a fleet job, whose own states and results are empty.
    pub hosts: IndexMap<String, Part>,
    /// Whether it masked secrets in what it reported.
    pub has_secrets: bool,
    /// Why the results of another machine's job are left out. It stands for its value.
    pub omission: Option<String>,
    path: PathBuf,
    pub(super) is_live: bool,
    is_queued: bool,
}

impl Job {
    /// A job that waits in the daemon's queue, and has no journal yet.
    pub fn queued(header: Header, arguments: Arguments) -> Self {
        Self { header, arguments: arguments.without_pillar(), is_queued: true, ..Self::default() }
    }

    /// One that another machine has told of.
    pub fn from_events(events: Vec<Event>) -> Self {
        let mut job = Self::default();
        events.into_iter().for_each(|event| job.absorb(event, |_| true));
        job
    }

    /// Its arguments with their inline pillar, if that has been kept.
    pub fn whole_arguments(&self) -> Arguments {
        super::retry::read(&self.path).unwrap_or_else(|| self.arguments.clone())
    }

    pub(super) fn whole(jid: &str, path: &Path) -> Result<Self> {
        Self::open(jid, path, |job, file| job.read::<Planned>(file, |_| true))
    }

    /// With its states only counted. Of a journal that ends in a summary, only the two ends are read.
    pub(super) fn counted(jid: &str, path: &Path) -> Result<Self> {
        Self::open(jid, path, |job, file| {
            let end = records::end(file).ok().flatten();
            let Some((summary, end)) = end.and_then(|end| Some((end.summary?, end))) else {
                return job.read::<Counted>(file, |_| false);
            };
            for index in 0..2 {
                job.read_record::<Counted>(file, index, |_| false)?;
            }
            (job.summary, job.end) = (summary, Some(end));
            Ok(())
        })
    }

    /// The same job with its states, and with those of its results that have changes.
    pub fn with_changes(&self) -> Result<Self> {
        Self::open(&self.header.jid, &self.path, |job, file| job.read::<Planned>(file, Finished::has_changes))
    }

    fn open(jid: &str, path: &Path, read: fn(&mut Self, &mut BufReader<File>) -> Result<()>) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(cannot_read)?;
        // Asked first, or a job that ends while it is read would seem interrupted.
        let is_live = crate::os::private::is_in_use(&file);
        let mut job = Self { is_live, path: path.to_owned(), ..Self::default() };
        job.header.jid = jid.to_owned();
        read(&mut job, &mut BufReader::new(file)).with_context(cannot_read).map(|()| job)
    }

    fn read<D: Detail>(&mut self, file: &mut impl BufRead, keeps: fn(&Finished) -> bool) -> Result<()> {
        let mut index = 0;
        while self.read_record::<D>(file, index, keeps)? {
            index += 1;
        }
        if self.header.fleet.is_some() {
            self.summary = super::summarize(self.hosts.values());
        }
        Ok(())
    }

    /// Returns whether there may be another.
    fn read_record<D: Detail>(
        &mut self,
        file: &mut impl BufRead,
        index: usize,
        keeps: fn(&Finished) -> bool,
    ) -> Result<bool> {
        let failed = |error: io::Error| Error::new(error.to_string());
        let read = match records::next::<D>(file).map_err(failed)? {
            Some(Record::Plan(plan)) => plan.map(|plan| self.absorb_plan(plan)),
            Some(Record::Other(line)) => {
                if index == 0 {
                    check_version(&line)?;
                }
                lang::json::parse_record(&line).map(|event| self.absorb(event, keeps))
            }
            None => return Ok(false),
        };
        match read {
            Ok(()) => {}
            Err(_) if file.fill_buf().map_err(failed)?.is_empty() => return Ok(false),
            Err(error) => tracing::warn!(
                "{}",
                Error::new(format!("a damaged record is skipped: {error}")).at(
                    self.path.display(),
                    index + 1,
                    ""
                )
            ),
        }
        Ok(true)
    }

    pub(super) fn absorb(&mut self, event: Event, keeps: fn(&Finished) -> bool) {
        self.summary.count(&event);
        match event {
            Event::Job(header) => {
                let hosts = header.fleet.iter().flat_map(|fleet| &fleet.hosts);
                self.hosts = hosts.map(|host| (host.clone(), Part::default())).collect();
                self.header = header;
            }
            Event::Sent { ref host, .. }
            | Event::Heard { ref host, .. }
            | Event::Unheard { ref host, .. } => {
                if let Some(part) = self.hosts.get_mut(host) {
                    part.absorb(event, keeps);
                }
            }
            Event::Arguments(arguments) => self.arguments = arguments,
            Event::Plan { shape, test, states, .. } => self.absorb_plan(Plan { shape, test, states }),
            Event::Start { state, time } if state < self.states.len() => {
                self.unfinished.entry(state).or_insert(time);
            }
            Event::Result(finished) => {
                self.unfinished.remove(&finished.state);
                self.results
                    .extend((finished.state < self.states.len() && keeps(&finished)).then_some(finished));
            }
            Event::Masking => self.has_secrets = true,
            Event::End(end) => self.end = Some(end),
            _ => {}
        }
    }

    fn absorb_plan<D: Detail>(&mut self, Plan { shape, test, states }: Plan<D>) {
        (self.summary.shape, self.summary.test) = (Some(shape), test);
        self.summary.planned = states.iter().filter(|state| !state.is_optional()).count();
        self.states = states.into_iter().filter_map(D::into_planned).collect();
    }

    /// Whether it is one of the runners that only look at other jobs.
    pub fn is_onlooker(&self) -> bool {
        self.header.runner && self.header.function.starts_with("jobs.")
    }

    pub fn status(&self) -> Status {
        match &self.end {
            None if self.is_queued => Status::Queued,
            None if self.is_live => Status::Running,
            None => Status::Interrupted,
            Some(End { stopped: Some(_), .. }) => Status::Cancelled,
            Some(End { retcode: 0, .. }) if self.summary.awaited > 0 => Status::Running,
            Some(End { retcode: 0, .. }) => Status::Succeeded,
            Some(_) => Status::Failed,
        }
    }

    /// A state that was cut short does not report what it changed.
    pub fn may_have_changed(&self) -> bool {
        let was_cut_short = matches!(self.status(), Status::Cancelled | Status::Interrupted);
        self.summary.has_changed() || (was_cut_short && self.summary.shape.is_some() && !self.summary.test)
    }

    /// The reports so far, by tag. A state that was running when its supervisor died is reported as failed.
    pub fn reports(&self) -> Map {
        let finished = self
            .results
            .iter()
            .map(|it| (self.states[it.state].tag.clone(), it.report.0.as_map().cloned().unwrap_or_default()));
        let lost = self.unfinished.keys().filter(|_| self.status() == Status::Interrupted).map(|&state| {
            let Planned { tag, id, sls, .. } = &self.states[state];
            let mut report = StateResult::failed("The job was interrupted while this state ran; what it changed is not known").into_map();
            report.extend(map! { "name" => tag.split("_|-").nth(2), "__id__" => id, "__sls__" => sls.clone(), "__run_num__" => i64::MAX });
            (tag.clone(), report)
        });
        super::assemble(&self.header.function, finished.chain(lost).collect())
    }

    /// What the function returned, or as much of that as there is.
    pub fn value(&self) -> Value {
        match (self.summary.shape, &self.end) {
            _ if let Some(omission) = &self.omission => omission.into(),
            _ if self.header.fleet.is_some() => {
                Value::Map(self.hosts.iter().map(|(host, part)| (host, part.value())).collect())
            }
            (Some(shape), _) => {
                shape.wrap(self.reports().into(), &self.header.minion, self.status() != Status::Succeeded)
            }
            (None, Some(End { error: Some(error), .. })) => error.into(),
            (None, end) => end.as_ref().map(|end| &end.value.0).into(),
        }
    }

    /// The stored events that tell the same of it, but for its arguments.
    pub fn events(&self) -> Vec<Event> {
        let plan = self.summary.shape.map(|shape| Event::Plan {
            shape,
            test: self.summary.test,
            states: self.states.clone(),
            groups: Default::default(),
        });
        let mut events = vec![Event::Job(self.header.clone())];
        events.extend(plan);
        events.extend(self.results.iter().cloned().map(Event::Result));
        events.extend(self.unfinished.iter().map(|(&state, &time)| Event::Start { state, time }));
        events.extend(self.end.clone().map(Event::End));
        events
    }

    /// Its journal.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether some process is writing its journal.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// The arguments in one list, as Salt's job cache has them.
    pub fn argument_list(&self) -> Vec<Value> {
        let keywords = self.arguments.kwargs.0.as_map().filter(|keywords| !keywords.is_empty()).cloned().map(
            |mut keywords| {
                keywords.insert("__kwarg__", true);
                keywords.into()
            },
        );
        self.arguments.args.0.as_items().iter().cloned().chain(keywords).collect()
    }
}

fn check_version(first_line: &[u8]) -> Result<()> {
    let header: serde_json::Value = serde_json::from_slice(first_line).unwrap_or_default();
    match header["version"].as_u64() {
        Some(version) if version > super::VERSION.into() => {
            bail!("its format has version {version}, and needs a newer saltern")
        }
        _ => Ok(()),
    }
}
