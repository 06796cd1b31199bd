//! `service`: daemons, under systemd, SysV init or launchd.

mod launchd;
mod states;
mod systemd;
mod sysv;
mod units;
mod windows;

use std::collections::BTreeSet;

use lang::pattern;
use systemd::Systemd;
use sysv::SysV;

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::{self, has_tool};

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.on_windows = Some("win_service");
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["systemd_service", "systemd", "debian_service", "mac_service"];
    module.state_facts = StateFacts {
        consults: &[Resource::PACKAGES],
        ..StateFacts::altering(&[Resource::Named("service")]).polled()
    };
    module.function("start", |cx, args| act(cx, args, "start"), "Starts a service.");
    module.function("stop", |cx, args| act(cx, args, "stop"), "Stops a service.");
    module.function("restart", |cx, args| act(cx, args, "restart"), "Restarts a service.");
    module.function("reload", |cx, args| act(cx, args, "reload"), "Has a service read its config again.");
    module.function(
        "force_reload",
        |cx, args| act(cx, args, "force-reload"),
        "Reloads a service, or else restarts it.",
    );
    module.function("status", status, "Whether a service runs; for a glob, whether each does.");
    module.function("available", available, "Whether there is such a service.");
    module.function(
        "missing",
        |cx, args| available(cx, args).map(|found| !found),
        "Whether there is no such service.",
    );
    module
        .function("enable", |cx, args| switch(cx, args, true), "Has a service start at boot.")
        .lenient()
        .unsupported(&["root"]);
    module
        .function("disable", |cx, args| switch(cx, args, false), "Keeps a service from starting at boot.")
        .lenient()
        .unsupported(&["root"]);
    module.function("enabled", enabled, "Whether a service starts at boot.").lenient().unsupported(&["root"]);
    module.function(
        "disabled",
        |cx, args| enabled(cx, args).map(|on| !on),
        "Whether a service does not start at boot.",
    );
    module.function("get_all", |cx, NoArgs| all(cx), "Returns every service.");
    module.function("get_enabled", |cx, NoArgs| having(cx, true), "Returns the services that start at boot.");
    module.function(
        "get_disabled",
        |cx, NoArgs| having(cx, false),
        "Returns the services that do not start at boot.",
    );
    module.function(
        "offline",
        |cx, NoArgs| Ok(!launchd::is_in_charge(cx)? && systemd::is_offline(cx)),
        "Whether systemd is installed but not booted.",
    );
    systemd::register(module);
    units::register(module);
    launchd::queries::register(module);
    states::register(module);
}

/// An init system. Names have been checked.
trait Init {
    fn is_available(&self, cx: &Cx, name: &str) -> Result<bool>;
    fn is_running(&self, cx: &Cx, name: &str, sig: Option<&str>) -> Result<bool>;
    fn act(&self, cx: &Cx, name: &str, verb: &str, no_block: bool) -> Result<()>;
    fn is_enabled(&self, cx: &Cx, name: &str) -> Result<bool>;
    fn set_enabled(&self, cx: &Cx, name: &str, enabled: bool) -> Result<()>;
}

/// Where systemd is installed but not booted, a service's init script comes first, as in Salt on Debian.
fn init_of(cx: &Cx, name: &str) -> Result<&'static dyn Init> {
    if launchd::is_in_charge(cx)? {
        return Ok(&launchd::Launchd);
    }
    system::require_linux(cx, "services")?;
    if operand(name)?.contains('/') {
        bail!("{name:?} is not a valid name for a service");
    }
    let by_systemd = match cx.opts().providers.get("service").map(String::as_str) {
        Some("systemd_service" | "systemd") => true,
        Some("debian_service") => false,
        _ => system::systemd_is_booted() || (has_tool(cx, "systemctl") && !sysv::has_script(name)),
    };
    Ok(if by_systemd { &Systemd } else { &SysV })
}

arguments! {
    struct Name {
        name: String,
    }

    struct Action {
        name: String,
        /// systemd: do not wait for the action to end. Only `force_reload` does so unasked.
        no_block: Option<bool>,
        /// systemd: lift a mask first.
        unmask: bool = false,
        /// systemd: lift a mask that lasts until the next boot first.
        unmask_runtime: bool = false,
        /// launchd: run `launchctl` as this user, whose session an agent is then in.
        runas: Option<String>,
    }

    struct Enabled {
        name: String,
        /// launchd: run `launchctl` as this user, whose session an agent is then in.
        runas: Option<String>,
    }

    struct Status {
        name: String,
        /// SysV, launchd: look for a process whose command line matches this, rather than ask.
        sig: Option<String>,
        /// launchd: run `launchctl` as this user, whose session an agent is then in.
        runas: Option<String>,
    }
}

fn prepare(cx: &Cx, args: &Action) -> Result<&'static dyn Init> {
    let init = init_of(cx, &args.name)?;
    for (runtime, _) in
        [(false, args.unmask), (true, args.unmask_runtime)].into_iter().filter(|(_, wanted)| *wanted)
    {
        systemd::set_masked(cx, &args.name, runtime, false)?;
    }
    Ok(init)
}

fn act(cx: &Cx, args: Action, verb: &str) -> Result<bool> {
    let cx = &launchd::acting_as(cx, args.runas.as_ref())?;
    prepare(cx, &args)?
        .act(cx, &args.name, verb, args.no_block.unwrap_or(verb == "force-reload"))
        .map(|()| true)
}

fn switch(cx: &Cx, args: Action, enabled: bool) -> Result<bool> {
    let cx = &launchd::acting_as(cx, args.runas.as_ref())?;
    // Enabling one init script may renumber the links of others.
    let _links = cx.lock("service:links")?;
    prepare(cx, &args)?.set_enabled(cx, &args.name, enabled).map(|()| true)
}

fn status(cx: &Cx, Status { name, sig, runas }: Status) -> Result<Value> {
    let cx = &launchd::acting_as(cx, runas.as_ref())?;
    let runs = |name: &str| init_of(cx, name)?.is_running(cx, name, sig.as_deref());
    if !pattern::is_glob(&name) {
        return runs(&name).map(Value::from);
    }
    let matching = all(cx)?.into_iter().filter(|known| pattern::glob(&name, known));
    matching.map(|name| runs(&name).map(|runs| (name, runs))).collect::<Result<Map>>().map(Value::from)
}

fn available(cx: &Cx, Name { name }: Name) -> Result<bool> {
    init_of(cx, &name)?.is_available(cx, &name)
}

fn enabled(cx: &Cx, Enabled { name, runas }: Enabled) -> Result<bool> {
    let cx = &launchd::acting_as(cx, runas.as_ref())?;
    init_of(cx, &name)?.is_enabled(cx, &name)
}

fn all(cx: &Cx) -> Result<Vec<String>> {
    if launchd::is_in_charge(cx)? {
        return launchd::queries::all(cx);
    }
    let units = systemd::unit_files(cx)?.into_keys();
    Ok(units.chain(sysv::scripts()).collect::<BTreeSet<_>>().into_iter().collect())
}

fn having(cx: &Cx, enabled: bool) -> Result<Vec<String>> {
    if launchd::is_in_charge(cx)? {
        return launchd::queries::having(cx, enabled);
    }
    let (units, mut names) = (systemd::unit_files(cx)?, all(cx)?);
    names.retain(|name| match units.get(name).map(String::as_str) {
        None | Some("generated") => sysv::starts_at_boot(cx, name) == enabled,
        Some(state) => state == if enabled { "enabled" } else { "disabled" },
    });
    Ok(names)
}
