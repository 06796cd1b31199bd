//! Limits and a sandbox in force: what their workers are started with, and whether a limit has been hit.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, fs, io};

use crate::os::{self, Gauge};
use crate::walls::Walls;
use crate::wire::Mark;
use crate::{JobError, Limit, Limits, Refusal, Sandbox, Term, Usage, lock};

/// The least time between two looks at what jobs use.
pub(super) const GLANCE: Duration = Duration::from_millis(10);

/// [`Limits`] and a [`Sandbox`] that several jobs share. It is cheap to clone.
///
/// Its jobs run in workers that run no others, and count towards its limits together. Once one is hit, all its
/// processes are killed, and all its jobs fail, even later ones. So they do if a term can't be enforced.
#[derive(Clone)]
pub struct Enclosure(Arc<Inner>);

struct Inner {
    id: u64,
    walls: Walls,
    /// With the time of the last look.
    gauge: Option<Mutex<(Gauge, Instant)>>,
    failure: OnceLock<Failure>,
    _scratch: Option<Scratch>,
    /// Last, since its cgroup can go only after this one's.
    outer: Option<Enclosure>,
}

enum Failure {
    Hit(Limit),
    Refused(Refusal),
}

impl Enclosure {
    /// Inside `outer`, the terms of both hold, so this one can only make them stricter.
    pub fn new(limits: Limits, sandbox: &Sandbox, outer: Option<&Self>) -> Self {
        let mut inner = Inner {
            id: super::pool::next_id(),
            walls: Walls::default(),
            gauge: None,
            failure: OnceLock::new(),
            _scratch: None,
            outer: outer.cloned(),
        };
        if let Err(refusal) = inner.prepare(limits, sandbox) {
            inner.failure = Failure::Refused(refusal).into();
        }
        Self(Arc::new(inner))
    }

    /// Whether it, or one around it, has a rule of a [`Sandbox`].
    pub fn is_sandbox(&self) -> bool {
        self.0.walls.first_term().is_some()
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn walls(&self) -> &Walls {
        &self.0.walls
    }

    /// From this one outwards.
    fn layers(&self) -> impl Iterator<Item = &Inner> {
        std::iter::successors(Some(&*self.0), |inner| inner.outer.as_ref().map(|outer| &*outer.0))
    }

    fn gauges(&self) -> impl Iterator<Item = &Mutex<(Gauge, Instant)>> {
        self.layers().filter_map(|layer| layer.gauge.as_ref())
    }

    pub(super) fn has_limits(&self) -> bool {
        self.gauges().next().is_some()
    }

    /// Puts a worker under the limits, before it has a job.
    pub(super) fn admit(&self, worker: u32) {
        let gauges: Vec<_> = self.gauges().collect();
        if let Err(refusal) = gauges.iter().rev().try_for_each(|gauge| lock(gauge).0.admit(worker)) {
            self.refuse(refusal);
        }
    }

    pub(super) fn refuse(&self, refusal: Refusal) {
        let _ = self.0.failure.set(Failure::Refused(refusal));
    }

    pub(super) fn expect(&self, job: Mark) {
        self.gauges().for_each(|gauge| lock(gauge).0.expect(job));
    }

    /// Checks each limit that has not been checked within `span`, and kills all under one that is hit.
    pub(super) fn look(&self, span: Duration) {
        for layer in self.layers() {
            let Some(mut held) = layer.gauge.as_ref().map(lock) else { continue };
            let (gauge, looked) = &mut *held;
            if looked.elapsed() >= span && layer.failure.get().is_none() {
                if let Some(limit) = gauge.look() {
                    let _ = layer.failure.set(Failure::Hit(limit));
                    gauge.kill();
                }
                *looked = Instant::now();
            }
        }
    }

    /// All that the nearest limits have seen used, for a job whose worker can no longer tell.
    pub(super) fn usage(&self) -> Option<Usage> {
        lock(self.gauges().next()?).0.usage()
    }

    pub(super) fn has_failed(&self) -> bool {
        self.layers().any(|layer| layer.failure.get().is_some())
    }

    /// What becomes of a job's result. `result` is given back if all terms have held.
    pub(super) fn judge<O>(&self, result: Result<O, JobError<O>>) -> Result<O, JobError<O>> {
        match self.layers().find_map(|layer| layer.failure.get()) {
            None => result,
            Some(Failure::Refused(refusal)) => Err(JobError::Unenforceable(refusal.clone())),
            Some(&Failure::Hit(limit)) => {
                let output = match result {
                    Ok(output) => Some(output),
                    Err(JobError::Cancelled { output, .. } | JobError::TimedOut { output, .. }) => output,
                    Err(_) => None,
                };
                Err(JobError::OverLimit { limit, output })
            }
        }
    }
}

impl fmt::Debug for Enclosure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Enclosure").field("id", &self.0.id).finish_non_exhaustive()
    }
}

impl Inner {
    fn prepare(&mut self, limits: Limits, sandbox: &Sandbox) -> Result<(), Refusal> {
        let none = Walls::default();
        self.walls = Walls::within(self.outer.as_ref().map_or(&none, Enclosure::walls), sandbox)?;
        let rules =
            [self.walls.write.as_ref().map(|_| Term::Write), self.walls.offline.then_some(Term::Network)];
        for term in rules.into_iter().flatten() {
            term.means().map_err(|reason| term.refused(reason))?;
        }
        if self.walls.write.is_some() && self.walls.scratch.is_none() {
            let cannot = |error| Term::Write.refused(format!("cannot make a temporary folder: {error}"));
            self.walls.add_scratch(&self._scratch.insert(Scratch::new().map_err(cannot)?).0);
        }
        if limits.cpu.is_some_and(|percent| !percent.is_finite() || percent < 1.0) {
            return Err(Term::Cpu.refused("the least is 1%"));
        }
        if limits.terms().next().is_some() {
            let outer = self.outer.as_ref().and_then(|outer| outer.gauges().next()).map(lock);
            let gauge = Gauge::new(limits, outer.as_ref().map(|outer| &outer.0))?;
            self.gauge = Some(Mutex::new((gauge, Instant::now())));
        }
        Ok(())
    }
}

/// A sandbox's own temporary folder.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> io::Result<Self> {
        let name = format!("saltern-sandbox-{:016x}", crate::scramble(super::pool::next_id()));
        let folder = std::env::temp_dir().canonicalize()?.join(name);
        fs::create_dir(&folder)?;
        let scratch = Self(folder);
        os::open_to_all(&scratch.0).map(|()| scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
