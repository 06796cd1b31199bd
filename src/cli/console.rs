//! What the user sees while a job runs: the log, streamed output, prints and, on a terminal, progress.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::{Term, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use lang::text::printable;

use super::board::Board;
use crate::job::event::{Event, Observer};
use crate::os::lock;

const REDRAW_EVERY: Duration = Duration::from_millis(100);

/// Writes a line to stderr, which may be closed.
pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

#[derive(Clone)]
pub struct Console(Arc<Mutex<Progress>>);

#[derive(Default)]
struct Progress {
    /// There is one only on a terminal, and until the console is closed.
    bar: Option<ProgressBar>,
    is_ticking: bool,
    total: usize,
    done: usize,
    failed: usize,
    /// By job and state: its id, its worker, and since when.
    busy: BTreeMap<(String, usize), (String, u32, Instant)>,
    /// By job: the hosts of each fleet job.
    boards: BTreeMap<String, Board>,
}

impl Console {
    pub fn new() -> Self {
        let bar =
            io::stderr().is_terminal().then(ProgressBar::no_length).filter(|bar| !bar.is_hidden()).map(
                |bar| bar.with_style(ProgressStyle::with_template("{msg}").expect("the template is sound")),
            );
        Self(Arc::new(Mutex::new(Progress { bar, ..Progress::default() })))
    }

    pub fn shows_progress(&self) -> bool {
        lock(&self.0).bar.is_some()
    }

    pub fn log(&self, text: &str) {
        self.aside(|| drop(io::stderr().write_all(text.as_bytes())));
    }

    /// Takes the progress off the terminal while something else uses it.
    pub fn aside(&self, other: impl FnOnce()) {
        let progress = lock(&self.0);
        let Some(bar) = &progress.bar else { return other() };
        // It stays away until the next tick, so that a flood of lines does not draw it after each.
        bar.set_message("");
        bar.suspend(other);
    }

    /// Takes the progress away for good.
    pub fn close(&self) {
        if let Some(bar) = lock(&self.0).bar.take() {
            bar.finish_and_clear();
        }
    }

    /// The bar's own ticker would panic where there is no thread to be had.
    fn tick(self) {
        loop {
            std::thread::sleep(REDRAW_EVERY);
            let progress = lock(&self.0);
            let Some(bar) = &progress.bar else { return };
            bar.set_message(progress.lines().join("\n"));
        }
    }
}

impl Observer for Console {
    fn observe(&self, jid: &str, event: &Event) {
        match event {
            Event::Print { text } => self.aside(|| super::present::print(&printable(text))),
            Event::Log { line } => self.log(&printable(line)),
            Event::Output { id, text } => {
                self.log(&printable(&text.lines().map(|line| format!("{id}: {line}\n")).collect::<String>()))
            }
            Event::Heard { host, data } if let Some(text) = words_of(data) => self
                .log(&printable(&text.lines().map(|line| format!("{host}: {line}\n")).collect::<String>())),
            _ => {
                let mut progress = lock(&self.0);
                if progress.bar.is_some() {
                    progress.note(jid, event);
                    if !std::mem::replace(&mut progress.is_ticking, true) {
                        let console = self.clone();
                        // Without a thread there is no progress, and the run is none the worse.
                        let _ = std::thread::Builder::new().spawn(|| console.tick());
                    }
                }
            }
        }
    }
}

/// What a host's event has for the eye. None of it goes to stdout, where it could pass for a result.
fn words_of(event: &Event) -> Option<String> {
    match event {
        Event::Print { text } | Event::Log { line: text } => Some(text.clone()),
        Event::Output { id, text } => Some(text.lines().map(|line| format!("{id}: {line}\n")).collect()),
        _ => None,
    }
}

impl Progress {
    fn note(&mut self, jid: &str, event: &Event) {
        match event {
            Event::Job(header) => self
                .boards
                .extend(header.fleet.iter().map(|fleet| (jid.to_owned(), Board::new(fleet.hosts.len())))),
            Event::End(_) => _ = self.boards.remove(jid),
            Event::Sent { .. } | Event::Heard { .. } | Event::Unheard { .. } => {
                self.boards.get_mut(jid).into_iter().for_each(|board| board.note(event))
            }
            Event::Plan { states, .. } => self.total += states.iter().filter(|state| !state.optional).count(),
            Event::Busy { state, id, worker } => {
                self.busy.retain(|(its_jid, _), (_, its_worker, _)| its_worker != worker || its_jid != jid);
                self.busy.insert((jid.to_owned(), *state), (id.clone(), *worker, Instant::now()));
            }
            Event::Result(finished) => {
                self.busy.remove(&(jid.to_owned(), finished.state));
                self.done += 1;
                self.failed += usize::from(finished.report.0.get("result") == Some(&false.into()));
            }
            _ => {}
        }
    }

    fn lines(&self) -> Vec<String> {
        if self.total == 0 && self.boards.is_empty() {
            return Vec::new();
        }
        let (height, width) = Term::stderr().size();
        let room = usize::from(height).saturating_sub(3).min(20);
        let mut summary = format!("{}/{} states done", self.done, self.total.max(self.done));
        if self.failed > 0 {
            let _ = write!(summary, ", {} failed", self.failed);
        }
        let busy = self.busy.values().take(room).map(|(id, worker, since)| {
            format!("  worker {worker:<7} {:>6.1} s  {id}", since.elapsed().as_secs_f64())
        });
        let more = (self.busy.len() > room).then(|| format!("  and {} more", self.busy.len() - room));
        let fit = |line: String| {
            truncate_str(&printable(&line.replace(['\n', '\t'], " ")), width.into(), "").into_owned()
        };
        let own = [summary].into_iter().chain(busy).chain(more).filter(|_| self.total > 0);
        let hosts = self.boards.values().flat_map(|board| board.lines(room / self.boards.len()));
        own.chain(hosts).take(usize::from(height).saturating_sub(1)).map(fit).collect()
    }
}
