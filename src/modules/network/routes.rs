//! The kernel's routes and neighbours.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::function::prelude::*;
use crate::tools::proc::{self, rows};
use crate::tools::system::tool;

/// The bits of a route's flags, with the letters that `netstat` has for them.
const REJECT: u32 = 0x200;
const V4_FLAGS: &[(u32, char)] =
    &[(0x1, 'U'), (0x2, 'G'), (REJECT, '!'), (0x4, 'H'), (0x10, 'D'), (0x20, 'M')];
const V6_FLAGS: &[(u32, char)] = &[
    (0x1, 'U'),
    (REJECT, '!'),
    (0x2, 'G'),
    (0x4, 'H'),
    (0x1_0000, 'D'),
    (0x4_0000, 'A'),
    (0x40_0000, 'e'),
    (0x20, 'm'),
    (0x20_0000, 'n'),
];

pub fn register(module: &mut Module) {
    module.function("routes", routes, "Lists the routes.");
    module.function("default_route", default_route, "Lists the default routes.");
    module.function("get_route", get_route, "Returns the gateway, interface and source for an address.");
    module.function("arp", arp, "Returns the IPv4 address of each hardware address in the ARP table.");
    module.function("ip_neighs", |cx, NoArgs| neighbours(cx, "-4"), "As `network.arp`, by `ip neigh`.");
    module.function("ip_neighs6", |cx, NoArgs| neighbours(cx, "-6"), "As `network.ip_neighs`, for IPv6.");
}

arguments! {
    struct Family {
        /// `inet` or `inet6`.
        family: Option<String>,
    }

    struct Destination {
        ip: IpAddr,
    }
}

fn letters(flags: u32, known: &[(u32, char)]) -> String {
    known.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, letter)| letter).collect()
}

fn hex(word: &str) -> Option<u32> {
    u32::from_str_radix(word, 16).ok()
}

fn v4_route(row: Vec<&str>) -> Option<Map> {
    let [interface, destination, gateway, flags, _, _, _, mask, ..] = row[..] else { return None };
    let address = |word| Some(Ipv4Addr::from(hex(word)?.to_ne_bytes()).to_string());
    let flags = hex(flags)?;
    let (flags, gateway, interface) = match flags & REJECT {
        0 => (flags, address(gateway)?, interface),
        _ => (flags & !0x3, "-".to_owned(), "-"),
    };
    Some(map! {
        "addr_family" => "inet", "destination" => address(destination)?, "gateway" => gateway,
        "netmask" => address(mask)?, "flags" => letters(flags, V4_FLAGS), "interface" => interface,
    })
}

fn v6_route(row: Vec<&str>) -> Option<Map> {
    let [destination, length, _, _, gateway, _, _, _, flags, interface] = row[..] else { return None };
    let address = |word| u128::from_str_radix(word, 16).ok().map(Ipv6Addr::from_bits);
    Some(map! {
        "addr_family" => "inet6", "destination" => format!("{}/{}", address(destination)?, hex(length)?),
        "gateway" => address(gateway)?.to_string(), "netmask" => "", "flags" => letters(hex(flags)?, V6_FLAGS),
        "interface" => interface,
    })
}

fn routes(_: &Cx, Family { family }: Family) -> Result<Vec<Map>> {
    let (v4, v6) = match family.as_deref() {
        None => (true, true),
        Some("inet") => (true, false),
        Some("inet6") => (false, true),
        Some(other) => {
            return Err(Error::usage(format!("Invalid address family {other}: use inet or inet6")));
        }
    };
    let mut routes = Vec::new();
    if v4 {
        routes.extend(rows(&proc::read("net/route")?).filter_map(v4_route));
    }
    if v6 {
        // A kernel without IPv6 has no such file.
        routes.extend(rows(&proc::read("net/ipv6_route").unwrap_or_default()).filter_map(v6_route));
    }
    Ok(routes)
}

fn default_route(cx: &Cx, family: Family) -> Result<Vec<Map>> {
    let mut routes = routes(cx, family)?;
    routes.retain(|route| matches!(route.get_str("destination"), Some("0.0.0.0" | "::/0")));
    Ok(routes)
}

/// The word that follows `key` in what `ip` prints.
fn after<'a>(words: &[&'a str], key: &str) -> Option<&'a str> {
    words.iter().skip_while(|word| **word != key).nth(1).copied()
}

fn get_route(cx: &Cx, Destination { ip }: Destination) -> Result<Map> {
    let answer = tool("ip").args(["route", "get", &ip.to_string()]).read(cx)?;
    let words: Vec<_> = answer.split_whitespace().collect();
    let [gateway, interface, source] = ["via", "dev", "src"].map(|key| after(&words, key));
    Ok(
        map! { "destination" => ip.to_string(), "gateway" => gateway, "interface" => interface, "source" => source },
    )
}

fn arp(_: &Cx, _: NoArgs) -> Result<Map> {
    const COMPLETE: u32 = 0x2;
    let entry = |row: Vec<&str>| {
        let [address, _, flags, hardware, ..] = row[..] else { return None };
        let is_complete = hex(flags.strip_prefix("0x")?)? & COMPLETE != 0;
        Some((Value::from(if is_complete { hardware } else { "<incomplete>" }), Value::from(address)))
    };
    Ok(rows(&proc::read("net/arp")?).filter_map(entry).collect())
}

fn neighbours(cx: &Cx, family: &str) -> Result<Map> {
    let listing = tool("ip").args([family, "neigh", "show"]).read(cx)?;
    Ok(rows(&listing).filter_map(|row| Some((after(&row, "lladdr")?, row[0]))).collect())
}
