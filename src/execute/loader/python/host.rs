//! One running host, and the calls that are in progress in it.

use std::process::{ChildStdin, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use lang::error::{Context, Error, Result};
use lang::map;
use lang::value::{Map, Value};
use saltern_worker::Tree;

use super::{Answer, Screen, Stage, describe, error_from, marshal};
use crate::function::{Cx, Environment};
use crate::os::lock;

/// How long a host gets for what should take no time: to pass on its last output, or to exit.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Host {
    input: Mutex<Input>,
    pub(super) state: Mutex<State>,
    tree: Mutex<Tree>,
    /// These disconnect when the pipe of messages, and the pipe of raw output, have closed.
    closed: Mutex<[Receiver<()>; 2]>,
    cause_of_death: OnceLock<String>,
}

struct Input {
    pipe: Option<ChildStdin>,
    /// The run's environment as the host knows it.
    environment: Arc<Environment>,
}

#[derive(Default)]
pub struct State {
    /// The oldest first.
    pub calls: Vec<Call>,
    last_call: i64,
    /// The question that each of our threads is answering, the innermost last.
    answering: Vec<(ThreadId, Value)>,
    /// The host has hung up. The text says what was wrong with its last message, if anything was.
    pub ended: Option<String>,
    /// It never got as far as speaking the protocol.
    pub was_mute: bool,
    /// The last lines of raw output.
    pub tail: Vec<String>,
}

/// It is listed only while it lasts, since its `Cx` leads to the loader that owns the host.
#[derive(Clone)]
pub struct Call {
    pub id: i64,
    pub cx: Cx,
    pub answer: Answer,
    pub screen: Screen,
    pub events: Sender<Event>,
}

pub enum Event {
    Question(Map),
    Returned(Map),
    /// All that the call wrote to its descriptors has been shown.
    Drained,
    Ended,
}

impl Host {
    pub fn new(mut tree: Tree, environment: Arc<Environment>, closed: [Receiver<()>; 2]) -> Self {
        Self {
            input: Mutex::new(Input { pipe: tree.child.stdin.take(), environment }),
            state: Mutex::default(),
            tree: Mutex::new(tree),
            closed: Mutex::new(closed),
            cause_of_death: OnceLock::new(),
        }
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.state).ended.is_some()
    }

    pub fn call(
        &self,
        cx: &Cx,
        answer: Answer,
        screen: Screen,
        operation: &str,
        details: Map,
    ) -> Result<Value> {
        let (events, inbox) = mpsc::channel();
        let mut state = lock(&self.state);
        state.last_call += 1;
        let call = Call { id: state.last_call, cx: cx.clone(), answer, screen, events };
        let asked = state.answering.iter().rfind(|(thread, _)| *thread == thread::current().id());
        let message = map! {
            "type" => "call", "id" => call.id, "question" => asked.map(|(_, question)| question),
            "operation" => operation, "details" => details, "test" => cx.test(), "saltenv" => cx.saltenv(),
            "umask" => cx.frame.umask, "stage" => Stage::of(cx) as i32,
        };
        if state.ended.is_some() {
            let _ = call.events.send(Event::Ended);
        }
        state.calls.push(call.clone());
        drop(state);
        let outcome = self.send(cx, message).and_then(|()| self.wait(&call, &inbox));
        lock(&self.state).calls.retain(|listed| listed.id != call.id);
        outcome
    }

    fn wait(&self, call: &Call, inbox: &Receiver<Event>) -> Result<Value> {
        let mut is_drained = false;
        let mut returned = loop {
            match inbox.recv().unwrap_or(Event::Ended) {
                Event::Question(question) => self.answer(call, question),
                Event::Returned(returned) => break returned,
                Event::Drained => is_drained = true,
                Event::Ended => return Err(self.death(&call.cx)),
            }
        };
        if !is_drained {
            let _ = inbox.recv_timeout(PATIENCE);
        }
        match returned.get_map("error") {
            Some(error) => Err(error_from(error)),
            None => Ok(returned.remove("value").unwrap_or_default()),
        }
    }

    pub fn answer(&self, call: &Call, mut question: Map) {
        let mine: (ThreadId, Value) = (thread::current().id(), question.remove("id").unwrap_or_default());
        let Some(Value::Map(details)) = question.remove("details") else { return };
        lock(&self.state).answering.push(mine.clone());
        let answer = (call.answer)(&call.cx, question.get_str("question").unwrap_or_default(), details);
        lock(&self.state).answering.retain(|listed| *listed != mine);
        let message = |value: Value| map! { "type" => "answer", "question" => &mine.1, "value" => value };
        if let Err(error) = answer.and_then(|value| self.send(&call.cx, message(value))) {
            self.refuse(&mine.1, &error);
        }
    }

    pub fn refuse(&self, question: &Value, error: &Error) {
        let refusal = map! { "type" => "answer", "question" => question, "error" => describe(error) };
        let _ = lock(&self.input).send(refusal);
    }

    fn send(&self, cx: &Cx, message: Map) -> Result<()> {
        let current = cx.runtime.environment();
        let mut input = lock(&self.input);
        if input.environment != current {
            let known = std::mem::replace(&mut input.environment, current.clone());
            let bytes = |text: &std::ffi::OsString| Value::Bytes(text.as_encoded_bytes().into());
            let changed = known.keys().chain(current.keys()).filter(|it| known.get(*it) != current.get(*it));
            let variables: Map = changed.map(|name| (bytes(name), current.get(name).map(bytes))).collect();
            input.send(map! { "type" => "environment", "variables" => variables })?;
        }
        input.send(message)
    }

    /// Sends the code that the interpreter waits for, and that code's own input.
    pub fn boot(&self, code: &str, setup: Map) -> Result<()> {
        let mut input = lock(&self.input);
        let _ = input.pipe.as_mut().map(|pipe| std::io::Write::write_all(pipe, code.as_bytes()));
        input.send(setup)
    }

    /// Ends what the host left running, and says how it went.
    fn death(&self, cx: &Cx) -> Error {
        let cause = self.cause_of_death.get_or_init(|| {
            let mut tree = lock(&self.tree);
            // The pool is ending the job's processes, and knows which to spare.
            if cx.runtime.control().stopping() {
                let _ = (tree.child.kill(), tree.child.wait());
                return "Python was stopped".into();
            }
            // A host that gives up closes its pipes first, and is still to exit with its own status.
            if lock(&self.state).was_mute {
                let _ = lock(&self.closed)[1].recv_timeout(PATIENCE);
            }
            tree.end();
            let how = tree.child.wait().as_ref().map_or_else(ToString::to_string, ExitStatus::to_string);
            let _ = lock(&self.closed)[1].recv_timeout(PATIENCE);
            let state = lock(&self.state);
            let what = match state.ended.as_deref() {
                _ if state.was_mute => format!("Python did not start ({how})"),
                None | Some("") => format!("the Python host died ({how})"),
                Some(fault) => format!("the Python host was ended: {fault}"),
            };
            std::iter::once(&what)
                .chain(&state.tail)
                .map(|line| line.trim_end())
                .collect::<Vec<_>>()
                .join("\n")
        });
        if lock(&self.state).was_mute { Error::unavailable(cause) } else { Error::new(cause) }
    }

    /// Lets the host run its exit handlers. What its modules have started in finished states runs on.
    pub fn close(&self) {
        lock(&self.input).pipe = None;
        let mut tree = lock(&self.tree);
        let _ = lock(&self.closed)[0].recv_timeout(PATIENCE);
        let _ = (tree.child.kill(), tree.child.wait());
    }
}

impl Input {
    /// A broken pipe is no error here: the listener learns of the host's end, and of its cause.
    fn send(&mut self, message: Map) -> Result<()> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        match saltern_ipc::write_frame(pipe, &marshal::encode(&message.into())) {
            large @ Err(saltern_ipc::Error::TooLarge { .. }) => {
                large.context("cannot send the data to Python")
            }
            _ => Ok(()),
        }
    }
}
