//! Which processes a worker answers for: all of its session, all that bear its job's mark, and their
//! descendants, but not what finished jobs left running. As membership is read from the system, there is no moment after a start in which a
//! command is unaccounted for.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use nix::sys::signal;
use nix::unistd::{Pid, getsid};

use super::mark;
use super::table::{self, Process};
use crate::wire::Mark;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Probe,
    Terminate,
    Kill,
    Suspend,
    Resume,
}

#[derive(Default)]
pub struct Family {
    /// The pids and groups that were released.
    spared: Vec<u32>,
    residents: Vec<u32>,
    /// The groups that the present job has started.
    commands: Vec<u32>,
    /// The newest pid when the session was last searched.
    newest: u32,
    /// That of the present job's latest command.
    mark: Option<Mark>,
    signalled: Pursuit,
}

impl Family {
    pub fn begin(&mut self, job: Mark) {
        self.mark = Some(job);
        self.residents.iter().for_each(|&resident| mark::set(resident, job));
    }

    pub fn spawn(&mut self, command: &mut Command, resident: bool) -> io::Result<(Child, Group)> {
        self.mark = self.mark.map(Mark::next_command);
        self.mark.into_iter().for_each(|mark| mark::set(0, mark));
        let child = command.process_group(0).spawn()?;

        self.newest = if self.newest == 0 { std::process::id() } else { self.newest };
        if resident { &mut self.residents } else { &mut self.commands }.push(child.id());
        // A resident that is ended must not take along the services of the job that started it.
        let mark = self.mark.filter(|_| !resident);
        let group = Group { leader: child.id(), mark, signalled: Pursuit::default() };
        Ok((child, group))
    }

    pub fn residents(&self) -> impl Iterator<Item = u32> {
        self.residents.iter().copied()
    }

    pub fn signal(&mut self, signal: Signal) -> bool {
        let session = std::process::id();
        self.signalled.signal(session, signal, |table| unspared(table, session, &self.spared, self.mark))
    }

    pub fn release(&mut self) -> Option<Vec<u32>> {
        (self.signalled, self.mark) = Default::default();
        if self.commands.is_empty() && self.residents.is_empty() {
            return None;
        }
        let session = std::process::id();
        let exists = |id: i32| signal::kill(Pid::from_raw(id), None) != Err(nix::Error::ESRCH);
        self.residents.retain(|&pid| getsid(Some(Pid::from_raw(pid as i32))) == Ok(Pid::this()));
        let mut spared = self.spared.clone();
        spared.retain(|&id| exists(id as i32) || exists(-(id as i32)));
        // The search below can miss a process that forks and exits under it, but its group cannot hide.
        spared.extend(self.commands.drain(..).filter(|&group| exists(-(group as i32))));
        let left = table::since(&mut self.newest, session);
        // Sparing the group of the worker or of a resident would spare what later jobs start in it.
        let is_ours = |id: &u32| *id == session || self.residents.contains(id);
        let left = left.iter().filter(|process| process.group != session);
        spared.extend(left.flat_map(|process| [process.pid, process.group]).filter(|id| !is_ours(id)));
        spared.sort_unstable();
        spared.dedup();
        (spared != self.spared).then(|| {
            self.spared.clone_from(&spared);
            spared
        })
    }
}

/// One command's process group, with the descendants that have left it.
#[derive(Debug)]
pub struct Group {
    leader: u32,
    mark: Option<Mark>,
    signalled: Pursuit,
}

impl Group {
    pub fn signal(&mut self, signal: Signal) -> bool {
        let worker = std::process::id();
        let is_marked = |pid| pid != worker && self.mark.is_some() && mark::of(pid) == self.mark;
        let is_member = |process: &Process| process.group == self.leader || is_marked(process.pid);
        self.signalled.signal(worker, signal, |table| with_descendants(table, is_member))
    }
}

/// Signals the processes that another process, a worker, answers for.
pub fn signal_jobs_of(worker: u32, spared: &[u32], job: Option<Mark>, signal: Signal) {
    Pursuit::default().signal(worker, signal, |table| unspared(table, worker, spared, job));
}

/// Remembers whom it has signalled, since a process in a session of its own is known only by its parent, who
/// may be the first to go.
#[derive(Debug, Default)]
struct Pursuit(HashSet<(u32, u32)>);

impl Pursuit {
    fn signal(&mut self, session: u32, signal: Signal, choose: impl Fn(&[Process]) -> HashSet<u32>) -> bool {
        use signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};
        let (signals, exhaustive): (&[_], _) = match signal {
            Signal::Probe => (&[], false),
            // A stopped process must run to act on the request.
            Signal::Terminate => (&[SIGTERM, SIGCONT], false),
            Signal::Kill => (&[SIGKILL], true),
            Signal::Suspend => (&[SIGSTOP], true),
            Signal::Resume => (&[SIGCONT], false),
        };
        let mut reached = HashSet::new();
        // A process may fork between the listing and the signal, so the search repeats until it finds no more.
        loop {
            let table = table::all(session);
            let chosen = choose(&table);
            let known = |process: &Process| {
                chosen.contains(&process.pid) || self.0.contains(&(process.pid, process.group))
            };
            let (targets, before) = (with_descendants(&table, known), reached.len());
            for process in table.iter().filter(|process| targets.contains(&process.pid)) {
                self.0.insert((process.pid, process.group));
                if reached.insert(process.pid) {
                    signals.iter().for_each(|&it| _ = signal::kill(Pid::from_raw(process.pid as i32), it));
                }
            }
            if !exhaustive || reached.len() == before {
                return !reached.is_empty();
            }
        }
    }
}

fn unspared(table: &[Process], session: u32, spared: &[u32], job: Option<Mark>) -> HashSet<u32> {
    let is_spared = |process: &Process| spared.contains(&process.pid) || spared.contains(&process.group);
    let safe = with_descendants(table, |process| process.session == session && is_spared(process));
    let members = table.iter().filter(|process| process.session == session && process.pid != session);
    let is_marked = |&pid: &u32| job.is_some_and(|job| mark::of(pid).map(Mark::job) == Some(job.job()));
    let detached = table.iter().filter(|process| process.session != session).map(|process| process.pid);
    members
        .map(|process| process.pid)
        .filter(|pid| !safe.contains(pid))
        .chain(detached.filter(is_marked))
        .collect()
}

fn with_descendants(table: &[Process], is_root: impl Fn(&Process) -> bool) -> HashSet<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for process in table {
        children.entry(process.parent).or_default().push(process.pid);
    }
    let mut waiting: Vec<u32> =
        table.iter().filter(|process| is_root(process)).map(|process| process.pid).collect();
    let mut found = HashSet::new();
    while let Some(pid) = waiting.pop() {
        found.insert(pid);
        waiting.extend(children.remove(&pid).unwrap_or_default());
    }
    found
}
