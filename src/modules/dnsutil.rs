//! `dnsutil`: address look-ups, and serial numbers for zones.

use std::net::IpAddr;

use super::dig::Query;
use crate::function::prelude::*;
use crate::os::net;

pub fn register(module: &mut Module) {
    module.function(
        "A",
        |cx, it| addresses(cx, it, "A", IpAddr::is_ipv4),
        "Lists the IPv4 addresses of a name, by `dig` or else the system's resolver.",
    );
    module.function("AAAA", |cx, it| addresses(cx, it, "AAAA", IpAddr::is_ipv6), "As `dnsutil.A`, for IPv6.");
    module.function(
        "serial",
        serial,
        "Returns a zone's serial number, YYYYMMDDnn, which is kept in a grain.",
    );
}

arguments! {
    struct Serial {
        zone: String = "",
        /// Moves on to the next number, and stores it.
        update: bool = false,
    }
}

fn addresses(cx: &Cx, query: Query, record: &str, family: fn(&IpAddr) -> bool) -> Result<Value> {
    if query.nameserver.is_some() || crate::tools::command::which(cx, "dig").is_some() {
        return query.addresses(cx, record).map(Value::from);
    }
    let found = net::sorted(net::resolve(&query.host).into_iter().filter(family));
    Ok(if found.is_empty() { format!("Unable to resolve {}", query.host).into() } else { found.into() })
}

fn serial(cx: &Cx, Serial { zone, update }: Serial) -> Result<Value> {
    let key = if zone.is_empty() { "dnsserial".into() } else { format!("dnsserial_{zone}") };
    let (stored, today) = (cx.grain(&key)?, chrono::Local::now().format("%Y%m%d01").to_string());
    if !update {
        return Ok(if stored.is_truthy() { stored } else { today.into() });
    }
    let next = if stored.is_truthy() && *stored.text() >= *today {
        u64::from_value(stored).with_context(|| format!("the grain '{key}'"))?.saturating_add(1).to_string()
    } else {
        today
    };
    cx.call("grains.setval", args![key, &next])?;
    Ok(next.into())
}
