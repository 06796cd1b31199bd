//! Turns the terms of a state, or `--sandbox`, into an enclosure of the pool's, with saltern's own folders added.

use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::Result;
use lang::value::Value;
use saltern_worker::{Enclosure, JobError, Limits, Means, Sandbox, Term};

use super::job::Lineage;
use super::{Order, Supervisor};
use crate::config::Opts;
use crate::job::Call;
use crate::job::confinement::Confinement;
use crate::job::protocol::Task;
use crate::job::remote::Need;
use crate::modules::built_in::state_run;
use crate::os::private;

/// For one attempt at a state, within what confines its job.
pub fn state(terms: &Confinement, opts: &Opts, lineage: &Lineage) -> Option<Enclosure> {
    terms.confines().then(|| {
        let mut sandbox = terms.sandbox.clone();
        if let Some(paths) = &mut sandbox.write {
            paths.retain(|path| terms.needs_paths || path.exists());
            // The trail may lie in another cache, that of an orchestration.
            let trail = lineage.trail.iter().filter(|_| !opts.sandbox);
            let for_undo = trail.flat_map(|it| [Path::new(&it.log).parent(), Some(Path::new(&it.store))]);
            add_own_folders(&mut sandbox, opts, for_undo.flatten().map(PathBuf::from).collect());
        }
        Enclosure::new(terms.limits, &sandbox, lineage.enclosure.as_ref())
    })
}

/// For a job under `--sandbox` and all that it starts.
pub fn run(Order { call, context, .. }: &Order) -> Result<Enclosure> {
    let opts = &context.opts;
    if state_run(call.kind, &call.function).is_some() {
        expect_dry_run(call, opts)?;
    }
    let mut sandbox = Sandbox { write: Some(Vec::new()), ..opts.state_sandbox.clone() };
    add_own_folders(&mut sandbox, opts, Vec::new());
    Ok(Enclosure::new(Limits::default(), &sandbox, None))
}

/// In a real run, each state that had something to do would fail.
pub fn expect_dry_run(call: &Call, opts: &Opts) -> Result<()> {
    let asked =
        call.args.keywords.get("test").filter(|test| !test.is_null()).map_or(opts.test, Value::is_truthy);
    match state_run(call.kind, &call.function) {
        Some(run) if run.is_dry || asked => Ok(()),
        Some(_) => bail!("--sandbox needs test=True; to confine a real run, set state_sandbox"),
        None => bail!("--sandbox is for a state run with test=True, and {} is no state run", call.function),
    }
}

/// A sandbox can't follow a job to another machine.
pub fn expect_to_allow(enclosure: Option<&Enclosure>, need: &Need) -> Result<()> {
    if enclosure.is_some_and(Enclosure::is_sandbox)
        && matches!(need, Need::Dispatch(_) | Need::Gather(_) | Need::Share { .. })
    {
        bail!("cannot enforce state_sandbox or --sandbox on other machines, so nothing was sent to them");
    }
    Ok(())
}

/// The cache is writable. The parts whose content a later, free run would carry out are so only if `needed`.
fn add_own_folders(sandbox: &mut Sandbox, opts: &Opts, mut needed: Vec<PathBuf>) {
    let mut guarded = vec![opts.cachedir.join("saltern"), opts.cachedir.join("extmods")];
    let socket = crate::tools::schedule::daemon::address(opts);
    guarded.extend(
        socket.path().parent().filter(|folder| folder.starts_with(&opts.cachedir)).map(PathBuf::from),
    );
    // What is missing could be made from inside. A cache that can't be used at all stays read-only.
    if guarded.iter().all(|folder| private::folder(folder).is_ok() || folder.exists()) {
        let uses_git =
            opts.gitfs_remotes.is_truthy() || opts.ext_pillar.iter().any(|it| it.get("git").is_some());
        needed.extend(uses_git.then(|| crate::tree::git::mirrors(opts)));
        let needed = needed.into_iter().filter(|folder| private::folder(folder).is_ok());
        sandbox.write.get_or_insert_default().extend(needed.chain([opts.cachedir.clone()]));
        sandbox.read_only = guarded;
    }
}

impl Supervisor {
    /// How a term is enforced here, or why it can't be. A sandbox is tried, as only that tells.
    pub fn examine(&self, term: Term) -> Result<Means, String> {
        let means = term.means()?;
        let sandbox = match term {
            Term::Write => Sandbox { write: Some(Vec::new()), ..Sandbox::default() },
            Term::Network => Sandbox { network: false, ..Sandbox::default() },
            _ => return Ok(means),
        };
        match self.pool.job(&Task::Trial).sandbox(sandbox).submit().wait() {
            Ok(_) => Ok(means),
            Err(JobError::Unenforceable(refusal)) => Err(refusal.reason),
            Err(error) => Err(error.to_string()),
        }
    }
}
