"""From a URL to a transport."""

import os

import zmq

from a2hapd.errors import UserError
from a2hapd.transport.address import parse_url
from a2hapd.transport.interface import Transport
from a2hapd.transport.stream import IpcListener, Stream
from a2hapd.transport.udp import InterfaceUdp, RawUdp, ZmqUdp


def open_transport(url: str, bind: bool) -> Transport:
    """ZeroMQ starts its I/O thread here, with the caller's priority and CPUs as they are now."""
    address = parse_url(url)
    try:
        if isinstance(address, str):
            return IpcListener(address) if bind else Stream(f"ipc://{address}", bind)
        if address.host.is_unspecified and not bind:
            raise UserError(f"cannot connect to {url}: name the peer's host")
        if address.scheme == "tcp":
            host = f"[{address.host}]" if address.host.version == 6 else address.host
            return Stream(f"tcp://{host}:{address.port}", bind)
        if address.scheme == "rawudp":
            return RawUdp(address, bind)
        can_go_down = bind and not (address.host.is_loopback or address.host.is_unspecified)
        return InterfaceUdp(address) if can_go_down else ZmqUdp(address, bind)
    except (OSError, zmq.ZMQError) as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise UserError(f"cannot {'bind' if bind else 'connect to'} {url}: {reason}") from None
