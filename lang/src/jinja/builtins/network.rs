//! Salt's filters on addresses and networks.

use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use ipnet::IpNet;

use super::prelude::*;
use crate::address::{is_private, network};

pub const FILTERS: Table = &[
    ("is_ip", With(|value, args| is_address(&value, args, None))),
    ("is_ipv4", With(|value, args| is_address(&value, args, Some(4)))),
    ("is_ipv6", With(|value, args| is_address(&value, args, Some(6)))),
    ("ipaddr", With(|value, args| addresses(&value, args, None))),
    ("ipv4", With(|value, args| addresses(&value, args, Some(4)))),
    ("ipv6", With(|value, args| addresses(&value, args, Some(6)))),
    ("ip_host", With(|value, args| networks(&value, args, |net| Ok(net.to_string().into())))),
    ("network_hosts", With(|value, args| networks(&value, args, hosts))),
    ("network_size", With(|value, args| networks(&value, args, |net| size(net).map(Obj::from)))),
    ("filter_by_networks", Pair(within_networks)),
    (
        "ipwrap",
        Plain(|value| {
            Ok(if let Obj::Seq(_) = value {
                value.items()?.into_iter().map(bracketed).collect()
            } else {
                bracketed(value)
            })
        }),
    ),
    ("mac_str_to_bytes", Plain(mac_bytes)),
    ("dns_check", With(resolve)),
];

/// The blocks that Python's `ipaddress` calls reserved.
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

fn has_quality(address: IpAddr, option: &str) -> bool {
    let within = |blocks: &str| blocks.split(' ').filter_map(network).any(|block| block.contains(&address));
    match option.trim() {
        "private" => is_private(address),
        "public" | "global" => !is_private(address),
        "reserved" => within(RESERVED),
        "link-local" | "link_local" | "linklocal" | "ll" => within("169.254.0.0/16 fe80::/10"),
        "site-local" | "site_local" | "sl" => within("fec0::/10"),
        "loopback" | "lo" => address.is_loopback(),
        "multicast" => address.is_multicast(),
        "unspecified" => address.is_unspecified(),
        _ => true,
    }
}

/// An address, and whether it was written with a prefix.
type Address = (IpNet, bool);

/// The values that are addresses of this version with all these qualities, those of version 4 first.
fn matching(values: &[Obj], options: &str, version: Option<i128>) -> Result<Vec<Address>> {
    let mut found = Vec::new();
    for value in values {
        let Some((net, text)) = value.defined()?.as_str().and_then(|text| Some((network(text)?, text)))
        else {
            continue;
        };
        let right_version = version.is_none_or(|version| version == if net.addr().is_ipv4() { 4 } else { 6 });
        if right_version && options.split(',').all(|option| has_quality(net.addr(), option)) {
            found.push((net, text.contains('/')));
        }
    }
    found.sort_by_key(|(net, _)| net.addr().is_ipv6());
    Ok(found)
}

fn is_address(value: &Obj, args: Args, version: Option<i128>) -> Result<Obj> {
    Ok((!matching(std::slice::from_ref(value), &args.optional("options")?.str("")?, version)?.is_empty())
        .into())
}

/// A list for a list, and otherwise one result or `None`.
fn each(
    value: &Obj,
    options: &str,
    version: Option<i128>,
    make: impl Fn(Address) -> Result<Obj>,
) -> Result<Obj> {
    match value {
        Obj::Seq(_) => matching(&value.items()?, options, version)?.into_iter().map(make).collect(),
        _ => matching(std::slice::from_ref(value), options, version)?.pop().map_or(Ok(Obj::None), make),
    }
}

fn addresses(value: &Obj, args: Args, version: Option<i128>) -> Result<Obj> {
    let written =
        |(net, prefixed): Address| Ok(if prefixed { net.to_string() } else { net.addr().to_string() }.into());
    each(value, &args.optional("options")?.str("")?, version, written)
}

fn networks(value: &Obj, args: Args, make: fn(IpNet) -> Result<Obj>) -> Result<Obj> {
    let [options, version] = args.bind(["options", "version"])?;
    let version = Some(version.int(0)?).filter(|&version| version != 0);
    let made = each(value, &options.str("")?, version, |(net, _)| make(net))?;
    Ok(if matches!(value, Obj::Seq(_)) && !made.truth()? { Obj::None } else { made })
}

fn size(net: IpNet) -> Result<i128> {
    2_i128
        .checked_pow((net.max_prefix_len() - net.prefix_len()).into())
        .context("the size does not fit in 128 bits")
}

fn hosts(net: IpNet) -> Result<Obj> {
    let size = size(net)?;
    limits::items(size.try_into().unwrap_or(usize::MAX))?;
    // The first address of an IPv6 network is its routers'.
    Ok(net.hosts().skip(usize::from(net.addr().is_ipv6() && size > 2)).map(|host| host.to_string()).collect())
}

fn within_networks(values: Obj, networks: Obj) -> Result<Obj> {
    if networks.is_none() {
        return Ok(values);
    }
    let parse = |text: &Obj| {
        text.str().and_then(|it| network(it).with_context(|| format!("'{it}' is no IP address")))
    };
    let networks = networks.items()?.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let keep = |addresses: &Obj| {
        let mut kept = Vec::new();
        for item in addresses.items()? {
            let address = parse(&item)?;
            kept.extend(networks.iter().filter(|net| net.contains(&address)).map(|_| item.clone()));
        }
        Ok(Obj::from(kept))
    };
    let Obj::Dict(interfaces) = &values else { return keep(&values) };
    let entries =
        interfaces.pairs().into_iter().map(|(name, addresses)| Ok((Key::new(name)?, keep(&addresses)?)));
    entries.collect::<Result<Dict>>().map(Obj::from)
}

fn bracketed(value: Obj) -> Obj {
    match value.as_str().map(str::parse) {
        Some(Ok(IpAddr::V6(address))) => format!("[{address}]").into(),
        _ => value,
    }
}

fn mac_bytes(mac: Obj) -> Result<Obj> {
    let mac = mac.str()?;
    let stride = match mac.len() {
        12 => 2,
        17 => 3,
        _ => bail!("'{mac}' is no MAC address"),
    };
    let bytes = (0..6).map(|place| u8::from_str_radix(mac.get(place * stride..place * stride + 2)?, 16).ok());
    bytes.collect::<Option<_>>().map(Obj::Bytes).with_context(|| format!("'{mac}' is no MAC address"))
}

/// The first address of a host that answers on the port, or else its first.
fn resolve(host: Obj, args: Args) -> Result<Obj> {
    // `safe` only chooses which exception Salt raises, and either ends the render.
    let [port, _, ipv6] = args.bind(["port", "safe", "ipv6"])?;
    let (host, port) = (host.str()?, port.needed()?.text()?.parse::<u16>().context("bad port")?);
    let ipv6 = ipv6.given().map(|flag| flag.truth()).transpose()?;
    let mut found: Vec<_> =
        (host, port).to_socket_addrs().with_context(|| format!("cannot resolve '{host}'"))?.collect();
    if ipv6 == Some(false) || found.iter().any(|address| address.is_ipv6()) {
        found.retain(|address| ipv6.is_none_or(|wanted| address.is_ipv6() == wanted));
    }
    let answers =
        |address: &&_| found.len() > 1 && TcpStream::connect_timeout(address, Duration::from_secs(2)).is_ok();
    let best = found
        .iter()
        .find(answers)
        .or(found.first())
        .with_context(|| format!("'{host}' has no such address"))?;
    Ok(bracketed(best.ip().to_string().into()))
}
