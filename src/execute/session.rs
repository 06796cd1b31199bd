//! One run as one worker knows it: the [`Runtime`] behind every function's context.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use lang::error::{Context as _, Error, Result};
use lang::value::{Map, Value};
use saltern_worker::Control;
use serde::de::DeserializeOwned;

use super::pillar::Pillar;
use crate::config::{Opts, Role};
use crate::execute::loader::Loader;
use crate::function::{
    Args, Call, Cx, Effect, Environment, Frame, Kind, Returned, Runtime, StateFacts, StateResult,
};
use crate::grains::Grains;
use crate::job::pillar::Part;
use crate::job::plan::Plan;
use crate::job::protocol::{Caller, Compiled, Context, Inquiry, LockAnswer, Request};
use crate::job::remote::Need;
use crate::job::undo::Trail;
use crate::job::{Packed, SharedLists};
use crate::modules::built_in::runs_states;
use crate::os::lock;

pub struct Session {
    this: Weak<Self>,
    link: Arc<Link>,
    opts: Opts,
    inline_pillar: Map,
    loader: Arc<Loader>,
    facts: Mutex<Facts>,
    memos: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

/// What a session shares with those derived from it.
struct Link {
    jid: String,
    caller: Caller,
    control: Control,
    outbox: Mutex<Outbox>,
    /// Those that the supervisor has been told of from here.
    secrets: Mutex<HashSet<String>>,
    trail: Option<Trail>,
    /// The place of the running state in the plan, and whether it is `no_log`.
    state: Mutex<Option<(usize, bool)>>,
}

/// What goes back with the current job's output.
#[derive(Default)]
struct Outbox {
    retcode: i32,
    effects: Vec<Effect>,
    plan: Option<(Plan, Context, Arc<Session>)>,
    /// Why a file could not be had from the controller. A search for it has no way to say so.
    unfetched: Option<Error>,
}

/// All that effects can change.
#[derive(Default)]
struct Facts {
    grains: Option<Grains>,
    pillar: Pillar,
    environment: Arc<Environment>,
    accumulators: Map,
    /// How many of the run's effects have been applied.
    seen: usize,
    has_planned: bool,
}

impl Session {
    pub fn new(Context { jid, opts, mut caller, compiled, trail }: Context, control: Control) -> Arc<Self> {
        let mut facts =
            Facts { environment: std::mem::take(&mut caller.environment).into(), ..Facts::default() };
        let (mut inline_pillar, mut index) = (Map::new(), None);
        if let Some(compiled) = compiled {
            (facts.grains, facts.pillar) = (Some(compiled.grains), Pillar::remote(0));
            (inline_pillar, index) = (compiled.inline_pillar, compiled.index.unpack().ok());
        }
        let (outbox, secrets, state) = Default::default();
        let link = Arc::new(Link { jid, caller, control, outbox, secrets, trail, state });
        Self::assemble(link, opts, inline_pillar, Arc::new(Loader::new(index)), facts)
    }

    fn assemble(
        link: Arc<Link>,
        opts: Opts,
        inline_pillar: Map,
        loader: Arc<Loader>,
        facts: Facts,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            link,
            opts,
            inline_pillar,
            loader,
            facts: facts.into(),
            memos: Mutex::default(),
        })
    }

    /// The session for a call: one whose config has the values of its `sdb://` addresses.
    pub fn with_config_resolved(self: &Arc<Self>) -> Result<Arc<Self>> {
        let Some(opts) = crate::tree::sdb::resolve_config(&self.cx())? else { return Ok(self.clone()) };
        let facts = Facts { environment: self.environment(), ..Facts::default() };
        Ok(Self::assemble(self.link.clone(), opts, Map::new(), Arc::new(Loader::new(None)), facts))
    }

    pub fn cx(self: &Arc<Self>) -> Cx {
        Cx { runtime: self.clone(), frame: Frame { test: self.opts.test, ..Frame::default() } }
    }

    pub fn jid(&self) -> &str {
        &self.link.jid
    }

    /// Whether this is the session in which the job `jid` was compiled.
    pub fn compiled(&self, jid: &str) -> bool {
        self.jid() == jid && lock(&self.facts).has_planned
    }

    pub fn loader(&self) -> &Loader {
        &self.loader
    }

    /// What is changed from now on is recorded in the name of this state.
    pub fn begin_state(&self, place: usize, no_log: bool) {
        *lock(&self.link.state) = Some((place, no_log));
    }

    pub fn take_retcode(&self) -> i32 {
        std::mem::take(&mut lock(&self.link.outbox).retcode)
    }

    pub fn take_effects(&self) -> Vec<Effect> {
        std::mem::take(&mut lock(&self.link.outbox).effects)
    }

    pub fn expect_files_fetched(&self) -> Result<()> {
        lock(&self.link.outbox).unfetched.take().map_or(Ok(()), Err)
    }

    pub fn take_plan(&self) -> Option<(Plan, Context, Arc<Self>)> {
        lock(&self.link.outbox).plan.take()
    }

    /// Applies the run's effects up to `count`, in the supervisor's order, so that all workers agree.
    pub fn catch_up(&self, count: usize) -> Result<()> {
        let seen = lock(&self.facts).seen;
        if seen < count {
            let effects: Vec<Effect> = self.ask(&Request::Effects(seen..count))?;
            lock(&self.facts).seen += effects.len();
            effects.into_iter().for_each(|effect| self.replay(effect));
        }
        Ok(())
    }

    /// Runs a state, and adds to its effects what it was the first to find out about grains and modules. Another
    /// worker would look later, and might find something else.
    pub fn sharing_findings<T>(&self, run: impl FnOnce() -> T) -> T {
        let core = lock(&self.facts).grains.as_ref().map(|grains| grains.core().clone()).unwrap_or_default();
        let (groups, findings) = (core.groups_known(), self.loader.findings());
        let outcome = run();
        let effects = &mut lock(&self.link.outbox).effects;
        if core.groups_known() > groups {
            // First, since they are from before any reload.
            effects.insert(0, Effect::GrainsDetected(core));
        }
        let has_reloaded = effects.iter().any(|effect| matches!(effect, Effect::ReloadModules));
        if self.loader.findings() > if has_reloaded { 0 } else { findings } {
            effects.extend(self.loader.pack_findings().map(Effect::ModulesExamined));
        }
        outcome
    }

    fn replay(&self, effect: Effect) {
        let mut facts = lock(&self.facts);
        match effect {
            Effect::Variable { name, value } => {
                crate::os::process::set_variable(name.as_ref(), value.as_deref().map(AsRef::as_ref));
                let environment = Arc::make_mut(&mut facts.environment);
                environment.retain(|known, _| {
                    if cfg!(windows) { !known.eq_ignore_ascii_case(&name) } else { *known != *name }
                });
                environment.extend(value.map(|value| (name.into(), value.into())));
            }
            Effect::Grain { key, value } => {
                facts.grains.iter_mut().for_each(|grains| grains.set(&key, value.clone()))
            }
            Effect::Grains(grains) => facts.grains = Some(*grains),
            Effect::GrainsDetected(core) => facts.grains.iter().for_each(|grains| grains.core().adopt(&core)),
            Effect::ModulesExamined(index) => {
                drop(facts);
                index.unpack().into_iter().for_each(|index| self.loader.adopt(index));
            }
            Effect::Pillar(packed) => facts.pillar = Pillar::Replaced(packed),
            Effect::PillarEdition(edition) => facts.pillar = Pillar::remote(edition),
            Effect::Wrote(_) | Effect::Noted(_) => {}
            Effect::ReloadModules => {
                drop(facts);
                self.loader.reload();
            }
            Effect::Accumulate { path, name, mut text } => {
                let kept = facts.accumulators.child(path).entry(name);
                text.retain(|chunk| !kept.as_items().contains(chunk));
                *kept = [kept.as_items(), &text].concat().into();
            }
        }
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.link.control.ask(request).map_err(unanswered)
    }

    /// Gives up the job's slot until the answer is there.
    fn wait_for<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.link.control.ask_parked(request).map_err(unanswered)
    }

    fn children(&self, cx: &Cx, calls: Vec<Call>) -> Result<Vec<(Returned, Vec<Effect>)>> {
        let for_runners = calls.iter().any(|call| call.kind == Kind::Runner);
        let opts = self.opts.for_role(if for_runners { Role::Master } else { self.opts.role })?;
        let mut context = Box::new(self.context(opts.with_test(cx.test())?, None));
        context.caller.umask = cx.frame.umask.unwrap_or(context.caller.umask);
        self.wait_for(&Request::Children(context, calls))
    }

    fn inquire<T: DeserializeOwned>(&self, inquiry: Inquiry) -> Result<T> {
        self.ask(&Request::Run(inquiry))
    }

    /// A job that is being stopped gets no answer, and has no need of one.
    fn tell(&self, request: &Request) {
        let _: Result<()> = self.ask(request);
    }

    fn context(&self, opts: Opts, compiled: Option<Compiled>) -> Context {
        let caller = Caller { environment: (*self.environment()).clone(), ..self.link.caller.clone() };
        Context { jid: self.link.jid.clone(), opts, caller, compiled, trail: self.link.trail.clone() }
    }
}

fn unanswered(error: saltern_worker::Error) -> lang::error::Error {
    lang::error::Error::new(match error {
        saltern_worker::Error::Unanswered => format!("the job was stopped: {error}"),
        _ => format!("cannot pass the data between processes: {error}"),
    })
}

impl Runtime for Session {
    fn opts(&self) -> &Opts {
        &self.opts
    }

    // No lock is held while grains or pillar are worked out, since that calls back in here.
    fn grains(&self, cx: &Cx) -> Result<Grains> {
        if let Some(grains) = &lock(&self.facts).grains {
            return Ok(grains.clone());
        }
        let grains = self.load_grains(cx)?;
        Ok(lock(&self.facts).grains.insert(grains).clone())
    }

    fn load_grains(&self, cx: &Cx) -> Result<Grains> {
        let mut grains = Grains::load(&self.opts)?;
        if self.opts.skip_grains {
            return Ok(grains);
        }
        let core_only = cx.with(|frame| {
            *frame = Frame { grains: Some(grains.clone()), pillar: Some(Map::new()), ..Frame::default() }
        });
        grains.add_custom(self.loader.custom_grains(&core_only)?);
        Ok(grains)
    }

    fn pillar_part(&self, cx: &Cx, keys: &[Value], whole: bool) -> Result<Part> {
        let known = lock(&self.facts).pillar.clone();
        let pillar = match known {
            Pillar::Remote(remote) => {
                return remote.part(keys, whole, |query| self.inquire(Inquiry::Pillar(query)));
            }
            Pillar::Here(pillar) => return Ok(Part::within(&pillar.into(), keys)),
            Pillar::Replaced(packed) => packed.unpack()?,
            Pillar::Unrendered => self.compile_pillar(cx)?,
        };
        lock(&self.facts).pillar = Pillar::Here(pillar.clone());
        Ok(Part::within(&pillar.into(), keys))
    }

    fn compile_pillar(&self, cx: &Cx) -> Result<Map> {
        if self.opts.has_controller {
            let (saltenv, pillarenv) = (self.opts.saltenv.clone(), self.opts.pillarenv.clone());
            let (grains, inline) = (cx.grains()?.all(), self.inline_pillar.clone());
            let pillar = self.need(Need::Pillar { grains, saltenv, pillarenv, inline });
            return pillar.and_then(lang::value::FromValue::from_value).context("cannot get the pillar");
        }
        crate::tree::pillar::compile(
            &cx.with(|frame| *frame = Frame { grains: frame.grains.take(), ..Frame::default() }),
            &self.inline_pillar,
        )
    }

    fn environment(&self) -> Arc<Environment> {
        lock(&self.facts).environment.clone()
    }

    fn control(&self) -> &Control {
        &self.link.control
    }

    fn call(&self, cx: &Cx, kind: Kind, function: &str, args: Args) -> Result<Value> {
        if !runs_states(kind, function) {
            return self.loader.call(cx, kind, function, args);
        }
        let (child, effects) = self
            .children(cx, vec![Call { kind, function: function.to_owned(), args }])?
            .pop()
            .context("the job gave no result")?;
        // To its caller, a nested run is a function like any other.
        effects.into_iter().for_each(|effect| self.apply(effect));
        self.set_retcode(child.retcode);
        child.value
    }

    fn call_state(&self, cx: &Cx, function: &str, keywords: Map) -> Result<StateResult> {
        self.loader.call_state(cx, function, keywords)
    }

    fn has(&self, cx: &Cx, kind: Kind, function: &str) -> bool {
        self.loader.has(cx, kind, function)
    }

    fn state_facts(&self, module: &str, function: &str) -> &'static StateFacts {
        crate::modules::built_in::state_facts(module, function)
    }

    fn is_built_in(&self, cx: &Cx, function: &str) -> bool {
        self.loader.is_built_in(cx, function)
    }

    fn is_pure(&self, cx: &Cx, function: &str) -> bool {
        crate::modules::built_in::is_pure(function) && self.is_built_in(cx, function)
    }

    fn explain_absence(&self, cx: &Cx, kind: Kind, function: &str) -> lang::error::Error {
        self.loader.explain_absence(cx, kind, function)
    }

    fn argspec(&self, cx: &Cx, kind: Kind, function: &str) -> Result<Value> {
        self.loader.argspec(cx, kind, function)
    }

    fn catalogue(&self, cx: &Cx, kind: Kind) -> Result<BTreeMap<String, String>> {
        self.loader.catalogue(cx, kind)
    }

    fn offer_saltenv(&self, runner: &str, args: &mut Args, saltenv: &str) {
        super::loader::offer_saltenv(runner, args, saltenv);
    }

    fn review_state(&self, cx: &Cx, function: &str, low: &Map) {
        if let Some(review) = &cx.frame.review {
            super::attempt::review(review, low);
            for (key, argument) in low {
                let calls = super::conditions::calls(key, argument).chain(super::slot::calls(argument));
                for (called, args) in calls {
                    let outcome = self.loader.check_call(cx, &called, &args);
                    review.note(outcome.with_context(|| format!("argument '{key}'")));
                }
            }
            self.loader.review_state(cx, review, function, low);
        }
    }

    fn module_problems(&self, cx: &Cx) -> Vec<lang::error::Error> {
        self.loader.problems(cx)
    }

    fn render_python(&self, cx: &Cx, path: &Path, text: &str, variables: &Map) -> Result<Value> {
        self.loader.render_python(cx, path, text, variables)
    }

    fn ext_pillar(&self, cx: &Cx, name: &str, config: &Value, pillar: &Map) -> Result<Map> {
        self.loader.ext_pillar(cx, name, config, pillar)
    }

    fn call_sdb(&self, cx: &Cx, function: &str, args: Args) -> Result<Value> {
        self.loader.call_sdb(cx, function, args)
    }

    fn keep_secrets(&self, mut texts: Vec<String>) -> Result<()> {
        let mut told = lock(&self.link.secrets);
        texts.retain(|text| !told.contains(text));
        if !texts.is_empty() {
            self.ask::<()>(&Request::Secrets(texts.clone()))?;
            told.extend(texts);
        }
        Ok(())
    }

    fn derive(&self, cx: &Cx, options: Map, inline: Map) -> Result<Cx> {
        let mut facts = Facts { environment: self.environment(), ..Facts::default() };
        // A whole other config may name another machine, with other roots.
        let (opts, loader) =
            if options.get_str("conf_file").is_some_and(|file| Path::new(file) != self.opts.conf_file) {
                (Opts::new(options)?, Arc::new(Loader::new(None)))
            } else {
                facts.grains = lock(&self.facts).grains.clone();
                (self.opts.with(options)?, self.loader.clone())
            };
        let mut derived = Self::assemble(self.link.clone(), opts, inline, loader, facts).cx();
        derived.frame.grains.clone_from(&cx.frame.grains);
        Ok(derived)
    }

    fn hand_over(&self, cx: &Cx, plan: Plan) -> Result<()> {
        self.expect_files_fetched()?;
        let compiled = Compiled {
            inline_pillar: self.inline_pillar.clone(),
            index: crate::job::Opaque::new(&self.loader.index(cx))?,
            grains: self.grains(cx)?,
        };
        lock(&self.facts).has_planned = true;
        let (context, this) = (
            self.context(self.opts.clone(), Some(compiled)),
            self.this.upgrade().context("the session has ended")?,
        );
        // The context holds the effects of rendering already.
        *lock(&self.link.outbox) = Outbox { plan: Some((plan, context, this)), ..Outbox::default() };
        Ok(())
    }

    fn apply(&self, effect: Effect) {
        lock(&self.link.outbox).effects.push(effect.clone());
        self.replay(effect);
    }

    fn rehearse(&self, effect: Effect) {
        self.replay(effect);
    }

    fn trail(&self) -> Option<Trail> {
        let (place, no_log) = lock(&self.link.state).unzip();
        let trail = self.link.trail.clone()?.at_state(&self.link.jid, place);
        Some(Trail { is_secret: trail.is_secret || no_log == Some(true), ..trail })
    }

    fn accumulated(&self, path: &str) -> Map {
        lock(&self.facts).accumulators.get_map(path).cloned().unwrap_or_default()
    }

    fn running(&self) -> Result<Map> {
        self.inquire(Inquiry::Reports)
    }

    fn complete_low(&self, low: &Map) -> Result<Map> {
        let mut lows = vec![low.clone()];
        let is_set_off = low.get("__reqs__").is_some_and(Value::is_null);
        if is_set_off {
            let changed: Vec<Packed<Map>> = self.inquire(Inquiry::Changed)?;
            lows.extend(changed.iter().map(Packed::unpack).collect::<Result<Vec<_>>>()?);
        }
        if lows.iter().flat_map(Map::values).any(SharedLists::has_reference) {
            let lists = self.inquire::<Packed<SharedLists>>(Inquiry::SharedLists)?.unpack()?;
            lows.iter_mut().for_each(|low| *low = lists.spell_out(low));
        }
        let mut whole = lows.remove(0);
        if is_set_off {
            whole.insert(
                "__reqs__",
                lang::map! { if low.flag("watch") { "watch" } else { "watch_any" } => lows },
            );
        }
        Ok(whole)
    }

    fn run_children(&self, cx: &Cx, calls: Vec<Call>) -> Result<Vec<Returned>> {
        Ok(self.children(cx, calls)?.into_iter().map(|(returned, _)| returned).collect())
    }

    fn need(&self, need: Need) -> Result<Value> {
        let is_for_files = matches!(need, Need::Files { .. });
        self.wait_for::<Result<Value>>(&Request::Outside(need)).flatten().inspect_err(|error| {
            if is_for_files {
                lock(&self.link.outbox).unfetched.get_or_insert_with(|| error.clone());
            }
        })
    }

    fn set_retcode(&self, retcode: i32) {
        lock(&self.link.outbox).retcode = retcode;
    }

    fn take_retcode(&self) -> i32 {
        Session::take_retcode(self)
    }

    fn print(&self, text: &str) {
        self.tell(&Request::Print(text.to_owned()));
    }

    fn fire(&self, tag: String, data: Map) -> Result<bool> {
        self.ask(&Request::Fire(tag, data))
    }

    fn stream(&self, bytes: &[u8]) {
        self.tell(&Request::Stream(bytes.to_vec()));
    }

    fn acquire(&self, name: &str) -> Result<Value> {
        let request = |wait| Request::Acquire { name: name.to_owned(), wait };
        // Most locks are free, and a slot that is given up has to be waited for.
        let mut answer = self.ask(&request(false))?;
        loop {
            answer = match answer {
                LockAnswer::Granted(value) => return Ok(value),
                LockAnswer::Busy => self.wait_for(&request(true))?,
                LockAnswer::Deadlock { held } => lang::bail!(
                    "deadlock: the lock '{name}' is held by a job that waits for the lock '{held}', which this one \
                     holds; put the two in order with a requisite"
                ),
            };
        }
    }

    fn release(&self, name: &str, value: Option<Value>) {
        self.tell(&Request::Release(name.to_owned(), value));
    }

    fn acquire_many(&self, names: &[String]) -> Result<Option<String>> {
        self.ask(&Request::AcquireMany(names.to_vec()))
    }

    fn release_many(&self, names: Vec<String>) {
        self.tell(&Request::ReleaseMany(names));
    }

    fn memo(&self, key: TypeId, make: fn() -> Arc<dyn Any + Send + Sync>) -> Arc<dyn Any + Send + Sync> {
        lock(&self.memos).entry(key).or_insert_with(make).clone()
    }
}
