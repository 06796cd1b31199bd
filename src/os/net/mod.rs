//! This machine's names and addresses, and the system's resolver.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::collections::BTreeSet;
use std::net::{IpAddr, ToSocketAddrs};

use ipnet::IpNet;
pub use os::{canonical_name, hostname, hosts_file, interfaces, name_of, send_datagram};

#[derive(Debug, Default)]
pub struct Interface {
    pub name: String,
    pub up: bool,
    pub hwaddr: Option<String>,
    /// Those of IPv4 come first.
    pub addresses: Vec<Address>,
}

#[derive(Debug)]
pub struct Address {
    /// The address itself, with the length of its network's prefix.
    pub net: IpNet,
    pub broadcast: Option<IpAddr>,
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
}

impl Interface {
    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().map(|address| address.net.addr())
    }
}

/// The addresses as text, in numerical order and each once.
pub fn sorted(addresses: impl Iterator<Item = IpAddr>) -> Vec<String> {
    addresses.collect::<BTreeSet<_>>().iter().map(IpAddr::to_string).collect()
}

/// The addresses of a name; none if it is unknown.
pub fn resolve(name: &str) -> Vec<IpAddr> {
    (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}

/// The names that this machine's addresses resolve to. The queries overlap, since each may have to time out.
pub fn fqdns() -> Vec<String> {
    let interfaces = interfaces();
    let addresses: Vec<_> =
        interfaces.iter().flat_map(Interface::ips).filter(|ip| !ip.is_loopback()).collect();
    let mut names = BTreeSet::new();
    for batch in addresses.chunks(16) {
        std::thread::scope(|scope| {
            let queries: Vec<_> = batch.iter().map(|&ip| scope.spawn(move || name_of(ip))).collect();
            names.extend(queries.into_iter().filter_map(|query| query.join().ok().flatten()));
        });
    }
    names.into_iter().collect()
}

/// Salt's guess at a minion id. DNS is asked only about a short host name that the hosts file lacks.
pub fn default_id() -> String {
    let hostname = hostname();
    if hostname.contains('.') && is_distinctive(&hostname) {
        return hostname;
    }
    let hosts = std::fs::read_to_string(hosts_file()).unwrap_or_default();
    let own_address = || {
        let ips = interfaces().into_iter().flat_map(|interface| interface.addresses).map(|it| it.net.addr());
        ips.filter(|ip| ip.is_ipv4() && !ip.is_loopback()).min().map(|ip| ip.to_string())
    };
    id_from(&hostname, &hosts, canonical_name).or_else(own_address).unwrap_or_else(|| "localhost".into())
}

fn id_from(hostname: &str, hosts: &str, ask_dns: fn(&str) -> Option<String>) -> Option<String> {
    let lines = hosts.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let entries: Vec<(&str, Vec<&str>)> =
        lines.filter_map(|mut words| Some((words.next()?, words.collect()))).collect();
    let full = match entries
        .iter()
        .find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(hostname)))
    {
        Some((_, names)) => {
            names.iter().find(|name| name.contains('.')).or(names.first()).map(|&name| name.into())
        }
        None => ask_dns(hostname),
    };
    let loopback = entries.iter().filter(|(address, _)| address.starts_with("127.") || *address == "::1");
    let candidates = full.as_deref().into_iter().chain([hostname]);
    let mut candidates = candidates.chain(loopback.flat_map(|(_, names)| names.iter().copied()));
    candidates.find(|name| is_distinctive(name)).map(str::to_owned)
}

fn is_distinctive(name: &str) -> bool {
    !name.is_empty()
        && !["localhost", "ip6-", "ipv6-", "127.", "0.0.0.0", "::1"].iter().any(|it| name.starts_with(it))
}

fn hardware_address(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_the_fullest_name_that_is_not_localhost() {
        let dns = |name: &str| (name == "web").then(|| "web.from.dns".to_owned());
        for (hostname, hosts, id) in [
            ("web", "127.0.0.1 localhost\n127.0.1.1 web web.example.com # ours", Some("web.example.com")),
            ("web", "127.0.0.1 localhost localhost.localdomain web", Some("web")),
            ("web", "#10.0.0.1 web.old web", Some("web.from.dns")),
            ("db", "", Some("db")),
            ("localhost", "127.0.0.1 localhost\n127.0.1.1 box", Some("box")),
            ("localhost", "::1 localhost ip6-loopback", None),
        ] {
            assert_eq!(id_from(hostname, hosts, dns).as_deref(), id, "{hosts}");
        }
    }
}
