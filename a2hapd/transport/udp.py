"""`udp://` through ZeroMQ and `rawudp://` without it. Both are plain UDP on the wire."""

import select
import socket

import zmq

from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES
from a2hapd.transport.address import HostAddress
from a2hapd.transport.zeromq import AddressedSocket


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


class ZmqUdp(AddressedSocket):
    def __init__(self, address: HostAddress, bind: bool) -> None:
        # ZeroMQ would share a taken port without a word, so a plain socket tries it first.
        with _bound_socket(address, bind) as probe:
            host, port = probe.getsockname()
        super().__init__(zmq.DGRAM, f"udp://{host}:{port}", True, {zmq.SNDHWM: 256, zmq.RCVHWM: 1024})
        self._empty_reads = 0
        self._peer = self._home = b"" if bind else f"{address.host}:{address.port}".encode()

    def receive(self) -> bytes | None:
        data = self._read()
        if data is not None:
            self._empty_reads = 0
            return data if len(data) <= MAX_DATAGRAM_BYTES else b""
        self._empty_reads += 1
        # ZeroMQ rebinds after a failed send, and gives up for good if the interface is down just then.
        if self._empty_reads % 32:
            return None
        if not self._socket.poll(0, zmq.POLLOUT):
            self._socket.bind(self._endpoint)
        return self.receive()  # those calls can swallow the signal too

    def send(self, data: bytes) -> None:
        self._write(self._peer, data)

    def dial(self, data: bytes) -> None:
        self._write(self._home, data)

    def reply(self, data: bytes) -> None:
        self._write(self._sender, data)

    def trust_sender(self) -> None:
        self._peer = self._sender


class RawUdp:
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

    def send(self, data: bytes) -> None:
        self._write(self._peer, data)

    def dial(self, data: bytes) -> None:
        self._write(self._home, data)

    def reply(self, data: bytes) -> None:
        self._write(self._sender, data)

    def trust_sender(self) -> None:
        self._peer = self._sender

    def close(self) -> None:
        self._socket.close()

    def _write(self, receiver: tuple[str, int] | None, data: bytes) -> None:
        if receiver:
            try:  # noqa: SIM105 (contextlib.suppress costs a microsecond)
                self._socket.sendto(data, receiver)
            except OSError:
                pass  # a full buffer or no route: to the caller, a lost datagram
