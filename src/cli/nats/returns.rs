//! `saltern fleet returns`: what came of the jobs that hosts have run by their schedules.

use lang::bail;
use lang::error::Result;
use lang::map;
use lang::value::{Map, Value};

use super::arguments::Returns;
use crate::cli::present::Screen;
use crate::cli::{Setup, console, fleet, history};
use crate::fleet::nats::Broker;
use crate::fleet::some_of;
use crate::job::journal::{self, Job, Status};
use crate::job::remote::Route;

pub fn returns(setup: &Setup, wanted: &Returns) -> Result<()> {
    let (screen, target) = (Screen::open(setup, &[])?, wanted.aim.target()?);
    let fleet = fleet::open(setup, Route::Broker, "")?;
    let hosts = fleet.select(&target);
    fleet.close();
    let hosts = hosts?;
    if hosts.is_empty() {
        bail!("the target means no host; 'saltern fleet hosts' lists them");
    }
    let broker = Broker::open(&setup.opts)?;
    match &wanted.jid {
        Some(jid) => show(&screen, &broker, &hosts, jid, wanted),
        None => list(&screen, &broker, &hosts, wanted),
    }
}

fn list(screen: &Screen, broker: &Broker, hosts: &[String], wanted: &Returns) -> Result<()> {
    let (width, mut all) = (hosts.iter().map(String::len).max().unwrap_or(0).max(4), Map::new());
    if screen.format().is_none() {
        screen.text(&format!("{:<width$}  {}", "HOST", history::heading()))?;
    }
    let mut lacking = Vec::new();
    broker.scheduled(hosts, wanted.last == Some(1), |host, jobs| {
        let mut jobs = jobs.peekable();
        lacking.extend(jobs.peek().is_none().then(|| host.to_owned()));
        let jobs = jobs.take(wanted.last.unwrap_or(usize::MAX)).filter(|job| wanted.admits(job));
        if screen.format().is_some() {
            let described: Vec<Value> = jobs.map(|job| history::describe(&job).into()).collect();
            all.insert(host, described.into_iter().rev().collect::<Value>());
            return Ok(());
        }
        let rows: Vec<String> = jobs.map(|job| format!("{host:<width$}  {}", history::line(&job))).collect();
        screen.text(&rows.into_iter().rev().collect::<String>())
    })?;
    if !lacking.is_empty() {
        console::complain(&format!("saltern: the broker has no scheduled job of {}", named(&lacking)));
    }
    screen.format().map_or(Ok(()), |format| screen.data(format, &all.into()))
}

fn show(screen: &Screen, broker: &Broker, hosts: &[String], jid: &str, wanted: &Returns) -> Result<()> {
    let (is_last, format) = (jid == journal::LAST, screen.format().filter(|format| *format != "highstate"));
    let (mut all, mut lacking) = (Map::new(), Vec::new());
    broker.scheduled(hosts, is_last, |host, mut jobs| {
        let Some(job) = Iterator::find(&mut jobs, |job| is_last || job.header.jid == jid) else {
            lacking.push(host.to_owned());
            return Ok(());
        };
        if !wanted.admits(&job) {
            return Ok(());
        }
        if format.is_some() {
            let mut description = history::describe(&job);
            description.insert("return", job.value());
            all.insert(host, description);
            return Ok(());
        }
        screen.text(&history::line(&job))?;
        let (usual, has_failed) = (fleet::outputter(&job.header.function), job.status() != Status::Succeeded);
        screen.judged(usual, &map! { host => job.value() }.into(), has_failed)
    })?;
    let lack = format!("the broker has no such scheduled job of {}", named(&lacking));
    if lacking.len() == hosts.len() {
        bail!("{lack}");
    } else if is_last && !lacking.is_empty() {
        console::complain(&format!("saltern: {lack}"));
    }
    format.map_or(Ok(()), |format| screen.data(format, &all.into()))
}

fn named(hosts: &[String]) -> String {
    some_of(&hosts.iter().map(String::as_str).collect::<Vec<_>>())
}

impl Returns {
    fn admits(&self, job: &Job) -> bool {
        !self.failed || history::went_wrong(job)
    }
}
