//! Runs a plan: sends what the scheduler starts to the pool, and tells it what came of that.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt, HashSet};
use lang::error::{Context as _, Result};
use lang::json::Plain;
use lang::value::{Map, Value};
use saltern_worker::{Lane, Question};

use super::active::{ActiveJob, TaskEnd, Terms, Wakeup};
use super::earlier::{Earlier, PriorOutcome};
use super::narrate::Narrator;
use super::standing::Tracker;
use super::{confine, report};
use crate::config::Opts;
use crate::execute::Executor;
use crate::job::event::{self, Event, Finished};
use crate::job::needs::{Need, Target};
use crate::job::pillar::Editions;
use crate::job::plan::{Node, Pace, Plan, Purpose, Requisite};
use crate::job::protocol::{Attempt, Context, Inquiry, Output, Task};
use crate::job::{Effect, StateResult, secret};
use crate::supervise::schedule::{Outcome, Scheduler, Verdict};

pub struct Results {
    /// For a plan, its reports in its shape.
    pub value: Value,
    /// The same as the journal has it, if there are `no_log` states.
    pub public_value: Option<Value>,
    pub retcode: i32,
}

pub fn run(
    job: &mut ActiveJob,
    function: &str,
    plan: &Plan,
    context: &Context,
    lane: &Lane,
    earlier: Option<&Earlier>,
    tracker: Option<Tracker>,
) -> Result<Results> {
    let (nodes, opts) = (&plan.nodes[..], &context.opts);
    let (mut states, secrets) = (report::planned(nodes), job.lineage.secrets.clone());
    secrets.mask_plan(&mut states);
    tracker.iter().for_each(|tracker| tracker.mark_optional(&mut states));
    let before = |(node, state): (&Node, &event::Planned)| {
        earlier?.get(&state.tag).filter(|_| node.rules.purpose != Purpose::Probe)
    };
    let mut run = Run {
        plan,
        nodes,
        pillar: tracker.as_ref().map_or_else(|| Editions::new(plan.pillar.clone()), Tracker::pillar),
        tracker,
        skips: report::Skips::default(),
        scheduler: Scheduler::new(
            nodes.iter().map(|node| &node.rules).collect(),
            &plan.groups,
            opts.state_max_parallel,
        ),
        context: saltern_worker::Context::new(context).context("cannot send the grains")?,
        lane,
        isolate: opts.isolate,
        opts,
        before: nodes.iter().zip(&states).map(before).collect(),
        changed_now: vec![false; nodes.len()],
        groups_changed_now: HashMap::new(),
        in_progress: HashMap::new(),
        backlog: VecDeque::new(),
        reports: vec![None; nodes.len()],
        started: 0,
        reserved: HashMap::new(),
        narrator: Narrator::new(job, opts),
        job,
    };
    let public_tags: Option<Vec<String>> =
        nodes.iter().any(|node| node.no_log).then(|| states.iter().map(|state| state.tag.clone()).collect());
    run.job.emit(Event::Plan { shape: plan.shape, test: opts.test, states, groups: plan.groups.clone() });
    run.drive();
    let failed = run.has_failed();
    let shaped = |reports| {
        let mut reports = crate::job::journal::assemble(function, reports).into();
        secrets.mask_value(&mut reports);
        plan.shape.wrap(reports, &opts.id, failed)
    };
    let public_value = public_tags.map(|tags| {
        let all = nodes.iter().zip(tags).zip(&run.reports);
        shaped(all.filter_map(|((node, tag), it)| Some((tag, public_report(node, it.as_ref()?)))).collect())
    });
    let reports =
        nodes.iter().zip(run.reports).filter_map(|(node, report)| Some((node.tag.clone(), report?)));
    Ok(Results { value: shaped(reports.collect()), public_value, retcode: if failed { 2 } else { 0 } })
}

fn public_report(node: &Node, report: &Map) -> Map {
    if node.no_log { secret::public_report(report, report::public_id(node)) } else { report.clone() }
}

struct Run<'a> {
    plan: &'a Plan,
    nodes: &'a [Node],
    pillar: Editions,
    /// If the plan is a part of one that a watch keeps.
    tracker: Option<Tracker<'a>>,
    skips: report::Skips,
    narrator: Narrator,
    job: &'a mut ActiveJob,
    scheduler: Scheduler<'a>,
    context: saltern_worker::Context<Executor>,
    lane: &'a Lane,
    isolate: bool,
    opts: &'a Opts,
    /// What came of each state in the job that this one retries.
    before: Vec<Option<PriorOutcome>>,
    /// Which states made changes that the retried job has not acted on.
    changed_now: Vec<bool>,
    /// The same of each group that has ended and been asked about.
    groups_changed_now: HashMap<usize, bool>,
    in_progress: HashMap<usize, StartedState>,
    /// States whose next attempt waits for room on the pool.
    backlog: VecDeque<usize>,
    reports: Vec<Option<Map>>,
    started: usize,
    /// By tag: Salt lists a state whose dry run was skipped at the place of that dry run.
    reserved: HashMap<&'a str, usize>,
}

/// A state from its start to its last attempt.
#[derive(Default)]
struct StartedState {
    run_number: usize,
    set_off: bool,
    started: Option<f64>,
    worker: Option<u32>,
    /// How many of the run's effects its latest attempt began with.
    effects_seen: usize,
    had_effects: bool,
    /// The files that it wrote.
    written: Vec<String>,
    interrupted: bool,
    cpu: Option<Duration>,
    peak_memory: Option<u64>,
    /// What the attempts before the latest one came to.
    history: Vec<String>,
    /// The latest attempt's result, during the pause before the next.
    awaiting_retry: Option<StateResult>,
}

impl Run<'_> {
    fn drive(&mut self) {
        loop {
            while self.job.stopped.is_none()
                && let Some((node, verdict)) = self.scheduler.start()
            {
                self.start(node, verdict);
            }
            self.submit_backlog();
            if self.scheduler.running() == 0 {
                break;
            }
            match self.job.wait() {
                Wakeup::TaskEnded(ended) => self.on_task_end(ended),
                Wakeup::RetryDue(node) => self.backlog.push_back(node),
                Wakeup::Stopped => self.finish_waiting(),
                Wakeup::Asked(node, inquiry, question) => self.answer(node, &inquiry, question),
                Wakeup::RunLock(_) => {}
            }
        }
        if let Some(result) = self.stopped_result() {
            for node in 0..self.nodes.len() {
                let is_due = match self.nodes[node].rules.purpose {
                    Purpose::Apply => !self.succeeded_before(node) && self.left_out(node).is_none(),
                    Purpose::Listener => self.scheduler.verdict(node) != Verdict::Omit,
                    Purpose::Probe => false,
                };
                if is_due && self.scheduler.outcome(node).is_none() {
                    let state = self.number(node);
                    self.record(node, state, result.clone());
                }
            }
        }
    }

    /// For the states that a stop has kept from running.
    fn stopped_result(&self) -> Option<StateResult> {
        let reason = self.job.stopped.as_ref()?;
        Some(report::not_run(false, format!("The state was not run, because the run {reason}")))
    }

    /// Ends the states that are not on the pool, once the run is stopped.
    fn finish_waiting(&mut self) {
        let paused = self.in_progress.iter().filter(|(_, state)| state.awaiting_retry.is_some());
        let waiting: Vec<usize> = paused.map(|(&node, _)| node).chain(self.backlog.drain(..)).collect();
        for node in waiting {
            let Some(state) = self.in_progress.get_mut(&node) else { continue };
            if let Some(result) = state.awaiting_retry.take().or_else(|| self.stopped_result()) {
                self.finish(node, result);
            }
        }
    }

    /// A question that is dropped, or whose answer can't be sent, tells its task that there is none.
    fn answer(&mut self, node: Option<usize>, inquiry: &Inquiry, question: Question) {
        let _ = match inquiry {
            Inquiry::Reports => {
                let reports = self.nodes.iter().zip(&self.reports);
                let reports = reports.filter_map(|(node, report)| Some((&node.tag, report.clone()?)));
                let earlier = self.tracker.as_ref().zip(node).map(|(it, node)| it.earlier_reports(node));
                let mut all = earlier.unwrap_or_default();
                all.extend(reports);
                question.answer(&all)
            }
            Inquiry::Changed => {
                let needs = node.map_or(&[][..], |node| &self.nodes[node].rules.needs);
                let changed = self.scheduler.outcomes().changed(needs);
                question.answer(&Vec::from_iter(changed.into_iter().map(|node| &self.nodes[node].low)))
            }
            Inquiry::SharedLists => question.answer(&self.plan.lists),
            Inquiry::Pillar(query) => self.pillar.answer(query).map_or(Ok(()), |part| question.answer(&part)),
        };
    }

    fn number(&mut self, node: usize) -> StartedState {
        let run_number = self.reserved.remove(&*self.nodes[node].tag).unwrap_or_else(|| {
            let number = self.started;
            self.started += usize::from(self.nodes[node].rules.purpose != Purpose::Probe);
            number
        });
        StartedState { run_number, ..StartedState::default() }
    }

    fn succeeded_before(&self, node: usize) -> bool {
        self.before[node].is_some_and(|before| before.outcome.result == Some(true))
    }

    /// The outcome that a state keeps from the retried job, if it need not run again.
    fn carried(&mut self, node: usize, verdict: &Verdict) -> Option<Outcome> {
        use Requisite::{Listen, Onchanges, OnchangesAny, Watch, WatchAny};
        let PriorOutcome { outcome, had_effects } =
            self.before[node].filter(|_| self.succeeded_before(node))?;
        let mut has_changed = |target| match target {
            Target::State(need) => self.changed_now[need],
            Target::Group(group) => *(self.groups_changed_now.entry(group))
                .or_insert_with(|| self.plan.groups[group].iter().any(|&need| self.changed_now[need])),
        };
        let sets_off = |&(kind, need): &Need| {
            matches!(kind, Watch | WatchAny | Onchanges | OnchangesAny | Listen) && has_changed(need)
        };
        let is_due = had_effects || !outcome.ran || self.nodes[node].rules.needs.iter().any(sets_off);
        (!is_due || !matches!(verdict, Verdict::Run { .. })).then_some(outcome)
    }

    /// The outcome that a state keeps from an earlier job of its watch, if this one is not for it.
    fn left_out(&self, node: usize) -> Option<Outcome> {
        self.tracker.as_ref()?.carried(node, &self.scheduler.verdict(node))
    }

    fn start(&mut self, node: usize, verdict: Verdict) {
        if let Some(outcome) = self.carried(node, &verdict).or_else(|| self.left_out(node)) {
            return self.scheduler.end(node, outcome);
        }
        match verdict {
            Verdict::Omit => self
                .scheduler
                .end(node, Outcome { result: Some(true), changed: false, ran: false, quiet: false }),
            Verdict::Skip(skip) => {
                let state = self.number(node);
                if self.nodes[node].rules.purpose == Purpose::Probe {
                    self.reserved.insert(&self.nodes[node].tag, state.run_number);
                    self.started += 1;
                }
                self.in_progress.insert(node, state);
                let result =
                    self.skips.report(&self.nodes[node], skip, self.nodes, self.scheduler.outcomes());
                self.finish(node, result);
            }
            Verdict::Run { set_off } => {
                if let Some(tracker) = &mut self.tracker {
                    let kept = tracker.begin(node).into_iter().map(|effect| self.pillar.absorb(effect));
                    self.job.effects.append(self.job.effects.count(), kept.collect());
                }
                let state = StartedState { set_off, ..self.number(node) };
                self.in_progress.insert(node, state);
                self.backlog.push_back(node);
                self.submit_backlog();
            }
        }
    }

    fn submit_backlog(&mut self) {
        while self.job.has_room()
            && let Some(node) = self.backlog.pop_front()
        {
            self.attempt(node);
        }
    }

    fn attempt(&mut self, place: usize) {
        let Some(state) = self.in_progress.get_mut(&place) else { return };
        if let Some(StateResult { result, comment, .. }) = state.awaiting_retry.take() {
            let (number, result) = (state.history.len() + 1, Value::from(result));
            state.history.push(format!(
                "Attempt {number}: Returned a result of \"{result}\", with the following comment: \"{comment}\""
            ));
        }
        state.effects_seen = self.job.effects.count();
        let node = &self.nodes[place];
        let probe = node.rules.purpose == Purpose::Probe;
        if !probe {
            self.job.emit(Event::Start { state: place, time: event::now() });
            self.narrator.started(self.job, node, state.history.len() + 1);
        }
        let (set_off, effects) = (state.set_off, state.effects_seen);
        let is_watched = self.tracker.as_ref().is_some_and(|tracker| tracker.takes_notes(place));
        let task =
            Task::State(Attempt { state: place, low: node.low.clone(), probe, set_off, is_watched, effects });
        let lane = (node.rules.pace != Pace::Parallel && !self.isolate).then_some(self.lane);
        let confine = |terms| confine::state(terms, self.opts, &self.job.lineage);
        let terms = Terms {
            context: &self.context,
            lane,
            isolated: self.isolate,
            timeout: node.timeout,
            enclosure: node.confinement.as_deref().and_then(confine),
            id: report::public_id(node),
            secret: node.no_log,
        };
        self.job.submit(Some(place), &task, terms);
    }

    fn on_task_end(&mut self, TaskEnd { state, worker, output, usage, loss }: TaskEnd) {
        let Some((node, state)) = state.and_then(|node| Some((node, self.in_progress.get_mut(&node)?)))
        else {
            return;
        };
        let (mut result, mut effects) = match output {
            Some(Output::State(result, effects)) => (result, effects),
            _ => (StateResult::failed(""), Vec::new()),
        };
        if let Some(usage) = usage {
            *state.cpu.get_or_insert_default() += usage.cpu;
            state.peak_memory = state.peak_memory.max(Some(usage.peak_memory));
        }
        self.nodes[node].confinement.iter().for_each(|terms| terms.annotate(&mut result));
        if let Some(loss) = loss {
            let so_far = std::mem::replace(&mut result.comment, format!("The state {loss}"));
            result.result = Some(false);
            so_far.lines().for_each(|line| result.note(line));
            state.interrupted |= worker.is_some();
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.note(node, &mut effects));
        // Those of a dry run count too: its conditions and slots run for real.
        state.had_effects |= effects.iter().any(Effect::is_change);
        let effects = effects.into_iter().filter_map(|effect| match effect {
            Effect::Wrote(path) => {
                state.written.push(path);
                None
            }
            effect => Some(self.pillar.absorb(effect)),
        });
        self.job.effects.append(state.effects_seen, effects.collect());
        state.worker = worker.map(|(pid, _)| pid).or(state.worker);
        state.started = state.started.or(worker.map(|(_, time)| time));

        match self.nodes[node].retry {
            Some(retry)
                if result.result != Some(retry.until)
                    && state.history.len() + 1 < retry.attempts as usize
                    && self.job.stopped.is_none() =>
            {
                state.awaiting_retry = Some(result);

                self.job
                    .schedule_retry(node, retry.interval + retry.splay.mul_f64(crate::os::random_fraction()));
            }
            _ => self.finish(node, result),
        }
    }

    fn finish(&mut self, node: usize, mut result: StateResult) {
        let mut state = self.in_progress.remove(&node).unwrap_or_default();
        let (changed, is_owed) =
            (!result.changes.is_empty(), self.before[node].is_some_and(|before| before.outcome.changed));
        // A state that runs again only for its effects has been acted on already.
        self.changed_now[node] =
            if self.succeeded_before(node) { changed && !is_owed } else { changed || is_owed };
        let ran = result.extra.get("__state_ran__").is_none_or(Value::is_truthy);
        self.scheduler.end(
            node,
            Outcome {
                result: result.result,
                changed: changed || is_owed,
                ran,
                quiet: result.extra.flag("skip_req"),
            },
        );
        let inner = self.tracker.as_ref().and_then(|_| result.extra.get("sub_state_run").cloned());
        if !state.history.is_empty() {
            state.history.push(result.comment);
            result.comment = state.history.join("\n");
        }
        if self.nodes[node].rules.purpose != Purpose::Probe {
            self.record(node, state, result);
        }
        if let Some((tracker, outcome)) = self.tracker.as_mut().zip(self.scheduler.outcome(node)) {
            tracker.end(node, outcome, inner.into(), self.reports[node].as_ref());
        }
    }

    fn record(
        &mut self,
        node: usize,
        StartedState {
            run_number, started, worker, had_effects, written, interrupted, cpu, peak_memory, ..
        }: StartedState,
        result: StateResult,
    ) {
        let ended = event::now();
        let started = started.unwrap_or(ended);
        let is_told = !result.changes.is_empty() && !self.nodes[node].no_log;
        let paths = if is_told { report::paths(&self.nodes[node], written) } else { Vec::new() };
        let full = report::complete(&self.nodes[node], result, run_number, (started, ended));
        let report = public_report(&self.nodes[node], self.reports[node].insert(full));
        self.narrator.ended(self.job, &self.nodes[node], &report);
        self.job.emit(Event::Result(Finished {
            state: node,
            worker,
            started,
            ended,
            effects: had_effects,
            interrupted,
            paths,
            cpu_time: cpu.map(|span| span.as_micros() as f64 / 1e6),
            peak_memory,
            report: Plain(report.into()),
        }));
    }

    fn has_failed(&self) -> bool {
        let result = |node: usize| self.reports[node].as_ref()?.get("result")?.as_bool();
        let mut failed: Vec<bool> = (0..self.nodes.len()).map(|node| result(node) == Some(false)).collect();
        let mut rescued = HashSet::<Target>::default();
        // Backwards, so that a rescue of a failed rescue makes good the first failure too.
        for (place, node) in self.nodes.iter().enumerate().rev() {
            if node.rescues && result(place).is_some() && !failed[place] {
                let needs =
                    node.rules.needs.iter().filter(|(kind, need)| kind.is_onfail() && rescued.insert(*need));
                needs
                    .flat_map(|(_, need)| self.plan.groups.states(need))
                    .for_each(|&need| failed[need] = false);
            }
        }
        // To Salt, a run without states is a failed one.
        failed.contains(&true) || failed.is_empty() || self.job.stopped.is_some()
    }
}
