//! `saltern fleet`: the commands of a controller whose hosts are daemons on a broker.

mod arguments;
mod call;
mod returns;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

pub use arguments::{Command, SaltCall};
pub use call::failed_call;
use lang::error::{Context, Result};
use lang::json::Plain;
use lang::value::{Map, Value};
use lang::{bail, json, map};

use super::Setup;
use super::flags::Flags;
use super::present::{self, Screen};
use crate::config::{self, Role};
use crate::fleet::Office;
use crate::fleet::nats::{self, Broker, Cluster, Contact, Happening, Server, Site};
use crate::job::protocol::Caller;
use crate::os::process::{self, Signal, Signals};
use crate::supervise::Supervisor;

pub fn dispatch(
    command: Command,
    flags: Flags,
    set_up: impl FnOnce(Flags, Role, Map) -> Result<Setup>,
) -> Result<i32> {
    if let (Command::Init(_), Some(folder)) = (&command, &flags.config_dir) {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    if !matches!(command, Command::Call(_)) && (flags.asynchronous || flags.daemon) {
        bail!("--async and --daemon are for jobs, and this command runs none");
    }
    let setup = &set_up(flags, Role::Master, Map::new())?;
    match command {
        Command::Init(init) => self::init(setup, init)?,
        Command::Enroll { host, folder } => nats::enroll(&setup.opts, &host, &folder)?,
        Command::Revoke { host } => nats::revoke(&setup.opts, &host)?,
        Command::Hosts { timeout } => hosts(setup, timeout)?,
        Command::Call(words) => return call::call(setup, *words),
        Command::Returns(wanted) => returns::returns(setup, &wanted)?,
        Command::Serve => serve(setup)?,
    }
    Ok(0)
}

fn init(setup: &Setup, init: arguments::Init) -> Result<()> {
    let arguments::Init { listen, advertise, route: routes, store, server: urls, ca, replicas, .. } = init;
    let cluster = match init.operator_key.zip(init.system_creds) {
        Some((operator_key, system_creds)) => {
            Cluster::Existing { urls, operator_key, system_creds, ca, replicas: replicas.unwrap_or(3).into() }
        }
        None => {
            let config = &setup.opts.config_dir;
            let is_systems = cfg!(unix) && *config == config::system_folder();
            let usual =
                || if is_systems { PathBuf::from("/var/lib/saltern") } else { config.join("fleet/store") };
            let store = std::path::absolute(store.unwrap_or_else(usual)).context("bad path for --store")?;
            Cluster::New(Site { listen, advertise, routes, store })
        }
    };
    for file in nats::init(&setup.opts, cluster)? {
        let path = file.to_string_lossy();
        present::print(&format!("nats-server -c {}\n", shlex::try_quote(&path).unwrap_or(path.clone())));
    }
    Ok(())
}

fn hosts(setup: &Setup, patience: Duration) -> Result<()> {
    let screen = Screen::open(setup, &[])?;
    let contacts = Broker::open(&setup.opts)?.contacts(patience)?;
    let last = |it: &Contact| it.last.map(|time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true));
    if let Some(format) = screen.format() {
        let describe = |it: &Contact| {
            map! { "connected" => it.is_connected, "last_contact" => last(it), "version" => it.version.clone() }
        };
        return screen
            .data(format, &contacts.iter().map(|it| (&it.id, describe(it))).collect::<Map>().into());
    }
    let width = contacts.iter().map(|it| it.id.len()).max().unwrap_or(0).max(2);
    let row =
        |[id, state, last, version]: [&str; 4]| format!("{id:<width$}  {state:<9}  {last:<20}  {version}\n");
    let of_host = |it: &Contact| {
        // A host says this of itself.
        let version: String =
            it.version.as_deref().unwrap_or("-").chars().filter(char::is_ascii_graphic).take(40).collect();
        row([
            &it.id,
            if it.is_connected { "connected" } else { "away" },
            last(it).as_deref().unwrap_or("never"),
            &version,
        ])
    };
    screen.text(
        &(row(["ID", "STATE", "LAST CONTACT", "VERSION"])
            + &contacts.iter().map(of_host).collect::<String>()),
    )
}

fn serve(setup: &Setup) -> Result<()> {
    saltern_worker::raise_descriptor_limit();
    let (stop, stopped) = std::sync::mpsc::channel();
    let handle =
        move |signal| if signal == Signal::Suspend { process::stop_self() } else { _ = stop.send(()) };
    let caller = Caller::this_process();
    Signals::catch(handle).and_then(Signals::handle_in_background).context("cannot catch signals")?;
    let supervisor = Supervisor::start(&setup.opts, true, None)?;
    let server = Server::start(Office::new(setup.opts.clone(), supervisor.clone(), caller));
    let outcome = server.map(|server| stopped.recv().map(|()| server.stop()));
    supervisor.close();
    outcome.map(drop)
}

/// `saltern events` on a controller, with the tags and the data that Salt's master has.
pub fn events(setup: &Setup) -> Result<i32> {
    Broker::listen(&setup.opts, |host, happening| {
        let (tag, mut data) = match happening {
            Happening::Sent { jid, function, target, hosts, user } => (
                format!("salt/job/{jid}/new"),
                map! { "jid" => jid, "fun" => function, "tgt" => target, "minions" => hosts, "user" => user },
            ),
            Happening::Returned { jid, function, value: Plain(value), retcode } => (
                format!("salt/job/{jid}/ret/{}", host.unwrap_or_default()),
                map! { "jid" => jid, "fun" => function, "return" => value, "retcode" => retcode, "success" => retcode == 0 },
            ),
            Happening::Fired { tag, data: Plain(data) } => (tag.clone(), map! { "tag" => tag, "data" => data }),
        };
        data.extend(host.map(|host| ("id", host)));
        data.insert("_stamp", chrono::Utc::now().format("%Y-%m-%dT%H:%M:%S%.6f").to_string());
        let event: Value = map! { "tag" => tag, "data" => data }.into();
        writeln!(std::io::stdout(), "{}", json::dump(&event, json::Style { ascii: true, ..Default::default() })).is_ok()
    })
    .map(|()| 0)
}
