//! Interfaces and name look-ups through the IP helper and Winsock.

#![allow(unsafe_code)]

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::ptr;

use ipnet::IpNet;
use windows_sys::Win32::Foundation::{ERROR_BUFFER_OVERFLOW, ERROR_SUCCESS};
use windows_sys::Win32::NetworkManagement::IpHelper::{GetAdaptersAddresses, IP_ADAPTER_ADDRESSES_LH};
use windows_sys::Win32::NetworkManagement::Ndis::IfOperStatusUp;
use windows_sys::Win32::Networking::WinSock::{
    ADDRINFOW, AF_INET, AF_INET6, AF_UNSPEC, AI_CANONNAME, AI_NUMERICHOST, FreeAddrInfoW, GetAddrInfoW,
    GetNameInfoW, NI_NAMEREQD, SOCKADDR, SOCKADDR_IN, SOCKADDR_IN6,
};
use windows_sys::Win32::System::SystemInformation::{ComputerNamePhysicalDnsHostname, GetComputerNameExW};

use super::{Address, Interface, hardware_address};

pub fn hostname() -> String {
    let mut name = [0_u16; 256];
    let mut length = name.len() as u32;
    // SAFETY: the buffer holds `length` units.
    let found =
        unsafe { GetComputerNameExW(ComputerNamePhysicalDnsHostname, name.as_mut_ptr(), &mut length) };
    String::from_utf16_lossy(&name[..if found == 0 { 0 } else { length as usize }])
}

pub fn hosts_file() -> PathBuf {
    Path::new(&std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()))
        .join(r"System32\drivers\etc\hosts")
}

pub fn interfaces() -> Vec<Interface> {
    let mut size: u32 = 16 << 10;
    // Whole words, for the alignment of the records.
    let mut buffer: Vec<u64>;
    loop {
        buffer = vec![0; size.div_ceil(8) as usize];
        // SAFETY: the buffer holds `size` bytes.
        match unsafe {
            GetAdaptersAddresses(AF_UNSPEC.into(), 0, ptr::null(), buffer.as_mut_ptr().cast(), &mut size)
        } as u32
        {
            ERROR_SUCCESS => break,
            ERROR_BUFFER_OVERFLOW => {}
            _ => return Vec::new(),
        }
    }
    // SAFETY: the call filled the buffer with a linked list whose pointers all lead into that buffer.
    unsafe {
        let first = buffer.as_ptr().cast::<IP_ADAPTER_ADDRESSES_LH>().as_ref();
        std::iter::successors(first, |adapter| adapter.Next.as_ref())
            .map(|adapter| interface(adapter))
            .collect()
    }
}

/// # Safety
/// The record must be as `GetAdaptersAddresses` made it.
unsafe fn interface(adapter: &IP_ADAPTER_ADDRESSES_LH) -> Interface {
    // SAFETY: the caller vouches for the record's pointers.
    unsafe {
        let name = text(adapter.Description);
        let unicast =
            std::iter::successors(adapter.FirstUnicastAddress.as_ref(), |entry| entry.Next.as_ref());
        let nets = unicast
            .filter_map(|entry| IpNet::new(ip(entry.Address.lpSockaddr)?, entry.OnLinkPrefixLength).ok());
        let mut addresses: Vec<_> = nets
            .map(|net| Address {
                net,
                broadcast: net.addr().is_ipv4().then(|| net.broadcast()),
                label: name.clone(),
            })
            .collect();
        addresses.sort_by_key(|address| address.net.addr().is_ipv6());
        let hardware = adapter.PhysicalAddress.get(..adapter.PhysicalAddressLength as usize);
        let hwaddr =
            hardware.filter(|bytes| !bytes.is_empty()).map(|bytes| hardware_address(bytes).to_uppercase());
        Interface { name, up: adapter.OperStatus == IfOperStatusUp, hwaddr, addresses }
    }
}

/// # Safety
/// The pointer must be null, or lead to a whole address of the family that it names.
unsafe fn ip(address: *const SOCKADDR) -> Option<IpAddr> {
    // SAFETY: as the caller promises. Each union is only other views of the same bytes.
    unsafe {
        match address.as_ref()?.sa_family {
            AF_INET => {
                let raw = address.cast::<SOCKADDR_IN>().read_unaligned().sin_addr.S_un.S_addr;
                Some(Ipv4Addr::from(raw.to_ne_bytes()).into())
            }
            AF_INET6 => {
                Some(Ipv6Addr::from(address.cast::<SOCKADDR_IN6>().read_unaligned().sin6_addr.u.Byte).into())
            }
            _ => None,
        }
    }
}

/// # Safety
/// The pointer must be null, or lead to text that ends with a zero.
unsafe fn text(start: *const u16) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: no unit after the zero is read.
    let units = (0..).map(|place| unsafe { *start.add(place) }).take_while(|&unit| unit != 0);
    String::from_utf16_lossy(&units.collect::<Vec<_>>())
}

/// Hands the resolver's first answer about a name to `read`.
fn look_up(name: &str, flags: i32, read: impl FnOnce(&ADDRINFOW) -> Option<String>) -> Option<String> {
    // The standard library starts Winsock before its own first look-up.
    super::resolve("localhost");
    let name: Vec<u16> = name.encode_utf16().chain([0]).collect();
    let hints = ADDRINFOW { ai_flags: flags, ..ADDRINFOW::default() };
    let mut found = ptr::null_mut();
    // SAFETY: the arguments outlive the call. On success `found` is a list of at least one entry, freed once.
    unsafe {
        if GetAddrInfoW(name.as_ptr(), ptr::null(), &hints, &mut found) != 0 {
            return None;
        }
        let answer = read(&*found);
        FreeAddrInfoW(found);
        answer
    }
}

/// The official name of a host.
pub fn canonical_name(name: &str) -> Option<String> {
    // SAFETY: the resolver's name is null or ends with a zero.
    look_up(name, AI_CANONNAME as i32, |found| Some(unsafe { text(found.ai_canonname) }))
        .filter(|it| !it.is_empty())
}

/// The name that an address resolves back to.
pub fn name_of(address: IpAddr) -> Option<String> {
    let mut name = [0_u16; 1025];
    // SAFETY: the address and the buffer are valid for their lengths, and on success the name ends with a zero.
    look_up(&address.to_string(), AI_NUMERICHOST as i32, |found| unsafe {
        let (length, room) = (found.ai_addrlen as i32, name.len() as u32);
        let status = GetNameInfoW(
            found.ai_addr,
            length,
            name.as_mut_ptr(),
            room,
            ptr::null_mut(),
            0,
            NI_NAMEREQD as i32,
        );
        (status == 0).then(|| text(name.as_ptr()))
    })
}

pub fn send_datagram(_: &std::path::Path, _: &[u8], _: std::time::Duration) -> std::io::Result<()> {
    Err(std::io::Error::other("Windows has no datagram sockets with a path"))
}
