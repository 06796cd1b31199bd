//! The core grains that every platform finds in the same way.

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use lang::map;
use lang::value::{Map, Value};

use super::probe::{Group, Probe};
use crate::os::net;

pub const GROUPS: &[Group] = &[
    Group(&["id", "master", "append_domain", "server_id", "saltversion", "saltversioninfo"], identity),
    Group(
        &["localhost", "nodename"],
        |_| map! { "localhost" => net::hostname(), "nodename" => net::hostname() },
    ),
    Group(&["fqdn", "host", "domain"], names),
    Group(&["fqdn_ip4", "fqdn_ip6"], named_addresses),
    Group(&["fqdns"], all_names),
    Group(
        &["ipv4", "ipv6", "ip_interfaces", "ip4_interfaces", "ip6_interfaces", "hwaddr_interfaces"],
        addresses,
    ),
    Group(&["cwd", "pid", "path", "systempath", "saltpath"], process),
    Group(&["pythonexecutable", "pythonversion"], python),
];

fn identity(probe: &Probe) -> Map {
    let id = probe.settings.id.as_str();
    let digest = lang::digest::of("sha256", id.as_bytes()).unwrap_or_default();
    let mut grains = map! {
        "id" => id,
        "master" => probe.settings.master.clone(),
        "server_id" => digest.last_chunk().map(|low| u32::from_be_bytes(*low) % (1 << 31)),
        "saltversion" => "3008.4",
        "saltversioninfo" => vec![3008, 4],
    };
    grains.extend(
        Some(&probe.settings.append_domain)
            .filter(|it| !it.is_null())
            .map(|domain| ("append_domain", domain)),
    );
    grains
}

fn names(_: &Probe) -> Map {
    let hostname = net::hostname();
    let fqdn = net::canonical_name(&hostname).unwrap_or(hostname);
    let (host, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
    map! { "fqdn" => &fqdn, "host" => host, "domain" => domain }
}

fn named_addresses(probe: &Probe) -> Map {
    let addresses = net::resolve(probe.text("fqdn"));
    let of = |family: fn(&IpAddr) -> bool| net::sorted(addresses.iter().copied().filter(family));
    map! { "fqdn_ip4" => of(IpAddr::is_ipv4), "fqdn_ip6" => of(IpAddr::is_ipv6) }
}

fn all_names(probe: &Probe) -> Map {
    let wanted = probe.settings.enable_fqdns_grains;
    map! { "fqdns" => if wanted { net::fqdns() } else { Vec::new() } }
}

fn addresses(_: &Probe) -> Map {
    let interfaces = net::interfaces();
    let all = |family| net::sorted(interfaces.iter().flat_map(net::Interface::ips).filter(family));
    let by_interface = |family: fn(&IpAddr) -> bool| -> Map {
        let listed =
            |it: &net::Interface| it.ips().filter(family).map(|ip| ip.to_string()).collect::<Value>();
        interfaces.iter().map(|it| (&it.name, listed(it))).collect()
    };
    map! {
        "ipv4" => all(IpAddr::is_ipv4 as fn(&IpAddr) -> bool),
        "ipv6" => all(IpAddr::is_ipv6),
        "ip_interfaces" => by_interface(|_| true),
        "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
        "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
        "hwaddr_interfaces" => interfaces.iter().filter_map(|it| Some((&it.name, it.hwaddr.as_ref()?))).collect::<Map>(),
    }
}

fn process(_: &Probe) -> Map {
    let path = env::var_os("PATH").unwrap_or_default();
    map! {
        "cwd" => env::current_dir().ok(),
        "pid" => std::process::id(),
        "path" => path.to_string_lossy(),
        "systempath" => env::split_paths(&path).collect::<Value>(),
        "saltpath" => env::current_exe().ok().and_then(|exe| exe.parent().map(Path::to_owned)),
    }
}

/// The interpreter for custom modules. Trees read its version to choose between `python-` and `python3-`
/// packages, so there is one even without Python: the oldest that Salt 3008 runs on.
fn python(probe: &Probe) -> Map {
    let executable = on_path(probe.settings.python.as_deref().unwrap_or("python3"));
    let real = executable.as_ref().and_then(|path| path.canonicalize().ok());
    let minor =
        real.and_then(|path| path.file_name()?.to_str()?.strip_prefix("python3.")?.parse::<u32>().ok());
    let version: Vec<Value> = vec![3.into(), minor.unwrap_or(10).into(), 0.into(), "final".into(), 0.into()];
    map! { "pythonexecutable" => executable, "pythonversion" => version }
}

/// Where a program is on the `PATH` that saltern was started with.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let names = [program.to_owned(), format!("{program}{}", env::consts::EXE_SUFFIX)];
    let path = env::var_os("PATH")?;
    env::split_paths(&path)
        .find_map(|folder| names.iter().map(|name| folder.join(name)).find(|it| it.is_file()))
}

/// A release such as `22.04` as the `osrelease_info` grain has it: numbers where they are numbers.
pub fn release_parts<'a>(parts: impl Iterator<Item = &'a str>) -> Vec<Value> {
    parts.map(|part| part.parse::<u64>().map_or_else(|_| part.into(), Value::from)).collect()
}
