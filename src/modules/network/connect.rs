//! `network.connect`: whether a port answers.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("connect", connect, "Tries a port, and returns a `result` and a `comment`.").lenient();
}

arguments! {
    struct Connect {
        host: String,
        port: Option<u16>,
        /// `tcp`, or `udp`, which succeeds if a datagram is answered.
        proto: String = "tcp",
        timeout: Duration = 5,
        /// `ipv4` or `ipv6`.
        family: String = "",
    }
}

fn connect(_: &Cx, Connect { host, port, proto, timeout, family }: Connect) -> Result<Map> {
    let verdict = |result: bool, comment: String| Ok(map! { "result" => result, "comment" => comment });
    let Some(port) = port.filter(|&port| port != 0 && !host.is_empty()) else {
        let missing = if host.is_empty() { "host" } else { "port" };
        return verdict(false, format!("Required argument, {missing}, is missing."));
    };
    let attempt: fn(SocketAddr, Duration) -> io::Result<()> = match proto.to_lowercase().as_str() {
        "tcp" => |address, timeout| TcpStream::connect_timeout(&address, timeout).map(drop),
        "udp" => exchange_datagram,
        _ => return Err(Error::usage(format!("'proto' must be tcp or udp, not '{proto}'"))),
    };
    let is_meant: fn(&SocketAddr) -> bool = match family.as_str() {
        "" => |_| true,
        "ipv4" => SocketAddr::is_ipv4,
        "ipv6" => SocketAddr::is_ipv6,
        _ => return Err(Error::usage(format!("'family' must be ipv4 or ipv6, not '{family}'"))),
    };
    let service = format!("on {} port {port}", proto.to_lowercase());
    // As in Salt, only the first address is tried.
    let Some(address) = (host.as_str(), port).to_socket_addrs().into_iter().flatten().find(is_meant) else {
        return verdict(false, format!("Unable to resolve host {host} {service}"));
    };
    let target = format!("{host} ({}) {service}", address.ip());
    match attempt(address, timeout) {
        Ok(()) => verdict(true, format!("Successfully connected to {target}")),
        Err(error) => {
            tracing::debug!("cannot connect to {target}: {error}");
            verdict(false, format!("Unable to connect to {target}"))
        }
    }
}

fn exchange_datagram(address: SocketAddr, timeout: Duration) -> io::Result<()> {
    let socket = match address {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.set_read_timeout(Some(timeout))?;
    socket.connect(address)?;
    socket.send(b"saltern")?;
    socket.recv(&mut vec![0; u16::MAX.into()]).map(drop)
}
