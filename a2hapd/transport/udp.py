"""`udp://` through ZeroMQ and `rawudp://` without it. Both are plain UDP on the wire."""

import select
import socket
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Generic, TypeVar

import zmq

from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES
from a2hapd.transport.address import HostAddress
from a2hapd.transport.zeromq import AddressedSocket

_PROBE_AFTER_EMPTY_READS = 128
_Address = TypeVar("_Address")


def _bound_socket(address: HostAddress, bind: bool) -> socket.socket:
    """On the URL's port, or when connecting on a free one, open no wider than the peer needs."""
    ipv4 = address.host.version == 4
    here = (str(address.host), address.port)
    if not bind:
        here = (("127.0.0.1" if ipv4 else "::1") if address.host.is_loopback else "", 0)
    udp = socket.socket(socket.AF_INET if ipv4 else socket.AF_INET6, socket.SOCK_DGRAM)
    try:
        udp.bind(here)
    except OSError:
        udp.close()
        raise
    return udp


class _Recipients(ABC, Generic[_Address]):
    """Where each kind of datagram goes, as `Transport` describes it."""

    _home: _Address
    _peer: _Address
    _sender: _Address

    @abstractmethod
    def _write(self, receiver: _Address, data: bytes, /) -> object: ...

    def send(self, data: bytes) -> None:
        self._write(self._peer, data)

    def dial(self, data: bytes) -> None:
        self._write(self._home, data)

    def reply(self, data: bytes) -> None:
        self._write(self._sender, data)

    def trust_sender(self) -> None:
        self._peer = self._sender


class ZmqUdp(AddressedSocket, _Recipients[bytes]):
    def __init__(self, address: HostAddress, bind: bool) -> None:
        # ZeroMQ would share a taken port without a word, so a plain socket tries it first.
        with _bound_socket(address, bind) as probe:
            host, port = probe.getsockname()
        super().__init__(zmq.DGRAM, f"udp://{host}:{port}", True, {zmq.SNDHWM: 256, zmq.RCVHWM: 1024})
        self._peer = self._home = b"" if bind else f"{address.host}:{address.port}".encode()

    def receive(self) -> bytes | None:
        data = self._read()
        return data if data is None or len(data) <= MAX_DATAGRAM_BYTES else b""


class InterfaceUdp(ZmqUdp):
    """Bound to one interface's address. If a send fails while that is down, ZeroMQ stops listening for good.

    So the socket is replaced when its port turns out to be free, behind a descriptor that stays the same.
    """

    def __init__(self, address: HostAddress) -> None:
        super().__init__(address, bind=True)
        self._address = address
        self._empty_reads = 0
        self._signal = select.epoll()
        self._signal.register(self._socket.fileno(), select.EPOLLIN)

    def fileno(self) -> int:
        return self._signal.fileno()

    def receive(self) -> bytes | None:
        data = super().receive()
        self._empty_reads = self._empty_reads + 1 if data is None else 0
        if self._empty_reads == _PROBE_AFTER_EMPTY_READS:
            self._empty_reads = 0
            with suppress(OSError):  # still listening, or still down
                _bound_socket(self._address, bind=True).close()
                self._replace_socket()
                return self.receive()
        return data

    def close(self) -> None:
        self._signal.close()
        super().close()

    def _replace_socket(self) -> None:
        self._signal.unregister(self._socket.fileno())
        self._socket.close(linger=0)
        self._open()
        self._signal.register(self._socket.fileno(), select.EPOLLIN)


class RawUdp(_Recipients[tuple[str, int] | None]):
    """Spares each datagram the hand-over to ZeroMQ's I/O thread."""

    def __init__(self, address: HostAddress, bind: bool) -> None:
        self._socket = _bound_socket(address, bind)
        self._socket.setblocking(False)
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        self._sender = self._peer = self._home = None if bind else (str(address.host), address.port)

    def fileno(self) -> int:
        return self._socket.fileno()

    def receive(self) -> bytes | None:
        if not self._readable.poll(0):  # cheaper than catching BlockingIOError
            return None
        try:
            data, self._sender = self._socket.recvfrom(MAX_DATAGRAM_BYTES + 1)
        except OSError:
            return None
        return data if len(data) <= MAX_DATAGRAM_BYTES else b""

    def close(self) -> None:
        self._socket.close()

    def _write(self, receiver: tuple[str, int] | None, data: bytes) -> None:
        if receiver:
            try:  # noqa: SIM105 (contextlib.suppress costs a microsecond)
                self._socket.sendto(data, receiver)
            except OSError:
                pass  # a full buffer or no route: to the caller, a lost datagram
