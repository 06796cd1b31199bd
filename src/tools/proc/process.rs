//! The processes of the machine. Any of them may end while it is being read.

use std::collections::HashMap;
use std::path::PathBuf;

use lang::error::{Context, Result};

use crate::os::{accounts, machine};

/// The kernel keeps so many bytes of a process's name.
const SHORT_NAME: usize = 15;

pub struct Process {
    pub pid: u32,
    short_name: String,
    /// Those of `stat` after the name.
    fields: Vec<String>,
}

/// In rising order.
pub fn pids() -> Result<Vec<u32>> {
    let entries = std::fs::read_dir("/proc").context("cannot list /proc")?.flatten();
    let mut pids: Vec<u32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    if pids.is_empty() {
        lang::bail!("cannot list the processes, as /proc is not mounted");
    }
    pids.sort_unstable();
    Ok(pids)
}

pub fn processes() -> Result<impl Iterator<Item = Process>> {
    Ok(pids()?.into_iter().filter_map(Process::find))
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        let stat = super::read(&format!("{pid}/stat")).ok()?;
        // The name may have spaces and brackets of its own.
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields = fields.split_whitespace().map(str::to_owned).collect();
        Some(Self { pid, short_name: name.to_owned(), fields })
    }

    /// Every process but this worker and its supervisor, whose command line has the words that are looked for.
    pub fn others() -> Result<impl Iterator<Item = Self>> {
        let own = std::process::id();
        let supervisor = Self::find(own).map(|worker| worker.parent());
        Ok(processes()?.filter(move |it| it.pid != own && Some(it.pid) != supervisor))
    }

    /// A file of its folder; nothing if it is not ours to read.
    pub fn read(&self, name: &str) -> Option<String> {
        super::read(&format!("{}/{name}", self.pid)).ok()
    }

    pub fn link(&self, name: &str) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/{name}", self.pid)).ok()
    }

    /// What each of its descriptors is open on.
    pub fn descriptors(&self) -> Option<impl Iterator<Item = PathBuf> + use<>> {
        let entries = std::fs::read_dir(format!("/proc/{}/fd", self.pid)).ok()?.flatten();
        Some(entries.filter_map(|entry| entry.path().read_link().ok()))
    }

    /// A field of `stat`, by its number in proc_pid_stat(5).
    pub fn field(&self, number: usize) -> i64 {
        self.fields.get(number - 3).and_then(|field| field.parse().ok()).unwrap_or_default()
    }

    /// A field that is a time.
    pub fn seconds(&self, number: usize) -> f64 {
        self.field(number) as f64 / machine::clock_ticks() as f64
    }

    pub fn parent(&self) -> u32 {
        self.field(4) as u32
    }

    /// In psutil's words.
    pub fn status(&self) -> &'static str {
        match self.fields.first().map_or("", String::as_str) {
            "R" => "running",
            "S" => "sleeping",
            "D" => "disk-sleep",
            "T" => "stopped",
            "t" => "tracing-stop",
            "Z" => "zombie",
            "X" | "x" => "dead",
            "I" => "idle",
            "P" => "parked",
            _ => "?",
        }
    }

    /// Empty for a kernel thread or a zombie.
    pub fn arguments(&self) -> Vec<String> {
        let text = self.read("cmdline").unwrap_or_default();
        let text = text.strip_suffix('\0').unwrap_or(&text);
        // A process that has retitled itself may have spaces between its words.
        let separator = if text.contains('\0') { '\0' } else { ' ' };
        if text.is_empty() { Vec::new() } else { text.split(separator).map(str::to_owned).collect() }
    }

    /// With the part that the kernel has cut off, where the command line shows it.
    pub fn name(&self) -> String {
        let whole = || {
            let program = self.arguments().into_iter().next()?;
            program.rsplit('/').next().filter(|name| name.starts_with(&self.short_name)).map(str::to_owned)
        };
        (self.short_name.len() >= SHORT_NAME).then(whole).flatten().unwrap_or_else(|| self.short_name.clone())
    }

    /// As `ps` shows it.
    pub fn command(&self) -> String {
        match self.arguments().join(" ").split_whitespace().collect::<Vec<_>>().join(" ") {
            line if !line.is_empty() => line,
            _ if self.status() == "zombie" => format!("[{}] <defunct>", self.short_name),
            _ => format!("[{}]", self.short_name),
        }
    }

    /// The real, effective and saved id, of the kind `Uid` or `Gid`.
    pub fn ids(&self, kind: &str) -> Option<[u32; 3]> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix(kind)?.strip_prefix(':'))?;
        Some(super::numbers::<3>(line.split_whitespace())?.map(|id| id as u32))
    }
}

/// Asks the name service once for each user, as it may be across a network.
#[derive(Default)]
pub struct UserNames(HashMap<u32, String>);

impl UserNames {
    pub fn real(&mut self, process: &Process) -> Option<String> {
        Some(self.of(process.ids("Uid")?[0]))
    }

    pub fn effective(&mut self, process: &Process) -> Option<String> {
        Some(self.of(process.ids("Uid")?[1]))
    }

    fn of(&mut self, uid: u32) -> String {
        let name = || accounts::user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name);
        self.0.entry(uid).or_insert_with(name).clone()
    }
}
