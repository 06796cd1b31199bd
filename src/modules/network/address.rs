//! Arithmetic on addresses and networks, as Python's `ipaddress` does it.

use std::net::IpAddr;

use ipnet::IpNet;
use lang::address::{is_private, network};

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("calc_net", calc_net, "Returns the network of an address, in CIDR form.");
    module.function(
        "convert_cidr",
        convert_cidr,
        "Returns the first address, the mask and the last address of a network.",
    );
    module.function(
        "ip_in_subnet",
        ip_in_subnet,
        "Tells whether an address, or any of a list, is in a network.",
    );
    module.function(
        "is_private",
        |_, Address { ip_addr }| Ok(is_private(ip_addr)),
        "Tells whether an address is not a public one.",
    );
    module.function(
        "is_loopback",
        |_, Address { ip_addr }| Ok(ip_addr.is_loopback()),
        "Tells whether an address is a loopback address.",
    );
    module.function(
        "reverse_ip",
        reverse_ip,
        "Returns the name under which DNS keeps an address's PTR record.",
    );
}

arguments! {
    struct Address {
        ip_addr: IpAddr,
    }

    pub struct Network {
        cidr: IpNet,
    }

    struct CalcNet {
        ip_addr: String,
        /// A mask or a prefix length, if the address has none.
        netmask: Option<String>,
    }

    struct InSubnet {
        ip_addr: Vec<IpAddr>,
        cidr: String,
    }
}

fn calc_net(_: &Cx, CalcNet { ip_addr, netmask }: CalcNet) -> Result<String> {
    let text = netmask.map_or_else(|| ip_addr.clone(), |mask| format!("{ip_addr}/{mask}"));
    Ok(IpNet::from_value(text.into())?.to_string())
}

fn convert_cidr(_: &Cx, Network { cidr }: Network) -> Result<Map> {
    let [network, netmask, broadcast] =
        [cidr.network(), cidr.netmask(), cidr.broadcast()].map(|it| it.to_string());
    Ok(map! { "network" => network, "netmask" => netmask, "broadcast" => broadcast })
}

fn ip_in_subnet(_: &Cx, InSubnet { ip_addr, cidr }: InSubnet) -> Result<bool> {
    Ok(ip_addr.iter().any(within(&cidr)))
}

/// The test for being in a network. As in Salt, nothing is in a faulty one.
pub fn within(cidr: &str) -> impl Fn(&IpAddr) -> bool + use<> {
    let network = network(cidr).filter(|network| network.trunc() == *network);
    if network.is_none() {
        tracing::error!("'{cidr}' is not a network: it is malformed, or has host bits set");
    }
    move |address| network.is_some_and(|network| network.contains(address))
}

fn reverse_ip(_: &Cx, Address { ip_addr }: Address) -> Result<String> {
    let (labels, zone): (Vec<String>, _) = match ip_addr {
        IpAddr::V4(address) => (address.octets().iter().rev().map(u8::to_string).collect(), "in-addr"),
        IpAddr::V6(address) => {
            (format!("{:032x}", address.to_bits()).chars().rev().map(String::from).collect(), "ip6")
        }
    };
    Ok(format!("{}.{zone}.arpa", labels.join(".")))
}
