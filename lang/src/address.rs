//! IP addresses, as Python's `ipaddress` reads and classes them.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::error::{Error, Result};
use crate::value::{FromValue, Value};

/// What is not reachable from the internet: more than the three ranges that are usually called private.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";

/// Reads `10.0.0.1`, `10.0.0.1/8` or `10.0.0.1/255.0.0.0`. The address keeps its host bits.
pub fn network(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else {
        return text.parse::<IpAddr>().ok().map(IpNet::from);
    };
    match mask.parse() {
        Ok(length) => IpNet::new(address.parse().ok()?, length).ok(),
        Err(_) => IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok(),
    }
}

pub fn is_private(address: IpAddr) -> bool {
    PRIVATE.split(' ').filter_map(network).any(|network| network.contains(&address.to_canonical()))
}

impl FromValue for IpAddr {
    fn from_value(value: Value) -> Result<Self> {
        value.text().parse().map_err(|_| Error::usage(format!("{} is not an IP address", value.repr())))
    }
}

/// Host bits are allowed, and dropped.
impl FromValue for IpNet {
    fn from_value(value: Value) -> Result<Self> {
        let network = network(&value.text()).map(|network| network.trunc());
        network.ok_or_else(|| Error::usage(format!("{} is not an IP network", value.repr())))
    }
}
