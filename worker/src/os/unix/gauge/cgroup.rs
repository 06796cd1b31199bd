//! A cgroup v2 for one set of limits.
//!
//! A cgroup that has processes can't hand controllers down. So ours stands beside the supervisor's own, and
//! keeps its workers in a leaf, which leaves room for the cgroups of nested limits.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::unistd::{AccessFlags, access};

use crate::{Limit, Limits, Refusal, Term, Usage};

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "saltern-job-";
const LEAF: &str = "workers";
const HANDED_DOWN: &str = "cgroup.subtree_control";

/// Of `cpu.max`, in microseconds.
const PERIOD: f64 = 100_000.0;
/// The most that `pids.max` takes.
const MOST_PIDS: u32 = 1 << 22;

fn controller(term: Term) -> &'static str {
    match term {
        Term::Memory => "memory",
        Term::Cpu => "cpu",
        _ => "pids",
    }
}

fn lists(file: &Path, term: Term) -> bool {
    fs::read_to_string(file).is_ok_and(|names| names.split_whitespace().any(|name| name == controller(term)))
}

fn write(file: &Path, value: impl ToString) -> Result<(), String> {
    fs::write(file, value.to_string()).map_err(|error| format!("cannot write {}: {error}", file.display()))
}

/// A number in a file of names and numbers.
fn count(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

/// Where to make cgroups.
pub fn base() -> Result<PathBuf, String> {
    let own = || {
        let listed = fs::read_to_string(super::super::LINUX.then_some("/proc/self/cgroup")?).ok()?;
        let path = listed.lines().find_map(|line| line.strip_prefix("0::/"))?;
        Some(Path::new(ROOT).join(path))
            .filter(|own| !path.starts_with("..") && own.join("cgroup.controllers").exists())
    };
    let own = own().ok_or_else(|| format!("there is no cgroup v2 at {ROOT}"))?;
    Ok(above(&own).unwrap_or(&own).to_owned())
}

fn above(folder: &Path) -> Option<&Path> {
    folder.parent().filter(|parent| parent.starts_with(ROOT))
}

/// The cgroups that must hand the term's controller down for one made in `base` to have it, from the top.
pub fn can_offer(base: &Path, term: Term) -> Result<Vec<PathBuf>, String> {
    let (mut folder, mut lacking) = (base, Vec::new());
    let is_writable = |file: &Path| access(file, AccessFlags::W_OK).is_ok();
    let not_ours = |folder: &Path| format!("the cgroup {} is not ours to change", folder.display());
    if !is_writable(base) || !is_writable(&base.join("cgroup.procs")) {
        return Err(not_ours(base));
    }
    while !lists(&folder.join(HANDED_DOWN), term) {
        // Only the true root, which has no type, may have both processes and controllers for its children.
        let is_occupied = folder.join("cgroup.type").exists()
            && fs::read(folder.join("cgroup.procs")).is_ok_and(|pids| !pids.is_empty());
        if is_occupied || !is_writable(&folder.join(HANDED_DOWN)) {
            return Err(not_ours(folder));
        }
        lacking.insert(0, folder.to_owned());
        if lists(&folder.join("cgroup.controllers"), term) {
            break;
        }
        folder = above(folder).ok_or_else(|| format!("cgroup v2 has no {} controller", controller(term)))?;
    }
    Ok(lacking)
}

pub fn offer(base: &Path, term: Term) -> Result<(), String> {
    can_offer(base, term)?.iter().try_for_each(|folder| hand_down(folder, term))
}

fn hand_down(folder: &Path, term: Term) -> Result<(), String> {
    write(&folder.join(HANDED_DOWN), format!("+{}", controller(term)))
}

pub struct Cgroup {
    folder: PathBuf,
    limits: Limits,
    is_killed: bool,
    /// Keeps a sweep away while it is empty.
    _in_use: File,
}

impl Cgroup {
    pub fn new(base: &Path, limits: Limits) -> Result<Self, String> {
        let (folder, in_use) = claim(base)?;
        let cgroup = Self { folder, limits, is_killed: false, _in_use: in_use };
        let set = |file: &str, value: String| write(&cgroup.folder.join(file), value);
        if let Some(bytes) = limits.memory {
            set("memory.max", bytes.to_string())?;
            // The file is missing where swap is not accounted.
            let _ = set("memory.swap.max", "0".into());
        }
        if let Some(percent) = limits.cpu {
            set("cpu.max", format!("{:.0} {PERIOD:.0}", PERIOD * percent / 100.0))?;
        }
        if let Some(count) = limits.processes {
            set("pids.max", count.min(MOST_PIDS).to_string())?;
        }
        // systemd takes back controllers that its own units do not need, and can't once they are handed down.
        limits.terms().try_for_each(|term| hand_down(&cgroup.folder, term))?;
        make(&cgroup.folder.join(LEAF)).map(|()| cgroup)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn admit(&self, worker: u32) -> Result<(), Refusal> {
        let term = self.limits.terms().next().unwrap_or(Term::Memory);
        write(&self.folder.join(LEAF).join("cgroup.procs"), worker).map_err(|reason| term.refused(reason))
    }

    pub fn look(&self) -> Option<Limit> {
        let memory = |_: &u64| count(&self.folder.join("memory.events.local"), "oom") > Some(0);
        let processes = |_: &u32| match count(&self.folder.join("pids.events.local"), "max") {
            Some(refused) => refused > 0,
            None => has_refused_fork(&self.folder),
        };
        let Limits { memory: bytes, processes: most, .. } = self.limits;
        bytes.filter(memory).map(Limit::Memory).or_else(|| most.filter(processes).map(Limit::Processes))
    }

    /// Before Linux 5.14 this does nothing, and the pool's own search must do.
    pub fn kill(&mut self) {
        self.is_killed = true;
        let _ = write(&self.folder.join("cgroup.kill"), 1);
    }

    pub fn usage(&self) -> Option<Usage> {
        let peak = fs::read_to_string(self.folder.join("memory.peak")).ok()?.trim().parse().ok()?;
        let cpu = Duration::from_micros(count(&self.folder.join("cpu.stat"), "usage_usec")?);
        Some(Usage { cpu, peak_memory: peak })
    }
}

impl Drop for Cgroup {
    /// One in which a job has left a service stays, with its limits, until a sweep finds it empty.
    fn drop(&mut self) {
        for _ in 0..100 {
            if remove(&self.folder) || !self.is_killed {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Older kernels count a refusal where the fork was tried, whichever limit it was. It is put down to this one if
/// it was in its own leaf, or below in a cgroup without such a limit.
fn has_refused_fork(folder: &Path) -> bool {
    let is_unlimited = |below: &PathBuf| fs::read(below.join("pids.max")).is_ok_and(|most| most == b"max\n");
    count(&folder.join("pids.events"), "max") > Some(0)
        || subfolders(folder).filter(is_unlimited).any(|below| has_refused_fork(&below))
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

fn make(folder: &Path) -> Result<(), String> {
    fs::create_dir(folder).map_err(|error| format!("cannot make the cgroup {}: {error}", folder.display()))
}

/// Makes a cgroup, after sweeping away those that nobody uses any more.
fn claim(base: &Path) -> Result<(PathBuf, File), String> {
    static TURN: Mutex<()> = Mutex::new(());
    static LAST: AtomicU64 = AtomicU64::new(0);
    let _turn = crate::lock(&TURN);
    let take = |folder: &Path| File::open(folder).ok().filter(|file| file.try_lock().is_ok());
    let is_ours =
        |it: &PathBuf| it.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
    for stale in subfolders(base).filter(is_ours) {
        if let Some(_held) = take(&stale) {
            remove(&stale);
        }
    }
    // Another process's sweep can take a new one before it is locked.
    for _ in 0..3 {
        let number = crate::scramble(LAST.fetch_add(1, Ordering::Relaxed));
        let folder = base.join(format!("{PREFIX}{number:016x}"));
        make(&folder)?;
        if let Some(in_use) = take(&folder).filter(|_| folder.exists()) {
            return Ok((folder, in_use));
        }
    }
    Err(format!("cannot lock a cgroup in {}", base.display()))
}

/// Fails while it has a process.
fn remove(folder: &Path) -> bool {
    subfolders(folder).all(|below| remove(&below)) && fs::remove_dir(folder).is_ok()
}
