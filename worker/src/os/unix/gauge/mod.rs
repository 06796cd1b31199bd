//! Limits. A cgroup enforces those that it can, and a census of the processes the others.

mod census;
mod cgroup;

use std::path::PathBuf;

use census::Census;
use cgroup::Cgroup;

use super::table;
use crate::wire::Mark;
use crate::{Limit, Limits, Means, Refusal, Term, Usage};

pub struct Gauge {
    cgroup: Option<Cgroup>,
    /// The cgroup that its workers are in, which may be that of an outer gauge.
    home: Option<PathBuf>,
    census: Option<Census>,
}

impl Gauge {
    pub fn means(term: Term) -> Result<Means, String> {
        let Err(reason) = cgroup::base().and_then(|base| cgroup::can_offer(&base, term)) else {
            return Ok(Means::new("cgroup v2"));
        };
        let gaps = vec!["a job can be over the limit until the next look, 10 to 100 ms later"];
        by_census(term, reason).map(|()| Means { gaps, ..Means::new("polling") })
    }

    pub fn new(limits: Limits, outer: Option<&Self>) -> Result<Self, Refusal> {
        let inherited = outer.and_then(|outer| outer.home.clone());
        let base = inherited.clone().map_or_else(cgroup::base, Ok);
        let (mut by_kernel, mut counted) = (limits, Limits::default());
        for term in limits.terms() {
            let Err(reason) = base.clone().and_then(|base| cgroup::offer(&base, term)) else { continue };
            by_census(term, reason).map_err(|reason| term.refused(reason))?;
            match term {
                Term::Memory => counted.memory = by_kernel.memory.take(),
                _ => counted.processes = by_kernel.processes.take(),
            }
        }
        let cgroup = match (base, by_kernel.terms().next()) {
            (Ok(base), Some(term)) => Some(Cgroup::new(&base, by_kernel).map_err(|it| term.refused(it))?),
            _ => None,
        };
        let home = cgroup.as_ref().map(|cgroup| cgroup.folder().to_owned()).or(inherited);
        Ok(Self { cgroup, home, census: counted.terms().next().map(|_| Census::new(counted)) })
    }

    pub fn admit(&mut self, worker: u32) -> Result<(), Refusal> {
        self.census.iter_mut().for_each(|census| census.admit(worker));
        self.cgroup.iter().try_for_each(|cgroup| cgroup.admit(worker))
    }

    pub fn expect(&mut self, job: Mark) {
        self.census.iter_mut().for_each(|census| census.expect(job));
    }

    pub fn look(&mut self) -> Option<Limit> {
        self.cgroup.as_ref().and_then(Cgroup::look).or_else(|| self.census.as_mut()?.look())
    }

    pub fn kill(&mut self) {
        self.cgroup.iter_mut().for_each(Cgroup::kill);
        self.census.iter_mut().for_each(Census::kill);
    }

    pub fn usage(&self) -> Option<Usage> {
        self.census.as_ref().map(Census::usage).or_else(|| self.cgroup.as_ref()?.usage())
    }
}

/// Whether a census can stand in, where `reason` says why there is no cgroup.
fn by_census(term: Term, reason: String) -> Result<(), String> {
    match term {
        Term::Cpu => Err(reason),
        Term::Memory if super::memory(std::process::id()).is_none() || table::is_foreign() => {
            Err(format!("{reason}, and no /proc to measure by"))
        }
        _ => Ok(()),
    }
}
