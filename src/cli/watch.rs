//! `watch`: a run that goes on, under a supervisor of its own.

use std::cell::Cell;
use std::sync::Arc;

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{Map, Value};

use super::present::Screen;
use super::{Setup, console, invoke};
use crate::job::{Call, Returned};
use crate::os::process;
use crate::supervise::{Supervisor, Upkeep};
use crate::watch::{Control, Host, Unobserved, Watch};

pub fn watch(setup: &Setup, call: Call) -> Result<i32> {
    setup.config.expect_masterless(&setup.opts.flags)?;
    if setup.flags.daemon || setup.flags.asynchronous {
        bail!(
            "a watch runs in this process, and takes neither --daemon nor --async; the daemon has the key 'watch'"
        );
    }
    if setup.flags.detailed_exitcodes {
        bail!("--detailed-exitcodes is for a single run, and a watch makes many");
    }
    if setup.flags.rollback {
        bail!("--rollback is for a single run, as a watch would repair what it undid");
    }
    if setup.config.has_fleets_tree(&setup.opts) {
        bail!("a watch can't follow a fleet's tree; pass --local for this machine's own");
    }
    if setup.opts.sandbox {
        crate::supervise::expect_dry_run(&call, &setup.opts)?;
    }
    let mut screen = Screen::open(setup, &[])?;
    screen.is_lasting = true;
    // The progress display would be drawn for ever.
    setup.console.close();
    let (supervisor, (control, messages)) = (Supervisor::start(&setup.opts, true, None)?, Control::new());
    let (stopper, weak) = (control.clone(), Arc::downgrade(&supervisor));
    let (signal, signals) = invoke::catch_stop_signals(
        move |signal, is_repeated| stopper.stop(format!("was interrupted by {}", signal.name()), is_repeated),
        move || weak.upgrade().map_or_else(process::stop_self, |it| it.suspend(process::stop_self)),
    )?;
    signals.handle_in_background().context("cannot catch signals")?;

    let (was_cut_short, said) = Default::default();
    let host = Terminal { setup, screen, supervisor, call, control: control.clone(), was_cut_short, said };
    let mut watch = Watch::new(host, setup.opts.clone(), control, Arc::default());
    let status = match watch.compile()? {
        Some(refusal) => watch.host.present(refusal)?.max(1),
        None => {
            watch.attend(&messages);
            0
        }
    };
    Ok(signal.get().filter(|_| watch.host.was_cut_short.get()).map_or(status, |signal| signal.exit_status()))
}

struct Terminal<'a> {
    setup: &'a Setup,
    screen: Screen<'a>,
    supervisor: Arc<Supervisor>,
    call: Call,
    control: Control,
    /// A signal kept a job from running all of its states.
    was_cut_short: Cell<bool>,
    /// The last line on what is watched.
    said: Cell<String>,
}

impl Terminal<'_> {
    fn present(&self, returned: Returned) -> Result<i32> {
        self.screen.present(self.call.kind, &self.call.function, returned)
    }
}

impl Host for Terminal<'_> {
    fn run(&self, upkeep: &Upkeep) -> Result<Returned> {
        let (order, inbox) =
            (upkeep.order(invoke::order(self.setup, self.call.clone()))?, self.control.inbox());
        let returned = if upkeep.is_trial() {
            self.supervisor.run(order, inbox, Arc::new(Unobserved)).returned
        } else {
            let returned = self.supervisor.run(order, inbox, Arc::new(self.setup.console.clone())).returned;
            self.was_cut_short.set(self.control.is_stopped() && returned.retcode != 0);
            returned
        };
        self.supervisor.release_ended_jobs();
        self.supervisor.shrink();
        Ok(returned)
    }

    /// A result that can't be shown is in the journal, and no reason to give up the watch.
    fn show(&self, returned: Returned) {
        self.present(returned).err().iter().for_each(|error| tracing::error!("{error}"));
    }

    fn tell(&self, event: &str, data: Map) {
        if event == "compiled" && !self.control.is_stopped() {
            let [paths, states, polled] = ["paths", "states", "polled"].map(|key| Value::from(data.get(key)));
            let line = format!("watching {paths} paths of {states} states, and polling {polled} states");
            if self.said.replace(line.clone()) != line {
                console::complain(&line);
            }
        }
    }

    fn is_paused(&self) -> bool {
        false
    }
}
