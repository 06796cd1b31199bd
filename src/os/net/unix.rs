//! Interfaces and name look-ups through the C library.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::ptr;
use std::time::Duration;

use ipnet::IpNet;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::{SockaddrLike, SockaddrStorage};

use super::{Address, Interface, hardware_address};

pub fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn hosts_file() -> PathBuf {
    "/etc/hosts".into()
}

pub fn interfaces() -> Vec<Interface> {
    let mut interfaces: Vec<Interface> = Vec::new();
    for entry in nix::ifaddrs::getifaddrs().into_iter().flatten() {
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        let interface = match interfaces.iter().position(|known| known.name == name) {
            Some(place) => &mut interfaces[place],
            None => interfaces.push_mut(Interface { name: name.to_owned(), ..Interface::default() }),
        };
        interface.up |= entry.flags.contains(InterfaceFlags::IFF_UP);
        if let Some(bytes) = entry.address.and_then(|address| address.as_link_addr()?.addr()) {
            interface.hwaddr = Some(hardware_address(&bytes));
        }
        if let Some(address) = ip(entry.address) {
            let masked = ip(entry.netmask).and_then(|mask| IpNet::with_netmask(address, mask).ok());
            // Linux repeats the address where an interface has no broadcast address.
            let broadcast = ip(entry.broadcast).filter(|&it| it != address && !it.is_unspecified());
            let net = masked.unwrap_or_else(|| address.into());
            interface.addresses.push(Address { net, broadcast, label: entry.interface_name });
            interface.addresses.sort_by_key(|address| address.net.addr().is_ipv6());
        }
    }
    interfaces
}

fn ip(address: Option<SockaddrStorage>) -> Option<IpAddr> {
    let address = address?;
    address
        .as_sockaddr_in()
        .map(|v4| v4.ip().into())
        .or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

/// The official name of a host, as `hostname -f` finds it.
pub fn canonical_name(name: &str) -> Option<String> {
    let name = CString::new(name).ok()?;
    // SAFETY: `addrinfo` is plain data, for which zeroes mean "no preference".
    let hints = libc::addrinfo {
        ai_flags: libc::AI_CANONNAME,
        ai_socktype: libc::SOCK_STREAM,
        ..unsafe { std::mem::zeroed() }
    };
    let mut found = ptr::null_mut();
    // SAFETY: the arguments outlive the call. On success `found` is a list of at least one entry, whose name is
    // null or a C string, and it is freed once, after the name was copied.
    unsafe {
        if libc::getaddrinfo(name.as_ptr(), ptr::null(), &hints, &mut found) != 0 {
            return None;
        }
        let official = (*found).ai_canonname;
        let official = (!official.is_null()).then(|| CStr::from_ptr(official).to_string_lossy().into_owned());
        libc::freeaddrinfo(found);
        official
    }
}

/// The name that an address resolves back to.
pub fn name_of(address: IpAddr) -> Option<String> {
    let address = SockaddrStorage::from(SocketAddr::new(address, 0));
    let mut name = [0_u8; 1025];
    // SAFETY: both pointers are valid for the lengths given with them, and no service name is asked for.
    let status = unsafe {
        let buffer = name.as_mut_ptr().cast();
        libc::getnameinfo(
            address.as_ptr(),
            address.len(),
            buffer,
            name.len() as _,
            ptr::null_mut(),
            0,
            libc::NI_NAMEREQD,
        )
    };
    let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| status == 0)?;
    Some(name.to_string_lossy().into_owned())
}

pub fn send_datagram(socket: &Path, message: &[u8], patience: Duration) -> std::io::Result<()> {
    let sender = std::os::unix::net::UnixDatagram::unbound()?;
    sender.set_write_timeout(Some(patience))?;
    sender.send_to(message, socket).map(drop)
}
