//! The jobs of a watch: one that compiles and runs what differs, and those that run a part of the kept plan.

use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use lang::bail;
use lang::error::{Context as _, Result};
use lang::map;
use lang::value::Map;
use saltern_worker::Lane;

use super::excerpt::Excerpt;
use super::{Standing, Tracker, Visit};
use crate::job::event::{Event, Starter};
use crate::job::notes::{Source, Subject};
use crate::job::plan::Plan;
use crate::job::protocol::{Context, Output, Task};
use crate::os::lock;
use crate::os::stamp::Stamp;
use crate::supervise::active::{ActiveJob, Terms, Wakeup};
use crate::supervise::states::{self, Results};
use crate::supervise::{Order, Secrets};

#[derive(Clone, Default)]
pub enum Errand {
    #[default]
    Compile,
    Repair(Vec<usize>),
    /// A dry run that takes no lock and leaves no journal.
    Trial(Vec<usize>),
}

/// What makes a state run a job of a watch. Its clones share the plan, and must not run at the same time.
#[derive(Clone, Default)]
pub struct Upkeep {
    pub errand: Errand,
    /// A repair renders no pillar, and so can't find these out for itself.
    pub secrets: Arc<Secrets>,
    standing: Arc<Mutex<Option<Standing>>>,
    round: Arc<Mutex<Round>>,
}

/// What one job has done to the kept plan.
#[derive(Default)]
pub struct Round {
    /// If the plan is a new one: the place in it of each state of the old.
    pub places: Option<Vec<Option<usize>>>,
    /// In the order in which the states ended.
    pub visits: Vec<Visit>,
    /// What those states managed, and none does now.
    pub released: Vec<Subject>,
}

impl Upkeep {
    /// There is none until the tree has compiled.
    pub fn standing(&self) -> MutexGuard<'_, Option<Standing>> {
        lock(&self.standing)
    }

    pub fn take_round(&self) -> Round {
        std::mem::take(&mut lock(&self.round))
    }

    pub fn is_trial(&self) -> bool {
        matches!(self.errand, Errand::Trial(_))
    }

    /// Turns the order for a whole run into that for this errand.
    pub fn order(&self, mut order: Order) -> Result<Order> {
        if self.is_trial() {
            order.call.args.keywords.insert("concurrent", true);
            order.context.opts = order.context.opts.with(map! { "job_cache" => false })?;
        }
        let name = if matches!(self.errand, Errand::Compile) { "tree" } else { "drift" };
        let started_by = Some(Starter { kind: "watch".into(), name: name.into() });
        Ok(Order {
            queue: true,
            secrets: self.secrets.clone(),
            started_by,
            upkeep: Some(self.clone()),
            ..order
        })
    }
}

/// Puts a new plan in force, and runs what differs from the old one.
pub fn compiled(
    job: &mut ActiveJob,
    order: &Order,
    upkeep: &Upkeep,
    (plan, context): (Plan, Context),
    lane: &Lane,
) -> Result<Results> {
    let (mut kept, mut new) = (upkeep.standing(), Standing::new(plan, context.clone())?);
    let sources = survey(job, kept.as_ref().map(Standing::sources).unwrap_or_default(), &context, lane)?;
    let (due, places) = match kept.take() {
        Some(old) => new.succeed(old, &sources),
        None => ((0..new.states.len()).collect(), Vec::new()),
    };
    lock(&upkeep.round).places = Some(places);
    let excerpt = new.excerpt(&due);
    run(job, order, upkeep, kept.insert(new), excerpt, (&context, lane))
}

/// Returns nothing if the errand is to compile.
pub fn run_kept(job: &mut ActiveJob, order: &Order, upkeep: &Upkeep, lane: &Lane) -> Result<Option<Results>> {
    let (Errand::Repair(states) | Errand::Trial(states)) = &upkeep.errand else { return Ok(None) };
    let mut kept = upkeep.standing();
    let standing = kept.as_mut().context("the tree has not compiled")?;
    if standing.has_no_log {
        job.note_secrets();
    }
    job.emit_arguments(order);
    // Under a new id workers start a new session, so nothing that an earlier job cached is taken for true.
    let mut context =
        Context { jid: job.jid.clone(), trail: job.lineage.trail.clone(), ..standing.context.clone() };
    let excerpt = if upkeep.is_trial() {
        context.opts = context.opts.with(map! { "test" => true, "job_cache" => false })?;
        standing.trial(states)
    } else {
        standing.excerpt(states)
    };
    run(job, order, upkeep, standing, excerpt, (&context, lane)).map(Some)
}

fn run(
    job: &mut ActiveJob,
    order: &Order,
    upkeep: &Upkeep,
    standing: &mut Standing,
    Excerpt { plan, cast }: Excerpt,
    (context, lane): (&Context, &Lane),
) -> Result<Results> {
    if plan.nodes.is_empty() {
        let (shape, test) = (plan.shape, context.opts.test);
        job.emit(Event::Plan { shape, test, states: Vec::new(), groups: plan.groups });
        return Ok(Results { value: Map::new().into(), public_value: None, retcode: 0 });
    }
    let mut endings = Vec::new();
    let tracker = Tracker::new(standing, &cast, &mut endings);
    let results = states::run(job, &order.call.function, &plan, context, lane, None, Some(tracker));
    let Round { visits, released, .. } = &mut *lock(&upkeep.round);
    visits.extend(endings.into_iter().map(|ending| standing.absorb(ending, upkeep.is_trial(), released)));
    results
}

/// Only a worker can look into the file roots, which may be git remotes.
fn survey(
    job: &mut ActiveJob,
    sources: Vec<Source>,
    context: &Context,
    lane: &Lane,
) -> Result<HashMap<Source, Stamp>> {
    if sources.is_empty() {
        return Ok(HashMap::default());
    }
    let terms = Terms {
        context: &saltern_worker::Context::new(context).context("cannot send the grains")?,
        lane: Some(lane),
        isolated: context.opts.isolate,
        timeout: None,
        enclosure: None,
        id: "the sources",
        secret: false,
    };
    job.submit(None, &Task::Survey(sources.clone()), terms);
    loop {
        let Wakeup::TaskEnded(ended) = job.wait() else { continue };
        match (ended.output, ended.loss) {
            (Some(Output::Surveyed(stamps)), None) => return Ok(sources.into_iter().zip(stamps).collect()),
            (_, loss) => bail!("the look at the sources {}", loss.as_deref().unwrap_or("gave no result")),
        }
    }
}
