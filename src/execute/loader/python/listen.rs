//! The two threads that read from a host: one its messages, and one whatever is written to its descriptors.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::thread;

use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};

use super::host::{Call, Event, Host};
use super::{Screen, marshal};
use crate::os::lock;

/// What comes before this on the pipe of messages is from the interpreter's start-up files.
const GREETING: &[u8] = b"\0saltern\n";
/// With a call's number and a line break, this follows the call's raw output.
const MARK: &str = "\0saltern ";
const LONGEST_MARK: usize = 32;
const LONGEST_LINE: u64 = 64 << 10;
const TAIL_LINES: usize = 12;
/// A question may render templates, which recurse.
const STACK: usize = 64 << 20;

impl Host {
    pub fn read_messages(self: Arc<Self>, pipe: impl Read) {
        let mut pipe = BufReader::new(pipe);
        let is_greeted = lines(&mut pipe).any(|line| {
            let noise = line.strip_suffix(GREETING);
            self.show(None, noise.unwrap_or(&line));
            noise.is_some()
        });
        let fault = if is_greeted { self.dispatch_all(pipe).err() } else { None };
        let mut state = lock(&self.state);
        state.was_mute = !is_greeted;
        state.ended = Some(fault.map(|error| error.message).unwrap_or_default());
        state.calls.iter().for_each(|call| _ = call.events.send(Event::Ended));
    }

    fn dispatch_all(self: &Arc<Self>, mut pipe: impl Read) -> Result<()> {
        while let Some(frame) =
            saltern_ipc::read_frame(&mut pipe, usize::MAX).context("cannot read its message")?
        {
            let Value::Map(message) = marshal::decode(&frame)? else {
                return Err(Error::new("it sent no message"));
            };
            self.dispatch(message);
        }
        Ok(())
    }

    fn dispatch(self: &Arc<Self>, message: Map) {
        let call = self.find(message.get("call").and_then(Value::as_i64));
        match (message.get_str("type").unwrap_or_default(), call) {
            ("log", _) => log(&message),
            ("print", call) => {
                if let Some(Value::Bytes(bytes)) = message.get("bytes") {
                    self.show(call, bytes);
                }
            }
            ("return", Some(call)) => _ = call.events.send(Event::Returned(message)),
            // A thread of the module's own is answered by a thread of ours, so that they really overlap.
            ("question", Some(call)) if message.flag("aside") => {
                let (host, id) = (self.clone(), message.get("id").cloned().unwrap_or_default());
                let started =
                    thread::Builder::new().stack_size(STACK).spawn(move || host.answer(&call, message));
                if let Err(error) = started.context("cannot start a thread") {
                    self.refuse(&id, &error);
                }
            }
            ("question", Some(call)) => _ = call.events.send(Event::Question(message)),
            (other, _) => tracing::debug!("the Python host sent a stray '{other}'"),
        }
    }

    pub fn read_output(self: Arc<Self>, pipe: impl Read) {
        let mut pipe = BufReader::new(pipe);
        for line in lines(&mut pipe) {
            let line = String::from_utf8_lossy(&line);
            let marked = line
                .rsplit_once(MARK)
                .and_then(|(text, id)| Some((text, id.trim_end().parse::<i64>().ok()?)));
            let text = marked.map_or(&*line, |(text, _)| text);
            self.show(None, text.as_bytes());
            let mut state = lock(&self.state);
            if let Some((_, id)) = marked {
                state.tail.clear();
                state
                    .calls
                    .iter()
                    .filter(|call| call.id == id)
                    .for_each(|it| _ = it.events.send(Event::Drained));
            } else if !text.trim().is_empty() && !text.contains("\"<saltern>/") {
                let spare = state.tail.len().saturating_sub(TAIL_LINES - 1);
                state.tail.drain(..spare);
                state.tail.push(text.chars().take(200).collect());
            }
        }
    }

    fn find(&self, id: Option<i64>) -> Option<Call> {
        lock(&self.state).calls.iter().find(|call| Some(call.id) == id).cloned()
    }

    /// `printer` is the call that printed the bytes, if that is known.
    fn show(&self, printer: Option<Call>, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let latest = lock(&self.state).calls.last().map(|call| call.cx.clone());
        match (printer, latest) {
            _ if text.is_empty() => {}
            (Some(Call { screen: Screen::Output, cx, .. }), _) => cx.runtime.print(&text),
            (_, Some(cx)) => cx.runtime.stream(bytes),
            (_, None) => tracing::warn!("{}", text.trim_end()),
        }
    }
}

/// Each line with its end. A very long one comes in pieces.
fn lines(pipe: &mut impl BufRead) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(|| {
        let mut line = Vec::new();
        pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        // A piece must not end inside a mark.
        if !line.ends_with(b"\n") && line.iter().rev().take(LONGEST_MARK).any(|&byte| byte == 0) {
            pipe.by_ref().take(LONGEST_MARK as u64).read_until(b'\n', &mut line).ok()?;
        }
        Some(line)
    })
}

fn log(record: &Map) {
    let text = record.get_str("text").unwrap_or_default();
    match record.get("level").and_then(Value::as_i64).unwrap_or_default() {
        50.. => tracing::error!(target: "critical", "{text}"),
        40.. => tracing::error!("{text}"),
        30.. => tracing::warn!("{text}"),
        20.. => tracing::info!("{text}"),
        10.. => tracing::debug!("{text}"),
        _ => tracing::trace!("{text}"),
    }
}
