//! Limits without a cgroup: finds the processes of some workers, and adds them up.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use nix::unistd::{Pid, getsid};

use super::super::table::{self, Stat};
use super::super::{kill, mark, memory};
use crate::wire::Mark;
use crate::{Limit, Limits, Usage};

#[derive(Default)]
pub struct Census {
    limits: Limits,
    /// Needed only without /proc.
    workers: Vec<u32>,
    jobs: HashSet<Mark>,
    /// Each with its time of birth, as a pid may pass to a stranger. One stays a member whatever it does.
    members: HashMap<u32, u64>,
    /// Examined once, so that a look costs little more than a listing of /proc.
    strangers: HashSet<u32>,
    usage: Usage,
}

/// A live member.
struct Head {
    pid: u32,
    resident: u64,
    cpu: Duration,
}

impl Census {
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn admit(&mut self, worker: u32) {
        // While no member lives, all are strangers, and need no examining.
        if !self.members.iter().any(|(&pid, &born)| table::stat(pid).is_some_and(|stat| stat.born == born)) {
            self.strangers = table::listed().into_iter().flatten().collect();
        }
        self.workers.push(worker);
        self.members.extend(table::stat(worker).map(|stat| (worker, stat.born)));
    }

    pub fn expect(&mut self, job: Mark) {
        self.jobs.insert(job);
    }

    pub fn look(&mut self) -> Option<Limit> {
        let heads = self.heads();
        let (cpu, largest) = (heads.iter().map(|it| it.cpu).sum(), heads.iter().map(|it| it.resident).max());
        self.usage.cpu = self.usage.cpu.max(cpu);
        self.usage.peak_memory = self.usage.peak_memory.max(largest.unwrap_or(0));
        let total = |size: fn(&Head) -> u64| heads.iter().map(size).sum::<u64>();
        let is_over = |&most: &u64| total(|it| it.resident) > most && total(fair_share) > most;
        let processes = self.limits.processes.filter(|&most| heads.len() > most as usize);
        processes.map(Limit::Processes).or_else(|| self.limits.memory.filter(is_over).map(Limit::Memory))
    }

    /// A process may fork between the listing and the signal, so the search repeats until it finds no more.
    pub fn kill(&mut self) {
        let mut reached = HashSet::new();
        loop {
            let before = reached.len();
            self.heads().iter().filter(|head| reached.insert(head.pid)).for_each(|head| kill(head.pid));
            if reached.len() == before {
                return;
            }
        }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    fn heads(&mut self) -> Vec<Head> {
        let Some(pids) = table::listed() else { return self.heads_by_session() };
        let mut heads = Vec::new();
        let head = |pid, stat: Stat| Head { pid, resident: stat.resident, cpu: stat.cpu };
        self.members.retain(|&pid, born| {
            let stat = table::stat(pid).filter(|stat| stat.born == *born);
            heads.extend(stat.map(|stat| head(pid, stat)));
            stat.is_some()
        });
        let earlier = std::mem::take(&mut self.strangers);
        for pid in pids {
            if self.members.contains_key(&pid) {
                continue;
            }
            match (!earlier.contains(&pid)).then(|| table::stat(pid)).flatten().filter(|it| self.is_kin(it)) {
                Some(stat) => {
                    self.members.insert(pid, stat.born);
                    heads.push(head(pid, stat));
                }
                None => _ = self.strangers.insert(pid),
            }
        }
        heads
    }

    fn is_kin(&self, Stat { process, .. }: &Stat) -> bool {
        [process.parent, process.session].iter().any(|pid| self.members.contains_key(pid))
            || mark::of(process.pid).is_some_and(|mark| self.jobs.contains(&mark.job()))
    }

    fn heads_by_session(&mut self) -> Vec<Head> {
        let leads =
            |&pid: &u32| getsid(Some(Pid::from_raw(pid as i32))).is_ok_and(|it| it.as_raw() == pid as i32);
        self.workers.retain(leads);
        let pids = self.workers.iter().flat_map(|&worker| table::all(worker)).map(|process| process.pid);
        pids.map(|pid| Head { pid, resident: memory(pid).unwrap_or(0), cpu: Duration::ZERO }).collect()
    }
}

/// Leaves out the pages of files, which a cgroup would drop and not kill for, and divides shared pages among
/// their users. It is slow to read.
fn fair_share(head: &Head) -> u64 {
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", head.pid)).ok();
    let sum = |text: String, names: [&str; 2]| names.iter().map(|name| table::bytes_in(&text, name)).sum();
    let share = read("smaps_rollup").and_then(|text| sum(text, ["Pss_Anon:", "Pss_Shmem:"]));
    let share: Option<u64> = share.or_else(|| sum(read("status")?, ["RssAnon:", "RssShmem:"]));
    share.or_else(|| memory(head.pid)).unwrap_or(0)
}
