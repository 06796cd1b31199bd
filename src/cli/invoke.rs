//! `apply`, `call` and `run`: one job, here or in the daemon.

use std::sync::{Arc, OnceLock};

use lang::error::{Context as _, Result};
use lang::value::Map;

use super::arguments::Invocation;
use super::console::Console;
use super::{Setup, present};
use crate::fleet::Gateway;
use crate::fleet::host::Tether;
use crate::fleet::nats::{BRIEFLY, Member};
use crate::job::event::{Event, Observer, Starter};
use crate::job::protocol::{Caller, Context};
use crate::job::{Call, Kind, Returned};
use crate::os::process::{self, Signal, Signals};
use crate::supervise::{Handle, Order, Supervisor};

pub fn from_words(
    setup: &Setup,
    kind: Kind,
    Invocation { function, arguments, doc, grains, salt_flags }: Invocation,
) -> Result<i32> {
    let (function, arguments) = if doc {
        (
            if kind == Kind::Runner { "doc.runner" } else { "sys.doc" }.to_owned(),
            function.into_iter().chain(arguments).collect(),
        )
    } else if grains {
        ("grains.items".to_owned(), arguments)
    } else {
        (function.unwrap_or_default(), arguments)
    };
    let extras = Extras {
        jid: salt_flags.chosen_jid(&setup.opts)?,
        metadata: salt_flags.metadata(&setup.opts, &function, &arguments),
    };
    let call = Call { kind, function, args: salt_flags.arguments(&arguments) };
    super::fleet::jobs::fetch_for(setup, &call)?;
    invoke(setup, call, extras)
}

/// What `--jid` and `--metadata` ask for.
#[derive(Default)]
pub struct Extras {
    jid: Option<String>,
    metadata: Option<Map>,
}

pub fn invoke(setup: &Setup, call: Call, extras: Extras) -> Result<i32> {
    setup.config.expect_masterless(&setup.opts.flags)?;
    let mut screen = present::Screen::open(setup, &[])?;
    screen.metadata = extras.metadata;
    if setup.flags.detailed_exitcodes {
        super::outcome::expect_to_have_one(&call, setup.opts.asynchronous)?;
    }
    if setup.opts.sandbox {
        crate::supervise::expect_dry_run(&call, &setup.opts)?;
    }
    if setup.flags.rollback && !crate::modules::built_in::runs_states(call.kind, &call.function) {
        lang::bail!("--rollback is for state runs, and {} is none", call.function);
    }
    if setup.opts.daemon || setup.opts.asynchronous {
        drop(setup.head_start.take());
        return super::daemon::submit(setup, screen, call);
    }
    let (kind, function) = (call.kind, call.function.clone());
    let mut order = order(setup, call);
    if let Some(jid) = extras.jid {
        order.context.jid = jid;
    }
    run_here(setup, order, |returned, _| screen.present(kind, &function, returned))
}

pub fn order(setup: &Setup, call: Call) -> Order {
    let context = Context {
        jid: crate::job::journal::new_jid(),
        opts: setup.opts.clone(),
        caller: Caller::this_process(),
        compiled: None,
        trail: None,
    };
    let outside = Some(Gateway::new(&context.caller) as _);
    Order { started_by: Some(Starter::command()), outside, ..Order::new(call, context) }
}

/// Runs a job under a supervisor of its own, and has `show` print the result while the workers leave. It is told
/// whether a signal stopped the job, in which case the exit status is that signal's.
pub fn run_here(
    setup: &Setup,
    mut order: Order,
    show: impl FnOnce(Returned, bool) -> Result<i32>,
) -> Result<i32> {
    let supervisor = Supervisor::start(&setup.opts, false, setup.head_start.take())?;
    let member = setup.config.has_fleets_tree(&setup.opts).then(|| Member::connect(&setup.opts, false));
    let member = member.transpose().context("this host is of a fleet, unless you pass --local")?;
    let tether = member.as_ref().map(|member| member.tie(&mut order, BRIEFLY)).transpose()?;
    let ((handle, inbox), weak, console) =
        (Handle::new(), Arc::downgrade(&supervisor), setup.console.clone());
    let (first, signals) = catch_stop_signals(
        move |signal, is_repeated| handle.stop(format!("was interrupted by {}", signal.name()), is_repeated),
        move || match weak.upgrade() {
            Some(supervisor) => console.aside(|| supervisor.suspend(process::stop_self)),
            None => process::stop_self(),
        },
    )?;
    signals.handle_in_background().context("cannot catch signals")?;
    let returned = match member.zip(tether) {
        None => supervisor.run_last(order, inbox, Arc::new(setup.console.clone())).returned,
        Some((member, tether)) => {
            let end = supervisor.run(order, inbox, Arc::new(Tied(setup.console.clone(), tether.clone())));
            let returned = end.returned.clone();
            tether.finish(&supervisor, end);
            member.flush();
            returned
        }
    };
    setup.console.close();
    let signal = first.get().copied();
    show(returned, signal.is_some()).map(|status| signal.map_or(status, Signal::exit_status))
}

/// Who observes a job that has a fleet's tree.
struct Tied(Console, Arc<Tether>);

impl Observer for Tied {
    fn observe(&self, jid: &str, event: &Event) {
        self.0.observe(jid, event);
        self.1.observe(jid, event);
    }

    fn has_event_bus(&self) -> bool {
        self.1.has_event_bus()
    }
}

/// Calls `stop` for the first signal and, as repeated, for the second. A third ends this process.
pub fn catch_stop_signals(
    stop: impl Fn(Signal, bool) + Send + 'static,
    suspend: impl Fn() + Send + 'static,
) -> Result<(Arc<OnceLock<Signal>>, Signals)> {
    let (first, mut count) = (Arc::new(OnceLock::<Signal>::new()), 0);
    let seen = first.clone();
    let handle = move |signal: Signal| {
        if signal == Signal::Suspend {
            return suspend();
        }
        count += 1;
        if count > 2 {
            std::process::exit(signal.exit_status());
        }
        stop(*seen.get_or_init(|| signal), count > 1);
    };
    Ok((first, Signals::catch(handle).context("cannot catch signals")?))
}
