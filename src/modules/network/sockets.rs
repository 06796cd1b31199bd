//! This machine's TCP and UDP sockets.

use std::collections::HashMap;
use std::net::IpAddr;

use crate::function::prelude::*;
use crate::tools::proc::{self, rows};

/// The states of TCP, which the kernel numbers from 1.
const STATES: &str =
    "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING";

pub fn register(module: &mut Module) {
    module.function("netstat", netstat, "Describes every TCP and UDP socket, with its program.");
    module.function("active_tcp", active_tcp, "Returns the established TCP connections, by number.");
}

struct Socket {
    protocol: &'static str,
    local: (IpAddr, u16),
    remote: (IpAddr, u16),
    state: &'static str,
    /// The bytes that wait to be sent, and to be received.
    queues: [u64; 2],
    uid: String,
    inode: String,
}

impl Socket {
    fn parse(protocol: &'static str, row: &[&str]) -> Option<Self> {
        let [_, local, remote, state, queues, _, _, uid, _, inode, ..] = *row else { return None };
        let hex = |word| u64::from_str_radix(word, 16).ok();
        let (sending, receiving) = queues.split_once(':')?;
        Some(Self {
            protocol,
            local: endpoint(local)?,
            remote: endpoint(remote)?,
            state: STATES.split(' ').nth((hex(state)? as usize).wrapping_sub(1)).unwrap_or("UNKNOWN"),
            queues: [hex(sending)?, hex(receiving)?],
            uid: uid.to_owned(),
            inode: inode.to_owned(),
        })
    }
}

/// The address is in words of 32 bits, each in the processor's byte order.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let word = |start| Some(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => IpAddr::from(v4),
        Err(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

fn sockets(protocols: &[&'static str]) -> Result<Vec<Socket>> {
    let mut sockets = Vec::new();
    for &protocol in protocols {
        let table = match proc::read(&format!("net/{protocol}")) {
            // A kernel without IPv6 has no such file.
            Err(_) if protocol.ends_with('6') => continue,
            table => table?,
        };
        sockets.extend(rows(&table).filter_map(|row| Socket::parse(protocol, &row)));
    }
    Ok(sockets)
}

/// `PID/NAME` of the first process that has each socket open, by the socket's inode.
fn programs() -> Result<HashMap<String, String>> {
    let mut programs = HashMap::new();
    for process in proc::processes()? {
        let label = std::cell::LazyCell::new(|| {
            let command = process.command();
            let program = command.split(' ').next().and_then(|path| path.rsplit('/').next());
            format!("{}/{}", process.pid, program.unwrap_or_default())
        });
        for target in process.descriptors().into_iter().flatten() {
            if let Some(inode) = target.to_str().and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']'))
            {
                programs.entry(inode.to_owned()).or_insert_with(|| label.clone());
            }
        }
    }
    Ok(programs)
}

fn netstat(_: &Cx, _: NoArgs) -> Result<Value> {
    let (sockets, programs) = (sockets(&["tcp", "tcp6", "udp", "udp6"])?, programs()?);
    let show = |(address, port): (IpAddr, u16)| match port {
        0 => format!("{address}:*"),
        _ => format!("{address}:{port}"),
    };
    let describe = |Socket { protocol, local, remote, state, queues: [sending, receiving], uid, inode }| {
        let mut entry = map! {
            "proto" => protocol, "recv-q" => receiving.to_string(), "send-q" => sending.to_string(),
            "local-address" => show(local), "remote-address" => show(remote),
        };
        entry.extend(protocol.starts_with("tcp").then_some(("state", state)));
        let program = programs.get(&inode).map_or("-", String::as_str);
        entry.extend(map! { "user" => uid, "inode" => inode, "program" => program });
        entry
    };
    Ok(sockets.into_iter().map(describe).collect())
}

fn active_tcp(_: &Cx, _: NoArgs) -> Result<Map> {
    let describe = |Socket { local, remote, .. }| {
        map! {
            "local_addr" => local.0.to_string(), "local_port" => local.1,
            "remote_addr" => remote.0.to_string(), "remote_port" => remote.1,
        }
    };
    let established = sockets(&["tcp", "tcp6"])?.into_iter().filter(|socket| socket.state == "ESTABLISHED");
    Ok(established.map(describe).enumerate().collect())
}
