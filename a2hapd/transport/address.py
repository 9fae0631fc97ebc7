"""URLs, checked and resolved."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from a2hapd.errors import UserError


class HostAddress(NamedTuple):
    scheme: str
    host: IPv4Address | IPv6Address
    port: int


def parse_url(url: str) -> HostAddress | str:
    """A resolved address, or the path of an `ipc://` URL."""
    scheme, _, place = url.partition("://")
    scheme = scheme.lower()
    if scheme == "ipc" and place and not place.startswith("*"):
        return place
    name, _, port = place.rpartition(":")
    if scheme not in ("udp", "rawudp", "tcp") or not name:
        raise UserError(
            f"bad URL {url!r}: write udp://HOST:PORT, rawudp://HOST:PORT, tcp://HOST:PORT or ipc://PATH"
        )
    if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise UserError(f"bad URL {url!r}: the port must be a number from 1 to 65535")
    host = _resolve("0.0.0.0" if name == "*" else name.strip("[]"), url)
    if host.is_multicast:
        raise UserError(f"bad URL {url!r}: a link joins two hosts, and this is a multicast address")
    if scheme == "udp" and host.version == 6:
        raise UserError(f"bad URL {url!r}: ZeroMQ's udp:// has no IPv6; use rawudp:// or tcp://")
    return HostAddress(scheme, host, int(port))


def is_loopback(url: str) -> bool:
    """Whether only this host can be at the other end."""
    address = parse_url(url)
    return isinstance(address, str) or address.host.is_loopback


def _resolve(name: str, url: str) -> IPv4Address | IPv6Address:
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError):
        raise UserError(f"cannot resolve the host name in {url!r}") from None
    # IPv4 first, so that one name means one address on every transport.
    return ip_address(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])
