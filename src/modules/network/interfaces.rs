//! This machine's interfaces and their addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use lang::address::is_private;
use lang::pattern::glob;

use super::address::within;
use crate::function::prelude::*;
use crate::os::net;
use crate::os::net::{Address, Interface};

type Family = fn(&IpAddr) -> bool;
const V4: Family = IpAddr::is_ipv4;
const V6: Family = IpAddr::is_ipv6;

pub fn register(module: &mut Module) {
    module.function("interfaces", interfaces, "Describes every interface.");
    module.function("interface", |_, it| field(it, "inet"), "Describes the IPv4 addresses of an interface.");
    module.function("interface_ip", interface_ip, "Returns the first IPv4 address of an interface.");
    for name in ["hw_addr", "hwaddr"] {
        module.function(name, |_, it| field(it, "hwaddr"), "Returns the hardware address of an interface.");
    }
    for name in ["ip_addrs", "ipaddrs"] {
        module.function(name, |_, it| addresses(it, V4), "Lists this machine's IPv4 addresses.");
    }
    for name in ["ip_addrs6", "ipaddrs6"] {
        module.function(name, |_, it| addresses(it, V6), "Lists this machine's IPv6 addresses.");
    }
    module.function(
        "ip_networks",
        |_, it| networks(it, V4),
        "Lists the IPv4 networks that this machine is in.",
    );
    module.function(
        "ip_networks6",
        |_, it| networks(it, V6),
        "Lists the IPv6 networks that this machine is in.",
    );
    module.function("subnets", |_, it| subnets(it, V4), "As `network.ip_networks`, without its options.");
    module.function("subnets6", |_, it| subnets(it, V6), "As `network.ip_networks6`, without its options.");
    module.function(
        "ifacestartswith",
        starting_with,
        "Lists the interfaces whose IPv4 address begins with a text.",
    );
    module.function("in_subnet", in_subnet, "Tells whether this machine has an address in a network.");
}

arguments! {
    struct Named {
        iface: String,
    }

    struct Addresses {
        /// Globs for the interfaces to look at: a list, or a string with commas.
        interface: Option<Vec<String>>,
        include_loopback: bool = false,
        cidr: String = "",
        /// `public` or `private`.
        r#type: String = "",
    }

    struct Networks {
        interface: Option<Vec<String>>,
        include_loopback: bool = false,
        /// Returns a mapping with the details of each.
        verbose: bool = false,
    }

    struct Subnets {
        interfaces: Option<Vec<String>>,
    }

    struct InSubnet {
        cidr: String,
    }
}

fn interfaces(_: &Cx, _: NoArgs) -> Result<Map> {
    Ok(net::interfaces().iter().map(|interface| (&interface.name, describe(interface))).collect())
}

fn describe(interface: &Interface) -> Map {
    let mut described = map! { "up" => interface.up };
    described.extend(interface.hwaddr.iter().map(|address| ("hwaddr", address)));
    for (place, address) in interface.addresses.iter().enumerate() {
        let family = if V4(&address.net.addr()) { "inet" } else { "inet6" };
        // Linux's word for a further IPv4 address in the same network.
        let secondary = family == "inet"
            && interface.addresses[..place].iter().any(|it| it.net.trunc() == address.net.trunc());
        let mut details = if secondary {
            map! { "type" => family }
        } else {
            Map::new()
        };
        details.extend(describe_address(address));
        let list = described.entry(if secondary { "secondary" } else { family });
        *list = list.as_items().iter().cloned().chain([details.into()]).collect();
    }
    described
}

fn describe_address(Address { net, broadcast, label }: &Address) -> Map {
    let address = net.addr().to_string();
    let IpAddr::V6(v6) = net.addr() else {
        let (netmask, broadcast) = (net.netmask().to_string(), broadcast.map(|it| it.to_string()));
        return map! { "address" => address, "netmask" => netmask, "broadcast" => broadcast, "label" => label };
    };
    let scope = if v6.is_loopback() {
        "host"
    } else if v6.is_unicast_link_local() {
        "link"
    } else {
        "global"
    };
    map! { "address" => address, "prefixlen" => net.prefix_len().to_string(), "scope" => scope }
}

/// As in Salt, an unknown name yields a sentence and not an error, since templates test for it.
fn field(Named { iface }: Named, key: &str) -> Result<Value> {
    let interfaces = net::interfaces();
    let Some(interface) = interfaces.iter().find(|it| it.name == iface) else {
        let names: Vec<_> = interfaces.iter().map(|it| &*it.name).collect();
        return Ok(format!(
            "Interface \"{iface}\" not in available interfaces: \"{}\"",
            names.join("\", \"")
        )
        .into());
    };
    Ok(describe(interface).remove(key).unwrap_or_else(|| "".into()))
}

fn interface_ip(_: &Cx, args: Named) -> Result<Value> {
    let addresses = field(args, "inet")?;
    Ok(addresses.traverse("0:address", ":").unwrap_or(&addresses).clone())
}

fn select(globs: Option<Vec<String>>, loopback: bool, family: Family) -> impl Iterator<Item = IpNet> {
    let named = move |interface: &Interface| {
        globs.as_ref().is_none_or(|globs| {
            globs.iter().flat_map(|it| it.split(',')).any(|it| glob(it.trim(), &interface.name))
        })
    };
    let all = net::interfaces()
        .into_iter()
        .filter(named)
        .flat_map(|interface| interface.addresses)
        .map(|it| it.net);
    all.filter(move |net| family(&net.addr()) && (loopback || !net.addr().is_loopback()))
}

fn addresses(args: Addresses, family: Family) -> Result<Vec<String>> {
    let all = select(args.interface, args.include_loopback, family).map(|net| net.addr());
    Ok(match &*args.r#type {
        _ if !args.cidr.is_empty() => net::sorted(all.filter(within(&args.cidr))),
        "" => net::sorted(all),
        kind @ ("private" | "public") => net::sorted(all.filter(|&it| is_private(it) == (kind == "private"))),
        other => return Err(Error::usage(format!("'type' must be public or private, not '{other}'"))),
    })
}

fn networks(args: Networks, family: Family) -> Result<Value> {
    let networks: BTreeSet<_> =
        select(args.interface, args.include_loopback, family).map(|net| net.trunc()).collect();
    let details = |net: &IpNet| {
        let details = map! {
            "address" => net.network().to_string(),
            "netmask" => net.netmask().to_string(),
            "num_addresses" => 2_i128.saturating_pow((net.max_prefix_len() - net.prefix_len()).into()),
            "prefixlen" => u16::from(net.prefix_len()),
        };
        (net.to_string(), details)
    };
    Ok(if args.verbose {
        Value::Map(networks.iter().map(details).collect())
    } else {
        networks.iter().map(IpNet::to_string).collect()
    })
}

fn subnets(Subnets { interfaces }: Subnets, family: Family) -> Result<Value> {
    networks(Networks { interface: interfaces, include_loopback: false, verbose: false }, family)
}

fn in_subnet(_: &Cx, InSubnet { cidr }: InSubnet) -> Result<bool> {
    let within = within(&cidr);
    Ok(select(None, false, |_| true).any(|net| within(&net.addr())))
}

fn starting_with(_: &Cx, InSubnet { cidr }: InSubnet) -> Result<Value> {
    let begins_so =
        |address: &Address| V4(&address.net.addr()) && address.net.addr().to_string().starts_with(&cidr);
    Ok(net::interfaces()
        .into_iter()
        .flat_map(|it| it.addresses)
        .filter(begins_so)
        .map(|it| it.label)
        .collect())
}
