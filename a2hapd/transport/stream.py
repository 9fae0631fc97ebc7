"""`tcp://` and `ipc://`: each datagram follows its length, in two bytes, on a ZeroMQ STREAM socket.

ZeroMQ's own framing would let a stranger choose its routing id and send a message of endless parts,
which no limit bounds. A STREAM socket parses nothing, says nothing, and can hang up.
"""

import errno
import socket
from collections import deque
from pathlib import Path

import zmq

from a2hapd.errors import UserError
from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES
from a2hapd.transport.zeromq import AddressedSocket

MAX_CONNECTIONS = 16  # one more, and the oldest stranger goes
MAX_STRANGER_BURST = 32  # datagrams in one read; ZeroMQ reads connections in turn, so the peer's comes soon

_OPTIONS: dict[int, int] = {
    zmq.IMMEDIATE: 1,  # queue nothing for a connection that is down
    zmq.RECONNECT_IVL: 10,
    zmq.CONNECT_TIMEOUT: 1000,  # these two end TCP's ever longer waits in an outage
    zmq.TCP_MAXRT: 1000,
    zmq.SNDHWM: 128,
    zmq.RCVHWM: 64,  # reads of up to 8 KiB, for each connection
    zmq.SNDBUF: 65536,
}


class Stream(AddressedSocket):
    def __init__(self, endpoint: str, bind: bool) -> None:
        super().__init__(zmq.STREAM, endpoint, bind, {**_OPTIONS, zmq.IPV6: endpoint.startswith("tcp://[")})
        self._peer = b""
        self._unfinished: dict[bytes, bytes] = {}  # for each connection, oldest first: a datagram's start
        self._ready: deque[bytes] = deque()  # all from the latest sender

    def receive(self) -> bytes | None:
        while not self._ready:
            data = self._read()
            if data is None:
                return None
            if data and self._sender in self._unfinished:
                self._split(self._unfinished[self._sender] + data)
            elif not data and self._unfinished.pop(self._sender, None) is None:
                self._admit()  # an empty read announces a connection, and again its end
            if not self._ready and self._sender != self._peer and self._peer in self._unfinished:
                return b""  # a stranger must not keep the caller from a running link
        return self._ready.popleft()

    def send(self, data: bytes) -> None:
        alive = self._write(self._peer, len(data).to_bytes(2) + data) and self._peer in self._unfinished
        if not alive and not self._binds and self._peer:
            # With IMMEDIATE, a STREAM socket retries a refused connection but not a broken one.
            self._peer = b""
            self._unfinished.clear()
            self._socket.disconnect(self._endpoint)
            self._socket.connect(self._endpoint)

    dial = send  # the one connection always leads to the URL

    def reply(self, data: bytes) -> None:
        self._write(self._sender, len(data).to_bytes(2) + data)

    def trust_sender(self) -> None:
        self._peer = self._sender

    def _split(self, data: bytes) -> None:
        start = 0
        while start + 2 <= len(data):
            size = data[start] << 8 | data[start + 1]
            if size > MAX_DATAGRAM_BYTES or (
                self._sender != self._peer and len(self._ready) == MAX_STRANGER_BURST
            ):
                self._ready.append(b"")
                self._hang_up(self._sender)
                return
            if start + 2 + size > len(data):
                break
            self._ready.append(data[start + 2 : start + 2 + size])
            start += 2 + size
        self._unfinished[self._sender] = data[start:]

    def _admit(self) -> None:
        if len(self._unfinished) == MAX_CONNECTIONS:
            self._hang_up(next(other for other in self._unfinished if other != self._peer))
        self._unfinished[self._sender] = b""
        if not self._binds:
            self._peer = self._sender

    def _hang_up(self, connection: bytes) -> None:
        del self._unfinished[connection]
        self._write(connection, b"")


class IpcListener(Stream):
    """ZeroMQ deletes whatever is at the path, and leaves its own file behind."""

    def __init__(self, path: str) -> None:
        self._file = Path(path).absolute()
        if self._file.is_socket():
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(path) != errno.ECONNREFUSED:
                    raise OSError(errno.EADDRINUSE, path)
        elif self._file.exists():
            raise UserError(f"cannot bind ipc://{path}: a file that is not a socket is there")
        super().__init__(f"ipc://{path}", bind=True)

    def close(self) -> None:
        self._file.unlink(missing_ok=True)
        super().close()
