//! From a job's records to the states that undo it, newest first. Each thing has one step, however often the run
//! changed it, at the place of its first change.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use super::account::{Account, Line};
use super::file::Restoration;
use super::history::{self, History};
use super::origins::Origins;
use super::system::{Command, Refresh, Switch};
use super::{listing, nodes};
use crate::function::prelude::*;
use crate::job::plan::Node;
use crate::job::undo::{Change, Entry, Name, Origin, Record, Secrecy, Setting, store};
use crate::modules::pkg::undo::{Package, Packages};
use crate::tools::files::undo::leftovers_beside;

pub struct Item {
    pub function: &'static str,
    pub id: String,
    pub name: String,
    /// As JSON.
    pub change: String,
    pub secrecy: Secrecy,
    /// The records that it undoes.
    pub records: Vec<usize>,
    /// The greatest comes first.
    pub turn: (usize, Rank),
    /// Items that must come before it.
    pub after: Vec<usize>,
    /// The item that makes its folder.
    pub folder: Option<usize>,
    /// It runs only if one of these items changes something.
    pub watched: Vec<usize>,
    /// What confines the user's own command. No other step is confined, as it must reach whatever the run did.
    pub terms: Option<Map>,
}

/// Of the steps at one place, the last comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Listed,
    Refresh,
    Group,
    User,
    Usual,
    /// Before the step that is at this place by right.
    Start,
}

pub struct Planner<'a> {
    pub origins: &'a Origins,
    pub records: &'a [Record],
    pub items: Vec<Item>,
    store: &'a Path,
    with_packages: HashSet<&'a [Origin]>,
}

pub fn nodes(cx: &Cx, origins: &Origins, records: &[Record], store: &Path, force: bool) -> Result<Vec<Node>> {
    let of_packages = records.iter().filter(|it| matches!(it.change, Change::Package { .. }));
    let with_packages = of_packages.map(|it| &*it.by).collect();
    let mut planner = Planner { origins, records, items: Vec::new(), store, with_packages };
    planner.paths(cx);
    planner.drafts();
    planner.accounts();
    let removes_packages = planner.packages();
    planner.commands();
    let stopped = planner.switches();
    planner.refreshes(&stopped, removes_packages);
    listing::add(&mut planner);
    nodes::of(cx, &origins.jid, planner.items, force)
}

impl history::Facts for Planner<'_> {
    fn is_in_doubt(&self, record: &Record) -> bool {
        self.origins.was_cut_short(self.origins.of_record(record))
    }

    fn is_by_packages(&self, record: &Record) -> bool {
        self.with_packages.contains(&*record.by)
    }

    fn is_kept(&self, file: &Entry) -> bool {
        file.digest.as_ref().is_some_and(|digest| store::find(self.store, digest).is_some())
    }
}

impl<'a> Planner<'a> {
    /// In the name and at the place of the first of its records.
    pub fn add(
        &mut self,
        function: &'static str,
        name: String,
        change: &impl Serialize,
        records: Vec<usize>,
    ) -> &mut Item {
        let secrecy =
            records.iter().map(|&it| self.origins.secrecy(&self.records[it])).max().unwrap_or_default();
        let first = records.first().copied();
        let id =
            first.map(|it| self.origins.id(self.origins.of_record(&self.records[it]))).unwrap_or_default();
        let change = serde_json::to_string(change).unwrap_or_default();
        let (turn, after, watched) = ((first.unwrap_or_default(), Rank::Usual), Vec::new(), Vec::new());
        self.items.push_mut(Item {
            function,
            id,
            name,
            change,
            secrecy,
            records,
            turn,
            after,
            folder: None,
            terms: None,
            watched,
        })
    }

    fn changes(&self) -> impl Iterator<Item = (usize, &'a Change)> + use<'a> {
        self.records.iter().map(|record| &record.change).enumerate()
    }

    /// These come first, so that a history's number is its item's.
    fn paths(&mut self, cx: &Cx) {
        for History { mut step, records, after, folder } in history::of(self.records, self) {
            let kept = step.old.as_ref().and_then(|old| store::find(self.store, old.digest.as_ref()?));
            // Or the undo might drop it, to make room for what it replaces.
            kept.iter().filter(|_| !cx.test()).for_each(|path| store::mark_used(path));
            let name = step.path.path().display().to_string();
            // A folder and a file change places in two moves, and a kill between them leaves neither.
            if self.origins.half_undone.contains(&name) && !step.left.is_empty() {
                step.left.push(None);
            }
            let item = self.add(
                "file",
                name,
                &Restoration { step, store: Name::of(self.store), span: self.origins.span },
                records,
            );
            (item.after, item.folder) = (after, folder);
        }
    }

    /// One record stands for all drafts in a folder, so any may be that of the state that was killed.
    fn drafts(&mut self) {
        let (was_cut_short, half_undone) = (listing::any_cut_short(self.origins), &self.origins.half_undone);
        let with_leftovers = |(place, change): (usize, &'a Change)| {
            let path = match change {
                Change::Drafts { beside } if was_cut_short => beside,
                Change::Replaced { path, .. } | Change::Opened { path, .. }
                    if half_undone.contains(&*path.path().to_string_lossy()) =>
                {
                    path
                }
                _ => return None,
            };
            (!leftovers_beside(path.path()).is_empty()).then_some((place, path))
        };
        let (records, targets): (Vec<usize>, Vec<&Name>) = self.changes().filter_map(with_leftovers).unzip();
        if !records.is_empty() {
            self.add("drafts", "drafts".into(), &targets, records).turn.0 = usize::MAX;
        }
    }

    fn accounts(&mut self) {
        let mut all = IndexMap::<(&str, &str), (Line, Vec<usize>)>::new();
        for (at, change) in self.changes() {
            let Change::Account { file, name, place, before, after, is_settled } = change else { continue };
            let line =
                || Line { file: file.clone(), place: 0, old: before.clone(), new: None, is_settled: false };
            let (line, records) = all.entry((name, file)).or_insert_with(|| (line(), Vec::new()));
            (line.new, line.is_settled) = (after.clone(), *is_settled);
            line.place = if before.is_some() { *place } else { line.place };
            records.push(at);
        }
        let mut by_name = IndexMap::<&str, (Vec<Line>, Vec<usize>)>::new();
        for ((name, _), (line, records)) in
            all.into_iter().filter(|(_, (it, _))| !it.is_settled || it.old != it.new)
        {
            let account = by_name.entry(name).or_default();
            account.0.push(line);
            account.1.extend(records);
        }
        let mut starts = HashMap::new();
        self.records
            .iter()
            .enumerate()
            .for_each(|(place, record)| _ = starts.entry(&record.by).or_insert(place));
        for (name, (lines, mut records)) in by_name {
            records.sort_unstable();
            // Last of what one state did: a package's scripts may still need its user.
            let start = starts[&self.records[records[0]].by];
            let rank = if lines.iter().any(Line::adds_user) { Rank::User } else { Rank::Group };
            self.add("account", name.to_owned(), &Account { name: name.to_owned(), lines }, records).turn =
                (start, rank);
        }
    }

    /// One step for each state's packages. Tells whether any are to be removed.
    fn packages(&mut self) -> bool {
        let mut all = IndexMap::<&str, (Package, Vec<usize>)>::new();
        for (place, change) in self.changes() {
            let Change::Package { name, before, after } = change else { continue };
            let package = || Package { name: name.clone(), old: before.clone(), new: None };
            let (package, records) = all.entry(name).or_insert_with(|| (package(), Vec::new()));
            let settled = |&it: &usize| match &self.records[it].change {
                Change::Package { after, .. } => after.as_ref(),
                _ => None,
            };
            let brought_config = records.iter().find_map(settled).is_some_and(|first| first.brought_config);
            package.new.clone_from(after);
            package.new.iter_mut().for_each(|new| new.brought_config |= brought_config);
            records.push(place);
        }
        all.retain(|_, (it, _)| it.new.as_ref().is_none_or(|new| new.versions != it.old));
        let mut by_state = IndexMap::<&[Origin], (Vec<Package>, Vec<usize>)>::new();
        for (package, records) in all.into_values() {
            let state = by_state.entry(&self.records[records[0]].by).or_default();
            state.0.push(package);
            state.1.extend(records);
        }
        let mut going = Vec::new();
        for (all, records) in by_state.into_values().rev() {
            let (name, packages) =
                (all[0].name.clone(), Packages { all, going: going.clone(), ended: self.origins.span.ended });
            going.extend(packages.all.iter().filter(|it| it.old.is_empty()).map(|it| it.name.clone()));
            self.add("packages", name, &packages, records);
        }
        !going.is_empty()
    }

    fn commands(&mut self) {
        let (origins, mut seen) = (self.origins, HashSet::new());
        for (place, change) in self.changes() {
            let Change::Command { command, options, terms } = change else { continue };
            let origin = origins.of_record(&self.records[place]);
            // Each attempt of a state has a record.
            if !origins.may_have_changed(origin) || !seen.insert((origin, command)) {
                continue;
            }
            let id = format!(
                "{} (state {} of job {})",
                origins.id(origin),
                origin.state.unwrap_or_default() + 1,
                origin.jid
            );
            // No command can be known to do no harm a second time.
            if !origins.undone.contains(&id) {
                let change = Command { command: command.clone(), options: options.clone() };
                let item = self.add("command", command.clone(), &change, vec![place]);
                (item.id, item.terms) = (id, Some(terms.map()));
                item.secrecy = if origins.has_secrets() { Secrecy::NoLog } else { item.secrecy };
            }
        }
    }

    /// Returns the services that are to be stopped.
    fn switches(&mut self) -> HashSet<&'a str> {
        let mut all = IndexMap::<(&str, Setting), (Switch, bool, Vec<usize>)>::new();
        for (place, change) in self.changes() {
            let Change::Switched { name, setting, on, sig } = change else { continue };
            let back = || Switch { name: name.clone(), setting: *setting, on: !on, sig: sig.clone() };
            let (_, last, records) = all.entry((name, *setting)).or_insert_with(|| (back(), *on, Vec::new()));
            *last = *on;
            records.push(place);
        }
        let barriers = self.items.iter().filter(|it| matches!(it.function, "packages" | "command"));
        let barriers: Vec<usize> = barriers.map(|it| it.turn.0).collect();
        let mut stopped = HashSet::new();
        for ((name, setting), (switch, _, records)) in
            all.into_iter().filter(|(_, (back, last, _))| back.on != *last)
        {
            let item = self.add("switch", name.to_owned(), &switch, records);
            if setting == Setting::Running && switch.on {
                // A service starts once its files are back, unless a command or a package may need it sooner.
                let barrier = barriers.iter().copied().filter(|&it| it < item.turn.0).max();
                item.turn = barrier.map_or((0, Rank::Refresh), |it| (it, Rank::Start));
            } else if setting == Setting::Running {
                stopped.insert(name);
            }
        }
        stopped
    }

    /// A service that the run restarted for a change is restarted for the end of it, after all else.
    fn refreshes(&mut self, stopped: &HashSet<&str>, removes_packages: bool) {
        let (origins, records) = (self.origins, self.records);
        let mut by_origin = HashMap::<&Origin, Vec<usize>>::new();
        for (place, item) in self.items.iter().enumerate().filter(|(_, it)| it.function != "drafts") {
            let from: HashSet<&Origin> = item.records.iter().flat_map(|&it| &records[it].by).collect();
            from.into_iter().for_each(|origin| by_origin.entry(origin).or_default().push(place));
        }
        let (mut requisites, mut all) =
            (HashMap::new(), IndexMap::<&str, (Refresh, Vec<usize>, Vec<usize>)>::new());
        for (place, change) in self.changes() {
            let Change::Refreshed { name, verb, sig } = change else { continue };
            let origin = origins.of_record(&records[place]);
            let Some((job, state)) = origins.jobs.get(&origin.jid).zip(origin.state) else { continue };
            let watched = requisites.entry(&origin.jid).or_insert_with(|| job.requisites()).watched_by(state);
            let first = || Refresh {
                name: name.clone(),
                verb: verb.clone(),
                sig: sig.clone(),
                revives: !removes_packages,
            };
            let (refresh, own, items) = all.entry(name).or_insert_with(|| (first(), Vec::new(), Vec::new()));
            if !verb.ends_with("reload") {
                refresh.verb.clone_from(verb);
            }
            refresh.revives |= origins.has_failed(origin);
            own.push(place);
            let steps_of = |state| by_origin.get(&Origin { jid: origin.jid.clone(), state: Some(state) });
            items.extend(watched.into_iter().filter_map(steps_of).flatten());
        }
        for (name, (refresh, own, mut watched)) in all {
            watched.sort_unstable();
            watched.dedup();
            if !watched.is_empty() && !stopped.contains(name) {
                let item = self.add("refresh", name.to_owned(), &refresh, own);
                (item.turn, item.after, item.watched) = ((0, Rank::Refresh), watched.clone(), watched);
            }
        }
    }
}
