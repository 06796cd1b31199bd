//! `network`: this machine's interfaces, routes and sockets, and arithmetic on addresses.

pub mod address;
mod connect;
mod hostname;
mod interfaces;
mod routes;
mod sockets;

use crate::function::prelude::*;
use crate::os::net;
use crate::tools::command::{Command, operand};

pub fn register(module: &mut Module) {
    module.function("get_hostname", |_, NoArgs| Ok(net::hostname()), "Returns the host name.");
    module.function("get_fqdn", get_fqdn, "Returns the host name with its domain.");
    module.function(
        "fqdns",
        |_, NoArgs| Ok(map! { "fqdns" => net::fqdns() }),
        "Returns the names of this machine's addresses.",
    );
    module.function("ping", ping, "Sends a host four pings, and returns what `ping` printed.");
    module.function("dig", dig, "Returns what `dig` prints of a name.");
    address::register(module);
    connect::register(module);
    interfaces::register(module);
    for register in [hostname::register, routes::register, sockets::register] {
        module.only_on(Systems::Linux, register);
    }
}

arguments! {
    struct Host {
        host: String,
    }

    struct Ping {
        host: String,
        /// Seconds to wait for each answer.
        timeout: Option<Value>,
        /// Returns only whether the host answered.
        return_boolean: bool = false,
    }
}

fn get_fqdn(_: &Cx, _: NoArgs) -> Result<String> {
    let hostname = net::hostname();
    Ok(net::canonical_name(&hostname).unwrap_or(hostname))
}

fn dig(cx: &Cx, Host { host }: Host) -> Result<String> {
    Ok(Command::new("dig").args(["-q", operand(&host)?]).run(cx)?.stdout.trim_end().to_owned())
}

fn ping(cx: &Cx, args: Ping) -> Result<Value> {
    let (count, wait, per_second) = match std::env::consts::OS {
        "windows" => ("-n", "-w", 1000),
        "macos" => ("-c", "-W", 1000),
        _ => ("-c", "-W", 1),
    };
    let mut command = Command::new("ping").args([count, "4"]);
    if let Some(timeout) = args.timeout.filter(Value::is_truthy) {
        let seconds = u32::from_value(timeout).context("argument 'timeout'")?;
        command = command.args([wait, &seconds.saturating_mul(per_second).to_string()]);
    }
    command.merge_stderr = true;
    let output = command.arg(operand(&args.host)?).run(cx)?;
    Ok(if args.return_boolean { output.succeeded().into() } else { output.stdout.trim_end().into() })
}
