//! The `service` states.

use std::time::Duration;

use super::systemd::{self, Mask};
use super::{launchd, sysv, windows};
use crate::function::prelude::*;
use crate::job::undo::{Change, Setting};
use crate::tools::system::{demand, is_true, systemd_is_booted};
use crate::tools::undo;

const OFFLINE: &str = "Running in OFFLINE mode. Nothing to do";

pub fn register(module: &mut Module) {
    module
        .state("running", |cx, args| ensure(cx, &args, true), "Makes sure that a service runs.")
        .validates(validate)
        .lenient();
    module
        .state("dead", |cx, args| ensure(cx, &args, false), "Makes sure that a service does not run.")
        .validates(validate)
        .lenient();
    module
        .state("enabled", |cx, args| at_boot(cx, args, true), "Makes sure that a service starts at boot.")
        .lenient()
        .unsupported(&["root"]);
    module
        .state(
            "disabled",
            |cx, args| at_boot(cx, args, false),
            "Makes sure that a service does not start at boot.",
        )
        .lenient()
        .unsupported(&["root"]);
    module.state("masked", |cx, args| masking(cx, args, true), "Makes sure that a systemd unit is masked.");
    module.state(
        "unmasked",
        |cx, args| masking(cx, args, false),
        "Makes sure that a systemd unit is not masked.",
    );
    module
        .state(
            "mod_watch",
            mod_watch,
            "Restarts, reloads or stops a service when a watched state has changed.",
        )
        .lenient();
}

arguments! {
    struct Service {
        name: String,
        /// Whether it is to start at boot.
        enable: Option<Value>,
        /// SysV: it runs if a process's command line matches this.
        sig: Option<String>,
        /// Seconds to wait after acting on it.
        init_delay: Option<Duration>,
        /// When a watched state changes, reload it rather than restart it.
        reload: bool = false,
        /// With `reload`: restart it if it can't reload.
        force: bool = false,
        /// When a watched state changes, use `service.full_restart` if a module has that.
        full_restart: bool = false,
        /// systemd: do not wait for it to start or stop.
        no_block: Option<bool>,
        /// systemd: lift a mask first.
        unmask: bool = false,
        /// systemd: lift a mask that lasts until the next boot first.
        unmask_runtime: bool = false,
        /// Windows: seconds to wait for it to start or stop.
        timeout: Option<Value>,
        /// A slip for `enable`, which is refused.
        enabled: Option<Value>,
        /// The watching state's function, which a `watch` fills in.
        sfun: Option<String>,
    }

    struct AtBoot {
        name: String,
        /// systemd: lift a mask before enabling it.
        unmask: bool = false,
        /// systemd: lift a mask that lasts until the next boot before enabling it.
        unmask_runtime: bool = false,
    }
}

/// The keywords that have a function lift masks first. A user's own function gets none that were not given.
fn unmasking(unmask: bool, unmask_runtime: bool) -> Map {
    [("unmask", unmask), ("unmask_runtime", unmask_runtime)].into_iter().filter(|(_, set)| *set).collect()
}

pub(super) fn note_switch(cx: &Cx, name: &str, setting: Setting, on: bool) {
    undo::note(cx, Change::Switched { name: name.to_owned(), setting, on, sig: None });
}

fn ask(cx: &Cx, question: &str, name: &str) -> Result<bool> {
    Ok(cx.call(&format!("service.{question}"), args![name])?.is_truthy())
}

/// Whether a service that does not run is not dead either.
fn lingers(cx: &Cx, name: &str) -> Result<bool> {
    if launchd::is_in_charge(cx)? { launchd::is_loaded(cx, name) } else { systemd::is_in_transit(cx, name) }
}

impl Service {
    fn runs(&self, cx: &Cx) -> Result<bool> {
        Ok(cx.call("service.status", args![&self.name, self.sig.clone()])?.is_truthy())
    }

    /// Whether it runs, or else is dead. A unit on its way up or down is neither.
    fn is(&self, cx: &Cx, running: bool) -> Result<bool> {
        Ok(self.runs(cx)? == running && (running || !lingers(cx, &self.name)?))
    }

    /// Whether systemd was told not to wait for a job, and that may still be queued or at work.
    fn is_under_way(&self, cx: &Cx) -> Result<bool> {
        Ok(systemd_is_booted()
            && (self.no_block == Some(true) || systemd::is_own(cx, &self.name)?)
            && (self.init_delay.is_none() || systemd::is_in_transit(cx, &self.name)?))
    }

    /// launchd and Windows start no service that is disabled.
    fn enable_to_start(&self, cx: &Cx) -> Result<()> {
        let name = &self.name;
        let is_disabled = if launchd::is_in_charge(cx)? {
            !ask(cx, "enabled", name)?
        } else {
            windows::starts(cx, name, "Disabled")?
        };
        if !is_disabled {
            return Ok(());
        }
        if !self.enable.as_ref().is_some_and(is_true) {
            bail!("the service {name} is disabled, and can be started only with 'enable: True'");
        }
        note_switch(cx, name, Setting::Enabled, true);
        demand(cx, "service.enable", args![name])
    }

    fn act(&self, cx: &Cx, verb: &str) -> Result<()> {
        let mut call = args![&self.name];
        call.keywords.extend(unmasking(self.unmask, self.unmask_runtime));
        call.keywords.extend(self.no_block.map(|given| ("no_block", given)));
        call.keywords.extend(self.timeout.as_ref().and_then(windows::timeout));
        let (name, sig) = (self.name.clone(), self.sig.clone());
        let change = match verb {
            "start" | "stop" => {
                Change::Switched { name, setting: Setting::Running, on: verb == "start", sig }
            }
            _ => Change::Refreshed { name, verb: verb.to_owned(), sig },
        };
        undo::note(cx, change);
        demand(cx, &format!("service.{verb}"), call)?;
        self.init_delay.map(|delay| cx.runtime.control().sleep(delay));
        Ok(())
    }
}

fn validate(_: &Cx, service: Service) -> Result<()> {
    if service.enabled.is_some() {
        bail!("the argument is 'enable', not 'enabled'");
    }
    Ok(())
}

fn ensure(cx: &Cx, service: &Service, running: bool) -> Result<StateResult> {
    let name = &service.name;
    if cx.call("service.offline", args![])?.is_truthy() {
        return Ok(StateResult::ok(OFFLINE));
    }
    if !ask(cx, "available", name)? {
        return Ok(unavailable(name, if cx.test() { None } else { Some(!running) }));
    }
    let (verb, state) = if running { ("start", "running") } else { ("stop", "dead") };
    let mut result = if service.is(cx, running)? {
        if running && service.unmask && !cx.test() {
            cx.call("service.unmask", args![name, service.unmask_runtime])?;
        }
        StateResult::ok(format!("The service {name} is already {state}"))
    } else if cx.test() {
        return Ok(StateResult::pending(format!("Service {name} is set to {verb}")));
    } else {
        if running {
            service.enable_to_start(cx)?;
        }
        service.act(cx, verb)?;
        if service.is(cx, running)? {
            StateResult::ok(format!("The service {name} is now {state}"))
                .with_changes(map! { name => running })
        } else if service.is_under_way(cx)? {
            StateResult::ok(format!("The service {name} was told to {verb}"))
                .with_changes(map! { name => running })
        } else {
            StateResult::failed(format!("The service {name} did not {verb}"))
        }
    };
    let was_running = running && result.changes.is_empty() && !cx.test();
    if let Some(enable) = &service.enable {
        switch(cx, name, is_true(enable), unmasking(service.unmask, service.unmask_runtime), &mut result)?;
    }
    // A change of its own keeps a watch from firing, and an undo is still to know how to tell the service.
    if was_running && !result.changes.is_empty() {
        let verb = if service.reload { "reload" } else { "restart" }.to_owned();
        undo::note(cx, Change::Refreshed { name: name.clone(), verb, sig: service.sig.clone() });
    }
    Ok(result)
}

/// In test mode, the service may be one that an earlier state would have installed.
fn unavailable(name: &str, result: Option<bool>) -> StateResult {
    StateResult::new(result, format!("The named service {name} is not available"))
}

/// Sets whether a service starts at boot, and adds that to the result.
fn switch(cx: &Cx, name: &str, enable: bool, unmasking: Map, result: &mut StateResult) -> Result<()> {
    let call = Args { positional: vec![name.into()], keywords: if enable { unmasking } else { Map::new() } };
    let (function, state) = if enable { ("enable", "enabled") } else { ("disable", "disabled") };
    let is_switched = || {
        Ok::<_, Error>(
            ask(cx, "enabled", name)? == enable && (enable || !windows::starts(cx, name, "Manual")?),
        )
    };
    let set = || {
        note_switch(cx, name, Setting::Enabled, enable);
        demand(cx, &format!("service.{function}"), call)
    };
    if is_switched()? {
        result.note(&format!("Service {name} is already {state}"));
    } else if cx.test() {
        result.result = None;
        result.note(&format!("Service {name} set to be {state}"));
    } else if let Err(error) = set() {
        result.result = Some(false);
        result.note(&format!("Cannot {function} {name}: {error}"));
    } else if is_switched()? {
        result.changes.insert(name, true);
        result.note(&format!("Service {name} has been {state}"));
    } else {
        // As with a static unit, which has nothing to switch. Salt takes this for success too.
        result.note(&format!("Service {name} can't be {state}"));
    }
    Ok(())
}

fn at_boot(cx: &Cx, AtBoot { name, unmask, unmask_runtime }: AtBoot, enable: bool) -> Result<StateResult> {
    if !ask(cx, "available", &name)? {
        return Ok(unavailable(&name, if enable && cx.test() { None } else { Some(!enable) }));
    }
    let mut result = StateResult::ok("");
    switch(cx, &name, enable, unmasking(unmask, unmask_runtime), &mut result).map(|()| result)
}

fn masking(cx: &Cx, Mask { name, runtime }: Mask, masked: bool) -> Result<StateResult> {
    let (function, state) = if masked { ("service.mask", "masked") } else { ("service.unmask", "unmasked") };
    let is_settled =
        || Ok::<_, Error>(cx.call("service.masked", args![&name, runtime])?.is_truthy() == masked);
    if is_settled()? {
        return Ok(StateResult::ok(format!("Service {name} is already {state}")));
    }
    let kind = if runtime { "runtime masked" } else { "masked" };
    let changes = map! { kind => map! { "old" => !masked, "new" => masked } };
    if cx.test() {
        return Ok(StateResult::pending(format!("Service {name} would be {state}")).with_changes(changes));
    }
    cx.call(function, args![&name, runtime])?;
    if !is_settled()? {
        bail!("the service {name} was not {state}");
    }
    Ok(StateResult::ok(format!("Service {name} was {state}")).with_changes(changes))
}

fn mod_watch(cx: &Cx, service: Service) -> Result<StateResult> {
    let name = &service.name;
    let running = match service.sfun.as_deref().unwrap_or_default() {
        "running" => true,
        "dead" => false,
        other => bail!("service.{other} can't act on a watch; service.running and service.dead can"),
    };
    // As in Salt, an init script is used even while systemd is offline.
    if !sysv::has_script(name) && cx.call("service.offline", args![])?.is_truthy() {
        return Ok(StateResult::ok(OFFLINE));
    }
    let (verb, done) = match (running, service.runs(cx)?) {
        (false, false) if !lingers(cx, name)? => {
            return Ok(StateResult::ok("Service is already stopped"));
        }
        (false, _) => ("stop", "stopped"),
        (true, false) => ("start", "started"),
        _ if cfg!(windows) && service.reload => ("restart", "restarted"),
        _ if service.reload && service.force => ("force_reload", "forcefully reloaded"),
        _ if service.reload => ("reload", "reloaded"),
        _ if service.full_restart && cx.has("service.full_restart") => ("full_restart", "fully restarted"),
        _ => ("restart", "restarted"),
    };
    if cx.test() {
        return Ok(StateResult::pending(format!("Service is set to be {done}")));
    }
    if verb == "start" {
        // A half-dead service may hold a pid file. One that is wholly dead may refuse to stop, which is fine.
        _ = cx.call("service.stop", args![name]);
    }
    match service.act(cx, verb) {
        Ok(()) => Ok(StateResult::ok(format!("Service {done}")).with_changes(map! { name => true })),
        // Salt counts an init script's failure as a change, but not systemd's.
        Err(error) if systemd_is_booted() => Err(error),
        Err(error) => Ok(StateResult::failed(error.to_string()).with_changes(map! { name => false })),
    }
}
