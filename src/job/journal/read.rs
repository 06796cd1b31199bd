//! Reads journals, whole or still growing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::records::{self, Counted, Detail, Plan, Record};
use crate::config::{Opts, Role};
use crate::job::StateResult;
use crate::job::event::{Arguments, End, Event, Finished, Header, Planned};
use crate::job::plan::Shape;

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
    /// Missing unless it is a state run that compiled.
    pub shape: Option<Shape>,
    pub test: bool,
    pub counts: Counts,
    /// This, `unfinished` and `results` are empty in a job from [`list`].
    pub states: Vec<Planned>,
    /// When each state that has started and has no result did start.
    pub unfinished: BTreeMap<usize, f64>,
    pub results: Vec<Finished>,
    pub end: Option<End>,
    is_live: bool,
    is_queued: bool,
}

/// Of a job's states.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub planned: usize,
    pub finished: usize,
    pub changed: usize,
    pub failed: usize,
}

/// The job ids and files in a folder of journals.
pub(super) fn journals(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let jid = entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
        super::time_of(&jid).map(|_| (jid, entry.path()))
    })
}

/// Calls and runners have a cache folder each, and a user asks about both.
fn folders(opts: &Opts) -> Vec<PathBuf> {
    let folder = &opts.config_dir;
    let of_role = |role| crate::config::Config::read(folder, role)?.settle(&opts.flags);
    let others = [Role::Minion, Role::Master]
        .into_iter()
        .filter(|&role| role != opts.role)
        .filter_map(|role| of_role(role).ok());
    others.chain([opts.clone()]).map(|opts| super::folder(&opts)).collect()
}

/// Every job, oldest first, with its states only counted. One that can't be read is a warning.
pub fn list(opts: &Opts) -> impl Iterator<Item = Job> + use<> {
    let all: BTreeMap<String, PathBuf> = folders(opts).iter().flat_map(|folder| journals(folder)).collect();
    all.into_iter().filter_map(|(jid, path)| {
        Job::read::<Counted>(&jid, &path).inspect_err(|error| tracing::warn!("{error}")).ok()
    })
}

pub fn find(opts: &Opts, jid: &str) -> Result<Job> {
    super::time_of(jid).with_context(|| format!("'{jid}' is not a job id, which has 20 digits"))?;
    let path = folders(opts)
        .into_iter()
        .map(|folder| folder.join(format!("{jid}.jsonl")))
        .find(|path| path.exists());
    Job::read::<Planned>(
        jid,
        &path.with_context(|| {
            format!("there is no job {jid}; 'saltern jobs list' shows those that are kept")
        })?,
    )
}

impl Job {
    /// A job that waits in the daemon's queue, and has no journal yet.
    pub fn queued(header: Header, arguments: Arguments) -> Self {
        Self { header, arguments, is_queued: true, ..Self::default() }
    }

    fn read<D: Detail>(jid: &str, path: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(cannot_read)?;
        // Asked first, or a job that ends while it is read would seem interrupted.
        let mut job = Self { is_live: crate::os::private::is_in_use(&file), ..Self::default() };
        job.header.jid = jid.to_owned();
        let mut file = BufReader::new(file);
        for index in 0.. {
            let read = match records::next::<D>(&mut file).with_context(cannot_read)? {
                Some(Record::Plan(plan)) => plan.map(|plan| job.absorb_plan(plan)),
                Some(Record::Other(line)) => {
                    if index == 0 {
                        check_version(&line).with_context(cannot_read)?;
                    }
                    lang::json::parse_record(&line).map(|event| job.absorb(event))
                }
                None => break,
            };
            match read {
                Ok(()) => {}
                Err(_) if file.fill_buf().with_context(cannot_read)?.is_empty() => break,
                Err(error) => tracing::warn!(
                    "{}",
                    Error::new(format!("a damaged record is skipped: {error}")).at(
                        path.display(),
                        index + 1,
                        ""
                    )
                ),
            }
        }
        Ok(job)
    }

    pub fn absorb(&mut self, event: Event) {
        match event {
            Event::Job(header) => self.header = header,
            Event::Arguments(arguments) => self.arguments = arguments,
            Event::Plan { shape, test, states, .. } => self.absorb_plan(Plan { shape, test, states }),
            Event::Start { state, time } if state < self.states.len() => {
                self.unfinished.entry(state).or_insert(time);
            }
            Event::Result(finished) => {
                let report = |key| finished.report.0.get(key);
                self.counts.finished += 1;
                self.counts.changed += usize::from(report("changes").is_some_and(Value::is_truthy));
                self.counts.failed += usize::from(report("result") == Some(&false.into()));
                self.unfinished.remove(&finished.state);
                self.results.extend((finished.state < self.states.len()).then_some(finished));
            }
            Event::End(end) => self.end = Some(end),
            _ => {}
        }
    }

    fn absorb_plan<D: Detail>(&mut self, Plan { shape, test, states }: Plan<D>) {
        (self.shape, self.test) = (Some(shape), test);
        self.counts.planned = states.iter().filter(|state| !state.is_optional()).count();
        self.states = states.into_iter().filter_map(D::into_planned).collect();
    }

    pub fn status(&self) -> Status {
        match &self.end {
            None if self.is_queued => Status::Queued,
            None if self.is_live => Status::Running,
            None => Status::Interrupted,
            Some(End { stopped: Some(_), .. }) => Status::Cancelled,
            Some(End { retcode: 0, .. }) => Status::Succeeded,
            Some(_) => Status::Failed,
        }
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
        super::assemble(finished.chain(lost).collect())
    }

    /// What the function returned, or as much of that as there is.
    pub fn value(&self) -> Value {
        match (self.shape, &self.end) {
            (Some(shape), _) => {
                shape.wrap(self.reports().into(), &self.header.minion, self.status() != Status::Succeeded)
            }
            (None, Some(End { error: Some(error), .. })) => error.into(),
            (None, end) => end.as_ref().map(|end| &end.value.0).into(),
        }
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
