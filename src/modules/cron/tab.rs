//! A crontab in Salt's layout, so that either program can take over from the other.

use std::fmt;

use super::schedule::Schedule;
use crate::function::prelude::*;
use crate::tools::system::one_line;

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

#[derive(Default)]
pub struct Tab {
    /// The user's own lines, above the marker.
    own: Vec<String>,
    variables: Vec<(String, String)>,
    jobs: Vec<Job>,
    /// Lines below the marker that are none of the above, and comments that no job follows.
    strays: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct Job {
    pub schedule: Schedule,
    pub cmd: String,
    pub commented: bool,
    pub comment: Option<String>,
    pub identifier: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    New,
    Updated,
    Present,
    Removed,
    Absent,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::New, Self::Updated, Self::Present, Self::Removed, Self::Absent];

    pub fn changes(self) -> bool {
        !matches!(self, Self::Present | Self::Absent)
    }

    /// What the execution functions return.
    pub fn word(self) -> &'static str {
        ["new", "updated", "present", "removed", "absent"][self as usize]
    }
}

impl Job {
    fn parse(line: &str, notes: &[&str]) -> Option<Self> {
        let (commented, mut rest) = line.strip_prefix(DISABLED).map_or((false, line), |rest| (true, rest));
        let is_special = rest.trim_start().starts_with('@');
        let mut word = || {
            let word;
            (word, rest) = rest.trim_start().split_once(char::is_whitespace)?;
            (!word.starts_with('#')).then(|| word.to_owned())
        };
        let schedule = if is_special {
            Schedule::Special(word()?)
        } else {
            Schedule::Timed([word()?, word()?, word()?, word()?, word()?])
        };
        let notes: Vec<_> = notes.iter().map(|note| note.trim_start_matches(['#', ' '])).collect();
        let notes = (!notes.is_empty()).then(|| notes.join("\n"));
        let (comment, identifier) = match notes.as_ref().and_then(|notes| notes.split_once(IDENTIFIER)) {
            Some((comment, identifier)) => {
                (Some(comment.trim_end().into()), identifier.lines().next().map(Into::into))
            }
            None => (notes.clone(), None),
        };
        Some(Self { schedule, cmd: rest.trim_start().to_owned(), commented, comment, identifier })
    }

    /// A job without an identifier is known by its command.
    fn is(&self, cmd: &str, identifier: Option<&str>) -> bool {
        self.identifier.as_deref().map_or(self.cmd == cmd, |own| Some(own) == identifier)
    }

    fn describe(&self) -> Map {
        let mut job = self.schedule.describe();
        job.extend(map! {
            "identifier" => self.identifier.clone(),
            "cmd" => &self.cmd,
            "comment" => self.comment.clone(),
            "commented" => self.commented,
        });
        job
    }
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.comment.is_some() || self.identifier.is_some() {
            let comment = self.comment.iter().filter(|it| !it.is_empty()).map(|it| it.replace('\n', "\n# "));
            let identifier = self.identifier.iter().map(|identifier| format!("{IDENTIFIER}{identifier}"));
            writeln!(
                out,
                "{}",
                ["#".into()].into_iter().chain(comment).chain(identifier).collect::<Vec<_>>().join(" ")
            )?;
        }
        writeln!(out, "{}{} {}", if self.commented { DISABLED } else { "" }, self.schedule, self.cmd)
    }
}

impl Tab {
    pub fn parse(text: &str) -> Self {
        // To cron, a carriage return is part of its line.
        let mut lines = text.split_terminator('\n');
        let is_marker = |line: &str| line.trim_end() == MARKER;
        let own = lines.by_ref().take_while(|line| !is_marker(line)).map(str::to_owned).collect();
        let (mut tab, mut notes) = (Self { own, ..Self::default() }, Vec::new());
        let lines = lines.map(|line| line.strip_suffix('\r').unwrap_or(line));
        for line in lines.filter(|line| !is_marker(line) && !line.trim().is_empty()) {
            if line.starts_with('#') && !line.starts_with(DISABLED) {
                notes.push(line);
            } else if let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name.trim()))
            {
                tab.variables.push((name.trim().to_owned(), value.trim_start().to_owned()));
            } else if let Some(job) = Job::parse(line, &notes) {
                tab.jobs.push(job);
                notes.clear();
            } else {
                tab.strays.push(line.to_owned());
            }
        }
        tab.strays.extend(notes.into_iter().map(str::to_owned));
        tab
    }

    pub fn describe(&self) -> Map {
        let jobs = |timed| {
            self.jobs
                .iter()
                .filter(|job| job.schedule.is_timed() == timed)
                .map(Job::describe)
                .collect::<Value>()
        };
        let variables: Value =
            self.variables.iter().map(|(name, value)| map! { "name" => name, "value" => value }).collect();
        let own = self.own.clone();
        map! { "pre" => own, "crons" => jobs(true), "special" => jobs(false), "env" => variables }
    }

    /// A job that changes moves to the end, as in Salt. Without a comment, it keeps the one that it has.
    pub fn set_job(&mut self, mut job: Job) -> Result<Outcome> {
        job.identifier = job.identifier.filter(|identifier| !identifier.is_empty());
        job.identifier.iter().chain([&job.cmd]).try_for_each(|text| one_line(text).map(drop))?;
        let place = self.jobs.iter().position(|old| old.is(&job.cmd, job.identifier.as_deref()));
        let old = place.map(|place| &self.jobs[place]);
        job.schedule = job.schedule.settle(old.map(|old| &old.schedule))?;
        job.comment = job.comment.map(|it| it.trim_end().to_owned()).or_else(|| old?.comment.clone());
        // Reading drops the marks and indents of a comment, so the job is compared as it would be read.
        let reread =
            Self::parse(&format!("{MARKER}\n{job}")).jobs.pop().context("a cron job needs a command")?;
        if old == Some(&reread) {
            return Ok(Outcome::Present);
        }
        self.jobs.push(job);
        Ok(place.map_or(Outcome::New, |place| {
            self.jobs.remove(place);
            Outcome::Updated
        }))
    }

    pub fn remove_job(
        &mut self,
        cmd: &str,
        identifier: Option<&str>,
        fits: impl Fn(&Schedule) -> bool,
    ) -> Outcome {
        let removed = self.jobs.extract_if(.., |job| fits(&job.schedule) && job.is(cmd, identifier)).next();
        removed.map_or(Outcome::Absent, |_| Outcome::Removed)
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> Result<Outcome> {
        if !is_name(name) {
            bail!("{name:?} is not a valid name for a variable");
        }
        let value = if one_line(value)?.trim().is_empty() { "\"\"" } else { value.trim_start() };
        if self.variables.iter().rfind(|(known, _)| known == name).is_some_and(|(_, old)| old == value) {
            return Ok(Outcome::Present);
        }
        let replaced = self.remove_variable(name).changes();
        self.variables.push((name.to_owned(), value.to_owned()));
        Ok(if replaced { Outcome::Updated } else { Outcome::New })
    }

    pub fn remove_variable(&mut self, name: &str) -> Outcome {
        let removed = self.variables.extract_if(.., |(known, _)| known == name).count();
        if removed > 0 { Outcome::Removed } else { Outcome::Absent }
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('#') && !name.contains(|it: char| it.is_whitespace() || it == '=')
}

impl fmt::Display for Tab {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.own.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "{MARKER}")?;
        self.variables.iter().try_for_each(|(name, value)| writeln!(out, "{name}={value}"))?;
        let (timed, special): (Vec<_>, Vec<_>) = self.jobs.iter().partition(|job| job.schedule.is_timed());
        timed.iter().chain(&special).try_for_each(|job| write!(out, "{job}"))?;
        self.strays.iter().try_for_each(|line| writeln!(out, "{line}"))
    }
}
