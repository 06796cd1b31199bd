//! The worker's side: builds a session from a context, and runs calls and states in it.

mod attempt;
mod chores;
mod conditions;
mod loader;
mod notes;
mod pillar;
mod session;
mod slot;
mod state_undo;

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use lang::error::{Error, ErrorKind, Result};
use lang::value::Value;
use saltern_worker::{BuildError, Scope, Worker};
use session::Session;

use crate::function::{Call, Cx, Returned, StateResult};
use crate::job::protocol::{Context, Output, Task};
use crate::os::process;
use crate::tree::{extensions, fileserver};

/// As much as the pool gives a job.
const STACK: usize = 8 << 20;

pub struct Executor {
    /// Until the first job makes a session of it.
    context: Option<Context>,
    session: Option<Arc<Session>>,
}

impl Worker for Executor {
    type Context = Context;
    type Job = Task;
    type Output = Output;

    fn build(context: Context) -> Result<Self, BuildError> {
        process::set_umask(context.caller.umask);
        // A state may have removed the folder, which must not keep its successors from running.
        let _ = std::env::set_current_dir(&context.caller.cwd).or_else(|_| std::env::set_current_dir("/"));
        Ok(Self { context: Some(context), session: None })
    }

    /// The worker that compiled a run goes on with the same session, and so with the same Python host.
    fn rebuild(self, context: Context) -> Result<Self, BuildError> {
        if context.compiled.is_some()
            && self.session.as_ref().is_some_and(|session| session.compiled(&context.jid))
        {
            return Ok(self);
        }
        drop(self);
        Self::build(context)
    }

    fn run(&mut self, task: Task, scope: &Scope<Self>) -> Output {
        if let Some(context) = &mut self.context {
            let scratch = scope.control().scratch().map(|folder| ("TMPDIR".into(), folder.into()));
            context.caller.environment.extend(scratch);
            process::replace_environment(&context.caller.environment);
        }
        if !process::has_changed_zone() {
            return self.carry_out(task, scope);
        }
        // chrono keeps the time zone for a second, in each thread.
        thread::scope(|threads| {
            let thread = thread::Builder::new().stack_size(STACK);
            let job = thread.spawn_scoped(threads, || self.carry_out(task, scope));
            job.expect("cannot start a thread for the job")
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}

impl Executor {
    fn carry_out(&mut self, task: Task, scope: &Scope<Self>) -> Output {
        let context = &mut self.context;
        let session = self
            .session
            .get_or_insert_with(|| Session::new(context.take().unwrap_or_default(), scope.control().clone()))
            .clone();
        match task {
            Task::Trial => Output::State(StateResult::ok(""), Vec::new()),
            Task::Call(call) => {
                let value = call_directly(&session, call);
                let value = session.expect_files_fetched().and(value);
                match session.take_plan() {
                    Some((plan, context, planner)) if value.is_ok() => {
                        self.session = Some(planner);
                        Output::Planned(Box::new(plan), Box::new(context))
                    }
                    _ => {
                        let retcode = session.take_retcode().max(value.is_err().into());
                        Output::Returned(Box::new(Returned { jid: session.jid().to_owned(), value, retcode }))
                    }
                }
            }
            Task::State(attempt) => {
                let result = session
                    .catch_up(attempt.effects)
                    .and_then(|()| session.sharing_findings(|| attempt::run(&session, &attempt)));
                let mut result = result.unwrap_or_else(|error| StateResult::failed(error.to_string()));
                if let Err(error) = session.expect_files_fetched() {
                    result.result = Some(false);
                    result.note(&error.to_string());
                }
                Output::State(result, session.take_effects())
            }
            Task::Chore(chore) => {
                let value =
                    session.with_config_resolved().and_then(|session| chores::run(&session.cx(), chore));
                let retcode = value.is_err().into();
                Output::Returned(Box::new(Returned { jid: session.jid().to_owned(), value, retcode }))
            }
            Task::Survey(sources) => Output::Surveyed(notes::survey(&session.cx(), &sources)),
        }
    }
}

/// The error is `Unavailable` only if the function itself is, since that has an exit status of its own.
fn call_directly(session: &Arc<Session>, Call { kind, function, args }: Call) -> Result<Value> {
    let session = session.with_config_resolved()?;
    let mut cx: Cx = session.cx();
    cx.frame.direct = true;
    if cx.opts().has_controller {
        // Without its custom modules, a function's name might mean another.
        fileserver::ahead::modules(&cx, &extensions::searched_environments(&cx))?;
        session.expect_files_fetched()?;
    }
    session.loader().call(&cx, kind, &function, args).map_err(|error| match error.kind {
        ErrorKind::Unavailable if session.loader().has(&cx, kind, &function) => {
            Error { kind: ErrorKind::Failed, ..error }
        }
        _ => error,
    })
}
