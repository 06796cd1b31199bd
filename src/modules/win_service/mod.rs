//! `win_service`, which on Windows serves as `service`: the service control manager.

mod info;

use std::time::Duration;

use info::{ERROR_CONTROLS, START_TYPES, number_of};
use lang::pattern;

use crate::function::prelude::*;
use crate::os::services::{self, Config, Status};
use crate::os::{process, security};
use crate::tools::patience::Patience;

const POLL: Duration = Duration::from_millis(100);

pub fn register(module: &mut Module) {
    module.only_on(Systems::Windows, |module| {
        module.function("start", |cx, args| start(cx, &args), "Starts a service, and waits until it runs.");
        module.function("stop", |cx, args| stop(cx, &args), "Stops a service, and waits until it has.");
        module.function("restart", restart, "Restarts a service.");
        module.function("status", status, "Whether a service runs; for a glob, whether each does.");
        module.function("available", |_, it: Name| it.exists(), "Whether there is such a service.");
        module.function("missing", |_, it: Name| Ok(!it.exists()?), "Whether there is no such service.");
        module.function("enable", enable, "Has a service start at boot, or as `start_type` says.").lenient();
        module.function("disable", disable, "Keeps a service from being started at all.").lenient();
        module
            .function("enabled", |_, it: Name| is_enabled(&it.name), "Whether a service starts at boot.")
            .lenient();
        module.function(
            "disabled",
            |_, it: Name| Ok(!is_enabled(&it.name)?),
            "Whether a service does not start at boot.",
        );
        module.function("get_all", |_, NoArgs| all(), "Returns every service.");
        module.function("get_enabled", |_, NoArgs| having(true), "Returns the services that start at boot.");
        module.function(
            "get_disabled",
            |_, NoArgs| having(false),
            "Returns the services that do not start at boot.",
        );
        module.function(
            "get_service_name",
            get_service_name,
            "Returns the names of services by display name.",
        );
        module.function("info", |_, it: Name| describe(&it.name), "Returns a service's settings and status.");
        module.function("create", create, "Adds a service, and returns its `info`.").takes_secrets();
        module.function(
            "delete",
            delete,
            "Removes a service. Returns whether it went in time: one that runs stays.",
        );
    });
}

arguments! {
    struct Name {
        name: String,
    }

    struct Names {
        /// Names or display names. Without any, all are meant.
        names: Rest,
    }

    struct Action {
        name: String,
        /// Seconds to wait for it.
        timeout: Duration = 90,
    }

    struct Runs {
        name: String,
        /// Refused: the service control manager knows what runs.
        sig: Option<String>,
    }

    struct Enable {
        name: String,
        /// auto, manual or disabled, or for a driver boot or system.
        start_type: String = "auto",
        start_delayed: bool = false,
    }

    struct Create {
        name: String,
        bin_path: String,
        exe_args: Option<String>,
        display_name: Option<String>,
        description: Option<String>,
        /// own or share, or for a driver kernel or filesystem.
        service_type: String = "own",
        start_type: String = "manual",
        start_delayed: bool = false,
        /// ignore, normal, severe or critical.
        error_control: String = "normal",
        load_order_group: String = "",
        dependencies: Option<Vec<String>>,
        account_name: String = "LocalSystem",
        account_password: Option<String>,
        run_interactive: bool = false,
    }
}

impl Name {
    fn exists(&self) -> Result<bool> {
        Ok(look(&self.name)?.is_some())
    }
}

fn cannot(verb: &str, name: &str) -> String {
    format!("cannot {verb} the service {name}")
}

fn look(name: &str) -> Result<Option<Status>> {
    services::status(name).with_context(|| cannot("look at", name))
}

fn status_of(name: &str) -> Result<Status> {
    look(name)?.with_context(|| format!("there is no service {name}"))
}

fn config(name: &str) -> Result<Config> {
    services::config(name).with_context(|| cannot("look at", name))
}

fn is_enabled(name: &str) -> Result<bool> {
    Ok(config(name)?.start == services::STARTS_AT_BOOT)
}

/// The status once the service is in none of the `passing` states, or when time is up.
fn settled(cx: &Cx, name: &str, passing: &[u32], patience: &Patience) -> Result<Status> {
    loop {
        let status = status_of(name)?;
        if !passing.contains(&status.state) || !patience.next_try(cx)? {
            return Ok(status);
        }
    }
}

/// A service takes no orders while it is on its way up or down.
const IN_TRANSIT: &[u32] = &[services::START_PENDING, services::STOP_PENDING];

fn start(cx: &Cx, Action { name, timeout }: &Action) -> Result<bool> {
    let patience = Patience::new(POLL, *timeout);
    if settled(cx, name, IN_TRANSIT, &patience)?.state == services::STOPPED {
        if config(name)?.start == services::NEVER_STARTS {
            set_start(name, services::STARTS_ON_DEMAND, None)?;
        }
        services::start(name).with_context(|| cannot("start", name))?;
    }
    expect(name, &settled(cx, name, IN_TRANSIT, &patience)?, services::RUNNING, "start")
}

fn stop(cx: &Cx, Action { name, timeout }: &Action) -> Result<bool> {
    let patience = Patience::new(POLL, *timeout);
    if settled(cx, name, IN_TRANSIT, &patience)?.state != services::STOPPED {
        services::stop(name).with_context(|| cannot("stop", name))?;
    }
    let status = settled(cx, name, &[services::RUNNING, services::STOP_PENDING], &patience)?;
    expect(name, &status, services::STOPPED, "stop")
}

fn restart(cx: &Cx, action: Action) -> Result<bool> {
    let name = &action.name;
    if status_of(name)?.pid.is_some_and(process::descends_from) {
        bail!("{}: it runs this job, which would end before it could start it", cannot("restart", name));
    }
    let is_disabled = config(name)?.start == services::NEVER_STARTS;
    stop(cx, &action)?;
    let started = start(cx, &action);
    if is_disabled {
        set_start(name, services::NEVER_STARTS, None)?;
    }
    started
}

fn expect(name: &str, status: &Status, wanted: u32, verb: &str) -> Result<bool> {
    if status.state != wanted {
        let (state, code) = (info::state_name(status), status.exit_code);
        bail!("{}: its status is {state}, and its exit code {code}", cannot(verb, name));
    }
    Ok(true)
}

fn status(_: &Cx, Runs { name, sig }: Runs) -> Result<Value> {
    if sig.is_some() {
        return Err(Error::usage("saltern does not support 'sig' on Windows"));
    }
    let runs = |name: &str| -> Result<bool> {
        Ok(look(name)?.is_some_and(|it| matches!(it.state, services::RUNNING | services::STOP_PENDING)))
    };
    if !pattern::is_glob(&name) {
        return runs(&name).map(Value::from);
    }
    let matching =
        all()?.into_iter().filter(|known| pattern::glob(&name.to_lowercase(), &known.to_lowercase()));
    matching.map(|name| runs(&name).map(|runs| (name, runs))).collect::<Result<Map>>().map(Value::from)
}

fn set_start(name: &str, start: u32, is_delayed: Option<bool>) -> Result<bool> {
    services::set_start(name, start, is_delayed).with_context(|| cannot("change", name)).map(|()| true)
}

fn start_type(word: &str, is_delayed: bool) -> Result<u32> {
    let start = number_of("start_type", word, START_TYPES)?;
    if is_delayed && start != services::STARTS_AT_BOOT {
        return Err(Error::usage("'start_delayed' needs the start_type auto"));
    }
    Ok(start)
}

fn enable(_: &Cx, args: Enable) -> Result<bool> {
    let start = start_type(&args.start_type, args.start_delayed)?;
    let was_delayed = config(&args.name)?.is_delayed;
    set_start(&args.name, start, Some(args.start_delayed).filter(|&it| it != was_delayed))
}

fn disable(_: &Cx, Name { name }: Name) -> Result<bool> {
    set_start(&name, services::NEVER_STARTS, None)
}

fn listed() -> Result<Vec<(String, String)>> {
    services::list().context("cannot list the services")
}

fn all() -> Result<Vec<String>> {
    let mut names: Vec<_> = listed()?.into_iter().map(|(name, _)| name).collect();
    names.sort();
    Ok(names)
}

/// A service whose settings are closed to us is in neither list.
fn having(enabled: bool) -> Result<Vec<String>> {
    Ok(all()?.into_iter().filter(|name| is_enabled(name) == Ok(enabled)).collect())
}

fn get_service_name(_: &Cx, Names { names: Rest(names) }: Names) -> Result<Map> {
    let is_named = |known: &str| names.iter().any(|name| name.text().eq_ignore_ascii_case(known));
    let meant =
        listed()?.into_iter().filter(|(name, shown)| names.is_empty() || is_named(name) || is_named(shown));
    Ok(meant.map(|(name, shown)| (shown, name)).collect())
}

fn describe(name: &str) -> Result<Map> {
    let mut described = info::describe(config(name)?, &status_of(name)?);
    described.insert("sid", security::sid_of(&format!(r"NT Service\{name}")).map(|sid| sid.to_string()));
    Ok(described)
}

fn create(_: &Cx, args: Create) -> Result<Map> {
    const KINDS: &[&str] = &["kernel", "filesystem", "adapter", "recognizer", "own", "share"];
    const INTERACTIVE: u32 = 0x100;
    let kind = 1 << number_of("service_type", &args.service_type, KINDS)?;
    // Unquoted, a path with a space would let `C:\Program.exe` run in its place.
    let program = match args.bin_path.trim_matches('"') {
        driver if kind < 0x10 => driver.to_owned(),
        program => format!("\"{program}\""),
    };
    let config = Config {
        display_name: args.display_name.unwrap_or_else(|| args.name.clone()),
        description: args.description,
        command_line: [program].into_iter().chain(args.exe_args).collect::<Vec<_>>().join(" "),
        kind: if args.run_interactive { kind | INTERACTIVE } else { kind },
        start: start_type(&args.start_type, args.start_delayed)?,
        is_delayed: args.start_delayed,
        error_control: number_of("error_control", &args.error_control, ERROR_CONTROLS)?,
        group: args.load_order_group,
        tag: 0,
        dependencies: args.dependencies.unwrap_or_default(),
        account: args.account_name,
    };
    let password = args.account_password.as_deref();
    services::create(&args.name, &config, password).with_context(|| cannot("add", &args.name))?;
    describe(&args.name)
}

fn delete(cx: &Cx, Action { name, timeout }: Action) -> Result<bool> {
    let is_listed = || Ok::<_, Error>(listed()?.iter().any(|(known, _)| known.eq_ignore_ascii_case(&name)));
    if look(&name)?.is_some() {
        services::delete(&name).with_context(|| cannot("remove", &name))?;
    }
    let patience = Patience::new(POLL, timeout);
    while is_listed()? {
        if !patience.next_try(cx)? {
            return Ok(false);
        }
    }
    Ok(true)
}
