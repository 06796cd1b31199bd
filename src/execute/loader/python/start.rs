//! Starts a host. Its source goes down the pipe, so nothing is installed and nothing is written to disk.

use std::process::Stdio;
use std::sync::{Arc, mpsc};
use std::thread;

use lang::error::{Context, Error, Result};
use lang::map;
use lang::value::Map;
use tracing::Level;

use super::host::Host;
use crate::function::Cx;
use crate::tools::command::{self, Command};
use crate::tools::python;

const BOOT: &str = include_str!("../../../../python/boot.py");
/// Each module's path below `python/`, and its text. `build.rs` lists them.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/python.rs"));

/// On Windows, `python3` is often a stub that opens the Store.
const USUAL_NAMES: &[&str] = if cfg!(windows) { &["py", "python"] } else { &["python3", "python"] };

pub fn host(cx: &Cx) -> Result<Arc<Host>> {
    start(cx).map_err(|error| {
        Error::unavailable(format!("needs Python 3.8 or later, which the config key 'python' names: {error}"))
    })
}

fn start(cx: &Cx) -> Result<Arc<Host>> {
    let usual = || USUAL_NAMES.iter().copied().find(|name| command::which(cx, name).is_some());
    let program = cx.opts().python.as_deref().or_else(usual).unwrap_or(USUAL_NAMES[0]);
    // Any Python can parse this line. It reads byte by byte, so as to leave what follows in the pipe.
    let first_line = format!(
        "{}; sys.version_info < (3, 8) and sys.exit('saltern needs Python 3.8 or later'); \
         exec(b''.join([os.read(0, 1) for _ in range({})]))",
        python::FIRST_STATEMENTS,
        BOOT.len()
    );
    // A state's umask is set for the length of its call, and must not become the host's own.
    let unmasked = cx.with(|frame| frame.umask = None);
    let environment = cx.runtime.environment();
    let mut command = Command::new(program).args(["-B", "-u", "-c", &first_line]);
    if let Some((name, value)) = python::safe_path(cx) {
        command = command.env(name, value);
    }
    let mut command = command.prepare(&unmasked)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tree = cx
        .runtime
        .control()
        .spawn_resident(&mut command)
        .with_context(|| format!("cannot run '{program}'"))?;
    let (messages, output) =
        tree.child.stdout.take().zip(tree.child.stderr.take()).context("it has no pipes")?;

    let ((messages_open, messages_closed), (output_open, output_closed)) = (mpsc::channel(), mpsc::channel());
    let host = Arc::new(Host::new(tree, environment, [messages_closed, output_closed]));
    let (listener, drain) = (host.clone(), host.clone());
    let started = thread::Builder::new()
        .spawn(move || (listener.read_messages(messages), drop(messages_open)))
        .and_then(|_| thread::Builder::new().spawn(move || (drain.read_output(output), drop(output_open))));
    let setup = map! {
        "sources" => SOURCES.iter().copied().collect::<Map>(),
        "log_level" => log_level(),
        "fallback" => cx.opts().salt_fallback,
    };
    started
        .context("cannot start a thread")
        .and_then(|_| host.boot(BOOT, setup))
        .inspect_err(|_| host.close())?;
    Ok(host)
}

/// In Python's numbers.
fn log_level() -> i32 {
    let levels = [
        (tracing::event_enabled!(Level::TRACE), 1),
        (tracing::event_enabled!(Level::DEBUG), 10),
        (tracing::event_enabled!(Level::INFO), 20),
    ];
    levels.iter().find(|(enabled, _)| *enabled).map_or(30, |(_, number)| *number)
}
