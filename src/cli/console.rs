//! What the user sees while a job runs: the log, streamed output, prints and, on a terminal, progress.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lang::text::printable;
use unicode_width::UnicodeWidthChar;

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
    is_shown: bool,
    is_ticking: bool,
    total: usize,
    done: usize,
    failed: usize,
    /// By job and state: its id, its worker, and since when.
    busy: BTreeMap<(String, usize), (String, u32, Instant)>,
    /// How many lines of the terminal it takes up now.
    drawn: usize,
}

impl Console {
    pub fn new() -> Self {
        let is_shown =
            io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self(Arc::new(Mutex::new(Progress { is_shown, ..Progress::default() })))
    }

    pub fn shows_progress(&self) -> bool {
        lock(&self.0).is_shown
    }

    pub fn log(&self, text: &str) {
        self.aside(|| drop(io::stderr().write_all(text.as_bytes())));
    }

    /// Takes the progress off the terminal while something else uses it.
    pub fn aside(&self, other: impl FnOnce()) {
        let mut progress = lock(&self.0);
        progress.replace(&[]);
        other();
    }

    /// Takes the progress away for good.
    pub fn close(&self) {
        let mut progress = lock(&self.0);
        progress.replace(&[]);
        progress.is_shown = false;
    }

    fn tick(self) {
        loop {
            std::thread::sleep(REDRAW_EVERY);
            let mut progress = lock(&self.0);
            if !progress.is_shown {
                return;
            }
            let lines = progress.lines();
            progress.replace(&lines);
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
            _ => {
                let mut progress = lock(&self.0);
                if progress.is_shown {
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

impl Progress {
    fn note(&mut self, jid: &str, event: &Event) {
        match event {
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
        if self.total == 0 {
            return Vec::new();
        }
        let size = terminal_size::terminal_size_of(io::stderr());
        let (width, height) =
            size.map_or((80, 24), |(width, height)| (usize::from(width.0), usize::from(height.0)));
        let room = height.saturating_sub(3).min(20);
        let mut summary = format!("{}/{} states done", self.done, self.total.max(self.done));
        if self.failed > 0 {
            let _ = write!(summary, ", {} failed", self.failed);
        }
        let busy = self.busy.values().take(room).map(|(id, worker, since)| {
            format!("  worker {worker:<7} {:>6.1} s  {id}", since.elapsed().as_secs_f64())
        });
        let more = (self.busy.len() > room).then(|| format!("  and {} more", self.busy.len() - room));
        // A line that wrapped would be miscounted when it is erased.
        let fit = |line: String| {
            let mut used = 0;
            let fits = |letter: &char| {
                used += letter.width().unwrap_or(0);
                used < width
            };
            printable(&line.replace(['\n', '\t'], " ")).chars().take_while(fits).collect()
        };
        [summary].into_iter().chain(busy).chain(more).map(fit).collect()
    }

    fn replace(&mut self, lines: &[String]) {
        let erase = if self.drawn > 0 { format!("\x1b[{}F\x1b[J", self.drawn) } else { String::new() };
        let text = lines.iter().fold(erase, |text, line| text + line + "\n");
        let _ = io::stderr().write_all(text.as_bytes());
        self.drawn = lines.len();
    }
}
