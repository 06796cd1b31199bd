from __future__ import annotations

import ipaddress
import socket
from typing import Any, Callable

from saltern_host import data, functions


def _parses(parse: Callable[[str], object], text: object) -> bool:
    try:
        parse(str(text))
    except ValueError:
        return False
    return True


def is_ip(ip_addr: object) -> bool:
    return _parses(ipaddress.ip_address, ip_addr)


def is_ipv4(ip_addr: object) -> bool:
    return _parses(ipaddress.IPv4Address, ip_addr)


def is_ipv6(ip_addr: object) -> bool:
    return _parses(ipaddress.IPv6Address, ip_addr)


def is_subnet(cidr: str) -> bool:
    return is_ipv4_subnet(cidr) or is_ipv6_subnet(cidr)


def is_ipv4_subnet(cidr: str) -> bool:
    return "/" in cidr and _parses(ipaddress.IPv4Network, cidr)


def is_ipv6_subnet(cidr: str) -> bool:
    return "/" in cidr and _parses(ipaddress.IPv6Network, cidr)


def in_subnet(cidr: str, addr: Any = None) -> bool:
    if not _parses(ipaddress.ip_network, cidr):
        return False
    addresses = (
        [*ip_addrs(), *ip_addrs6()] if addr is None else addr if isinstance(addr, (list, tuple)) else [addr]
    )
    return any(ipaddress.ip_address(it) in ipaddress.ip_network(cidr) for it in addresses)


def calc_net(ipaddr: str, netmask: object = None) -> str:
    return str(ipaddress.ip_network(ipaddr if netmask is None else f"{ipaddr}/{netmask}", strict=False))


def cidr_to_ipv4_netmask(cidr_bits: Any) -> str:
    valid = str(cidr_bits).isdigit() and 1 <= int(cidr_bits) <= 32
    return str(ipaddress.IPv4Network(f"0.0.0.0/{cidr_bits}").netmask) if valid else ""


def get_net_size(mask: str) -> int:
    return bin(int(ipaddress.IPv4Address(mask))).count("1")


def get_net_start(ipaddr: str, netmask: object) -> str:
    return calc_net(ipaddr, netmask).partition("/")[0]


def network_size(value: str) -> int:
    return ipaddress.ip_network(value, strict=False).num_addresses


def network_hosts(value: str) -> list[str]:
    return [str(it) for it in ipaddress.ip_network(value, strict=False).hosts()]


def is_loopback(ip_addr: str) -> bool:
    return ipaddress.ip_address(ip_addr).is_loopback


def ip_bracket(addr: object, strip: bool = False) -> str:
    bare = str(addr).strip("[]")
    return f"[{bare}]" if is_ipv6(bare) and not strip else bare


def host_to_ips(host: str) -> list[str] | None:
    try:
        return [str(it[4][0]) for it in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)] or None
    except OSError:
        return None


def ip_to_host(ip: str) -> str | None:
    try:
        return socket.gethostbyaddr(ip)[0]
    except OSError:
        return None


def get_fqhostname() -> Any:
    return data.grains["fqdn"]


def _forward(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: functions.execution[f"network.{name}"](*args, **kwargs)


interfaces, interface, interface_ip = map(_forward, ("interfaces", "interface", "interface_ip"))
ip_addrs, ip_addrs6, hw_addr, subnets = map(_forward, ("ip_addrs", "ip_addrs6", "hw_addr", "subnets"))
