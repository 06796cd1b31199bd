//! The commands that talk to the daemon.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use lang::error::{Context, Error, ErrorKind, Result};
use lang::value::Value;
use lang::{bail, json, map};

use super::arguments::Daemon;
use super::present::{self, Screen};
use super::{Setup, invoke, status};
use crate::config::{Config, Opts, Role};
use crate::daemon::client::Connection;
use crate::daemon::pause::{Pause, PauseFile};
use crate::daemon::protocol::{Done, Reply, Request, Submission};
use crate::job::event::{self, Observer};
use crate::job::protocol::Caller;
use crate::job::{Call, Kind};
use crate::os::process::{self, Signal, Signals};

pub fn dispatch(setup: &Setup, command: Daemon) -> Result<i32> {
    let opts = &setup.opts;
    match command {
        Daemon::Start { service } => crate::daemon::run(opts, service)?,
        Daemon::Reload => {
            Connection::open(opts, Request::Reload)?.reply()?;
            // The reload is done, even if the daemon is stopped right after it.
            let problems = ask_status(opts).map(|status| status::problems(&status)).unwrap_or_default();
            if !problems.is_empty() {
                lang::bail!("the config is reloaded, but {}", problems.join("\n"));
            }
        }
        Daemon::Pause { reason, span } => {
            let (user, since) = (process::person(std::env::var("SUDO_USER").ok()), event::now());
            let until = span.map(|span| since + span.as_secs_f64());
            set_pause(setup, Some(Pause { reason: reason.join(" "), user, since, until }))?;
        }
        Daemon::Resume => set_pause(setup, None)?,
        Daemon::Stop => {
            let mut connection = Connection::open(opts, Request::Stop)?;
            while connection.next()?.is_some() {}
        }
        Daemon::Status => {
            let (screen, status) = (Screen::open(setup, &["prometheus"])?, ask_status(opts)?);
            match screen.format() {
                None => screen.text(&lang::text::printable(&status::summary(&status)))?,
                Some("prometheus") => screen.text(&status::prometheus(&status))?,
                Some(format) => screen.data(format, &status)?,
            }
        }
    }
    Ok(0)
}

fn ask_status(opts: &Opts) -> Result<Value> {
    let Reply::Status { status } = Connection::open(opts, Request::Status)?.reply()? else {
        bail!("the daemon gave no status")
    };
    Ok(status.0)
}

fn set_pause(setup: &Setup, pause: Option<Pause>) -> Result<()> {
    match Connection::open(&setup.opts, pause.clone().map_or(Request::Resume, Request::Pause)) {
        Err(Error { kind: ErrorKind::Unavailable, .. }) => {
            // The options at hand may be those salvaged from a broken config, with another cache folder.
            let opts = Config::read(&setup.folder, Role::Minion)?.settle(&setup.opts.flags)?;
            PauseFile::new(&opts).set(pause.as_ref())?;
            tracing::warn!(
                "no daemon is running for {}; this holds for one that starts",
                setup.folder.display()
            );
            Ok(())
        }
        connection => connection?.reply().map(drop),
    }
}

pub fn events(setup: &Setup) -> Result<i32> {
    let mut connection = Connection::open(&setup.opts, Request::Events)?;
    connection.reply()?;
    tracing::info!("listening to the daemon's events");
    loop {
        match connection.reply()? {
            Reply::Tagged { tag, data } => {
                let line = json::dump(
                    &map! { "tag" => tag, "data" => data.0 }.into(),
                    json::Style { ascii: true, ..Default::default() },
                );
                if writeln!(std::io::stdout(), "{line}").is_err() {
                    return Ok(0);
                }
            }
            Reply::Event { jid, data } => setup.console.observe(&jid, &data),
            _ => return Ok(0),
        }
    }
}

pub fn submit(setup: &Setup, screen: Screen, call: Call) -> Result<i32> {
    let (mut flags, wait) = (setup.opts.flags.clone(), !setup.opts.asynchronous);
    if flags.remove("workers").is_some() {
        tracing::warn!("--workers has no effect on a job in the daemon, which has its own");
    }
    if wait
        && crate::modules::built_in::runs_states(call.kind, &call.function)
        && !call.args.keywords.flag("concurrent")
    {
        crate::supervise::expect_no_ancestor_holds_lock(&setup.opts)?;
    }
    // Runners go to the same daemon, which the minion's config describes.
    let opts = if call.kind == Kind::Runner {
        Config::read(&setup.folder, Role::Minion)?.settle(&flags)?
    } else {
        setup.opts.clone()
    };
    let job = Box::new(Submission::new(&call, flags, &Caller::this_process()));
    let request = Request::Submit { job, wait, progress: setup.console.shows_progress() };
    if !wait {
        present::print(&format!("{}\n", accepted_id(&mut Connection::open(&opts, request)?)?));
        return Ok(0);
    }
    let accepted = Arc::new(OnceLock::new());
    let (signal, mut signals) = cancel_on_signal(setup, &opts, accepted.clone())?;
    let mut connection = Connection::open(&opts, request)?;
    connection.wait(&mut || signals.handle_pending());
    let jid = accepted_id(&mut connection)?;
    let jid = accepted.get_or_init(|| jid);
    // Threads count towards the same limit as the commands of the job that runs, so one that waits has no second.
    connection.wait(&mut || signals.handle_pending());
    if let Err(error) = signals.handle_in_background() {
        tracing::warn!("signals go unheard from now on: {error}");
    }
    let done = follow(setup, &mut connection, jid)?.context("the daemon forgot the job")?;
    let status = screen.present(call.kind, &call.function, done.into_returned())?;
    Ok(signal.get().map_or(status, |signal| signal.exit_status()))
}

fn accepted_id(connection: &mut Connection) -> Result<String> {
    let Reply::Accepted { jid } = connection.reply()? else { bail!("the daemon did not accept the job") };
    Ok(jid)
}

fn cancel_on_signal(
    setup: &Setup,
    opts: &Opts,
    jid: Arc<OnceLock<String>>,
) -> Result<(Arc<OnceLock<Signal>>, Signals)> {
    let (opts, console) = (opts.clone(), setup.console.clone());
    let cancel = move |signal: Signal, at_once| {
        let (opts, jid, reason) =
            (opts.clone(), jid.clone(), format!("was interrupted by {}", signal.name()));
        // The job's id may be yet to come, and further signals must be heard meanwhile.
        let send = move || {
            Connection::open(&opts, Request::Cancel { jid: jid.wait().clone(), reason, at_once })?.next()
        };
        if signal == Signal::Hangup || std::thread::Builder::new().spawn(send).is_err() {
            // A lost terminal is the death of a client, which harms no job.
            std::process::exit(signal.exit_status());
        }
    };
    invoke::catch_stop_signals(cancel, move || console.aside(process::stop_self))
}

/// Shows a job's events until it is done. Returns nothing if the daemon does not have the job.
pub fn follow(setup: &Setup, connection: &mut Connection, jid: &str) -> Result<Option<Done>> {
    let mut listen = || loop {
        let hint = || format!("'saltern jobs show {jid}' shows what came of the job");
        let reply = connection.next().map_err(|error| match connection.has_given_up() {
            true => Error::new(format!("{error}; {}", hint())),
            false => error,
        })?;
        match reply.with_context(|| format!("the daemon has gone; {}", hint()))? {
            Reply::Event { jid, data } => setup.console.observe(&jid, &data),
            Reply::Done(done) => return Ok(Some(done)),
            _ => return Ok(None),
        }
    };
    let done = listen();
    setup.console.close();
    done
}
