//! `netaddress`: the addresses of a network.

use std::net::IpAddr;

use ipnet::{IpAddrRange, IpNet, Ipv4AddrRange, Ipv6AddrRange};

use super::network::address::Network;
use crate::function::prelude::*;

/// A list of more than a million addresses is a slip.
const MAX_HOST_BITS: u8 = 20;

pub fn register(module: &mut Module) {
    module.function(
        "list_cidr_ips",
        |_, Network { cidr }| list(cidr, |it| it),
        "Lists every address of a network, the first and the last too.",
    );
    module.function(
        "list_cidr_ips_ipv6",
        |_, Network { cidr }| list(cidr, as_ipv6),
        "As `netaddress.list_cidr_ips`, with IPv4 mapped to IPv6.",
    );
    module.function(
        "cidr_netmask",
        |_, Network { cidr }| Ok(cidr.netmask().to_string()),
        "Returns the mask of a network.",
    );
    module.function(
        "cidr_broadcast",
        |_, Network { cidr }| Ok(cidr.broadcast().to_string()),
        "Returns the last address of a network.",
    );
}

fn as_ipv6(address: IpAddr) -> IpAddr {
    if let IpAddr::V4(v4) = address { v4.to_ipv6_mapped().into() } else { address }
}

fn list(network: IpNet, form: fn(IpAddr) -> IpAddr) -> Result<Value> {
    if network.max_prefix_len() - network.prefix_len() > MAX_HOST_BITS {
        bail!("{network} has more than {} addresses", 1 << MAX_HOST_BITS);
    }
    let range: IpAddrRange = match network {
        IpNet::V4(net) => Ipv4AddrRange::new(net.network(), net.broadcast()).into(),
        IpNet::V6(net) => Ipv6AddrRange::new(net.network(), net.broadcast()).into(),
    };
    Ok(range.map(|address| form(address).to_string()).collect())
}
