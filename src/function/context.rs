//! The context that a function receives as its first argument: all that it may know and ask for.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lang::error::Result;
use lang::value::{Map, Value};

use super::{Args, Call, Effect, Environment, Kind, Notebook, Returned, Review, StateFacts, StateResult};
use crate::config::Opts;
use crate::grains::Grains;
use crate::job::pillar::Part;
use crate::job::remote::Need;

/// The worker's side of a [`Cx`]. Functions reach the loader and the supervisor only through this.
pub trait Runtime: Send + Sync {
    fn opts(&self) -> &Opts;
    fn grains(&self, cx: &Cx) -> Result<Grains>;
    /// Works the grains out afresh, without changing the run's.
    fn load_grains(&self, cx: &Cx) -> Result<Grains>;
    /// What the pillar has below some keys; see [`Cx::pillar_part`].
    fn pillar_part(&self, cx: &Cx, keys: &[Value], whole: bool) -> Result<Part>;
    /// Renders the pillar afresh, without changing the run's.
    fn compile_pillar(&self, cx: &Cx) -> Result<Map>;
    fn environment(&self) -> Arc<Environment>;
    /// For starting processes, and for sleeping until the job is stopped.
    fn control(&self) -> &saltern_worker::Control;

    fn call(&self, cx: &Cx, kind: Kind, function: &str, args: Args) -> Result<Value>;
    fn call_state(&self, cx: &Cx, function: &str, keywords: Map) -> Result<StateResult>;
    fn has(&self, cx: &Cx, kind: Kind, function: &str) -> bool;
    /// The error that a call of a missing function would give: why it is missing, and how to get it.
    fn explain_absence(&self, cx: &Cx, kind: Kind, function: &str) -> lang::error::Error;
    /// A function's parameters, in the form of Salt's `sys.argspec`.
    fn argspec(&self, cx: &Cx, kind: Kind, function: &str) -> Result<Value>;
    fn state_facts(&self, module: &str, function: &str) -> &'static StateFacts;
    /// Whether an execution function is built in, and no custom module overrides it.
    fn is_built_in(&self, cx: &Cx, function: &str) -> bool;
    /// Whether it is built in and among the [pure](super::Module::pure) functions of its module.
    fn is_pure(&self, cx: &Cx, function: &str) -> bool;
    /// The name and doc string of every function of a kind.
    fn catalogue(&self, cx: &Cx, kind: Kind) -> Result<BTreeMap<String, String>>;

    /// Has a runner that takes a `saltenv`, and is not given one, work in its caller's.
    fn offer_saltenv(&self, runner: &str, args: &mut Args, saltenv: &str);

    /// Notes in the frame's [`Review`] what is wrong with a state, without running it.
    fn review_state(&self, cx: &Cx, function: &str, low: &Map);
    /// Why each custom module that does not import failed.
    fn module_problems(&self, cx: &Cx) -> Vec<lang::error::Error>;

    /// Ends a state run's function: when it has returned, the supervisor runs the plan in this context.
    fn hand_over(&self, cx: &Cx, plan: crate::job::plan::Plan) -> Result<()>;
    /// Runs a `#!py` file or a `template: py` source, and returns what its `run()` does.
    fn render_python(&self, cx: &Cx, path: &Path, text: &str, variables: &Map) -> Result<Value>;
    /// Calls the `_pillar` module `name` with its configured arguments and the pillar so far.
    fn ext_pillar(&self, cx: &Cx, name: &str, config: &Value, pillar: &Map) -> Result<Map>;
    /// Calls a function, such as `vault.get`, of a module in `_sdb`.
    fn call_sdb(&self, cx: &Cx, function: &str, args: Args) -> Result<Value>;
    /// Returns once the supervisor masks these texts; see [`Cx::keep_secret`].
    fn keep_secrets(&self, texts: Vec<String>) -> Result<()>;
    /// A context like this one, with some options replaced, and with `inline` merged over a fresh pillar.
    fn derive(&self, cx: &Cx, options: Map, inline: Map) -> Result<Cx>;

    /// Applies an effect here at once, and in the rest of the run when this job ends.
    fn apply(&self, effect: Effect);
    /// Applies an effect to this context alone: for a preview, which must leave any run around it as it is.
    fn rehearse(&self, effect: Effect);
    /// Where the running state's changes are recorded, if they are.
    fn trail(&self) -> Option<crate::job::undo::Trail>;
    /// The accumulators of a managed file, by name.
    fn accumulated(&self, path: &str) -> Map;
    /// The results of the run so far, by tag: Salt's `__running__`.
    fn running(&self) -> Result<Map>;
    /// Fills in what the running state's low chunk leaves out: long lists of requisites, and `__reqs__`.
    fn complete_low(&self, low: &Map) -> Result<Map>;
    /// Runs each call in a worker of its own, all at once, and waits for them.
    fn run_children(&self, cx: &Cx, calls: Vec<Call>) -> Result<Vec<Returned>>;
    /// Waits for another machine: this one's controller, or the hosts of an orchestration.
    fn need(&self, need: Need) -> Result<Value>;
    /// Sets the exit status of `saltern call`, as `__context__['retcode']` does in Salt.
    fn set_retcode(&self, retcode: i32);
    /// The status that was set last. It is then 0 again.
    fn take_retcode(&self) -> i32;
    /// Shows text to the user now: a runner's print.
    fn print(&self, text: &str);
    /// Gives an event of the user's own to the clients of `saltern events`. False outside the daemon.
    fn fire(&self, tag: String, data: Map) -> Result<bool>;
    /// Shows a piece of a command's output now. Commands call it only under `--stream`.
    fn stream(&self, bytes: &[u8]);

    fn acquire(&self, name: &str) -> Result<Value>;
    /// Without a `value`, the lock keeps the one that it has.
    fn release(&self, name: &str, value: Option<Value>);
    /// Takes all, or else none and names one that is in use.
    fn acquire_many(&self, names: &[String]) -> Result<Option<String>>;
    fn release_many(&self, names: Vec<String>);
    fn memo(&self, key: TypeId, make: fn() -> Arc<dyn Any + Send + Sync>) -> Arc<dyn Any + Send + Sync>;
}

/// What differs from one call to the next within a run.
#[derive(Clone, Default)]
pub struct Frame {
    /// Change nothing; report what would change.
    pub test: bool,
    /// The environment of the running state or the rendering file; see [`Cx::saltenv`].
    pub saltenv: Option<String>,
    /// The running state's low chunk: its arguments, `__id__` and `__sls__`. For requisites, see [`Cx::whole_low`].
    pub low: Option<Map>,
    /// The mask for new files and for commands. The worker's own is never changed.
    pub umask: Option<u32>,
    /// Stands in for the run's pillar, as it must while the pillar itself is rendered.
    pub pillar: Option<Map>,
    /// Stands in for the run's grains, as it must while custom grains are worked out.
    pub grains: Option<Grains>,
    /// The user called this function directly, so its value goes to the screen.
    pub direct: bool,
    /// The state is being checked, and not run.
    pub review: Option<Review>,
    /// The state is one of a watch; see [`Cx::manages`].
    pub notebook: Option<Notebook>,
    /// What is written is scratch work, and nothing to undo.
    pub is_unrecorded: bool,
}

/// Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Cx {
    pub runtime: Arc<dyn Runtime>,
    pub frame: Frame,
}

impl Cx {
    /// The same context with another frame: `cx.with(|frame| frame.test = true)`.
    pub fn with(&self, change: impl FnOnce(&mut Frame)) -> Self {
        let mut changed = self.clone();
        changed.frame.direct = false;
        change(&mut changed.frame);
        changed
    }

    /// For writing scratch files, which an undo is not to know of.
    pub fn unrecorded(&self) -> Self {
        self.with(|frame| frame.is_unrecorded = true)
    }

    pub fn opts(&self) -> &Opts {
        self.runtime.opts()
    }

    pub fn test(&self) -> bool {
        self.frame.test
    }

    /// Where `salt://` is looked up.
    pub fn saltenv(&self) -> &str {
        self.frame.saltenv.as_deref().or_else(|| self.opts().saltenv.as_deref()).unwrap_or("base")
    }

    pub fn grains(&self) -> Result<Grains> {
        self.frame.grains.clone().map_or_else(|| self.runtime.grains(self), Ok)
    }

    /// One top-level grain, or null.
    pub fn grain(&self, key: &str) -> Result<Value> {
        Ok(self.grains()?.get(key).unwrap_or_default())
    }

    /// The running state's low chunk as Salt has it, which may be far larger than that of the frame.
    pub fn whole_low(&self) -> Result<Map> {
        self.frame.low.as_ref().map_or_else(|| Ok(Map::new()), |low| self.runtime.complete_low(low))
    }

    /// Calls an execution function by name, so that a user's override of it is honoured.
    pub fn call(&self, function: &str, args: Args) -> Result<Value> {
        self.runtime.call(&self.with(|_| ()), Kind::Execution, function, args)
    }

    /// Calls a state function by name, without conditions or requisites.
    pub fn call_state(&self, function: &str, keywords: Map) -> Result<StateResult> {
        self.runtime.call_state(self, function, keywords)
    }

    /// In a preview: has another state's checks look at the arguments that the body would call it with.
    pub fn preview_state(&self, function: &str, keywords: &Map) {
        self.runtime.review_state(self, function, keywords);
    }

    /// In a preview: reports a failure, so that the preview can go on to its next part.
    pub fn note<T>(&self, outcome: Result<T>) {
        if let Some(review) = &self.frame.review {
            review.note(outcome);
        }
    }

    /// Whether there is such an execution function.
    pub fn has(&self, function: &str) -> bool {
        self.runtime.has(self, Kind::Execution, function)
    }

    /// Waits for a lock that all workers share. It is freed when the guard drops or the job dies, and a job
    /// may take one that it or an ancestor holds already. A wait that could never end is an error.
    pub fn lock(&self, name: &str) -> Result<Lock<'_>> {
        let value = self.runtime.acquire(name)?;
        Ok(Lock { received: value.clone(), value, name: name.to_owned(), runtime: &*self.runtime })
    }

    /// Waits until all are free at once, and holds none meanwhile. Any number cost about as much as one.
    pub fn lock_many(&self, names: Vec<String>) -> Result<Locks<'_>> {
        while !names.is_empty()
            && let Some(busy) = self.runtime.acquire_many(&names)?
        {
            self.lock(&busy)?;
        }
        Ok(Locks { names, runtime: &*self.runtime })
    }

    /// This worker's one `T` for this run: the place for a cache or a live client. No result may depend on it,
    /// since the next state may run in another worker.
    pub fn memo<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let memo = self.runtime.memo(TypeId::of::<T>(), || Arc::new(T::default()));
        memo.downcast().expect("memos are keyed by their type")
    }
}

/// Held locks, without their values.
pub struct Locks<'a> {
    names: Vec<String>,
    runtime: &'a dyn Runtime,
}

impl Drop for Locks<'_> {
    fn drop(&mut self) {
        if !self.names.is_empty() {
            self.runtime.release_many(std::mem::take(&mut self.names));
        }
    }
}

/// A held lock.
pub struct Lock<'a> {
    /// Kept with the lock for the rest of the run and handed to the next holder. It starts as null, and is
    /// null again after a holder has died.
    pub value: Value,
    received: Value,
    name: String,
    runtime: &'a dyn Runtime,
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // An untouched value must not replace what an inner holder has left.
        let changed = Some(std::mem::take(&mut self.value)).filter(|value| *value != self.received);
        self.runtime.release(&self.name, changed);
    }
}
