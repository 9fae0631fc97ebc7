"""A ZeroMQ socket whose messages are (sender, body), called in the cheapest way."""

import zmq
from zmq.backend import Socket, zmq_poll

# Plain ints, and the backend's own methods: pyzmq's enums and wrappers cost more than the calls.
_NOW = int(zmq.DONTWAIT)
_MORE_NOW = int(zmq.DONTWAIT | zmq.SNDMORE)
_send = Socket.send


class AddressedSocket:
    def __init__(self, kind: int, endpoint: str, bind: bool, options: dict[int, int]) -> None:
        self._context = zmq.Context()
        self._kind, self._endpoint, self._binds, self._options = kind, endpoint, bind, options
        self._sender = b""
        try:
            self._open()
        except zmq.ZMQError:
            self._context.destroy(linger=0)
            raise

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._context.destroy(linger=0)  # waits until the port is free again

    def _open(self) -> None:
        self._socket = self._context.socket(self._kind)
        for option, value in self._options.items():
            self._socket.set(option, value)
        (self._socket.bind if self._binds else self._socket.connect)(self._endpoint)
        self._readable = [(self._socket, int(zmq.POLLIN))]
        self._next_frame = self._socket.recv

    def _read(self) -> bytes | None:
        if not zmq_poll(self._readable, 0):  # cheaper than catching zmq.Again
            return None
        self._sender = self._next_frame(_NOW)
        return self._next_frame(_NOW)

    def _write(self, receiver: bytes, body: bytes) -> bool:
        """False if the receiver's connection is gone. A full queue just loses the datagram."""
        if receiver:
            try:
                _send(self._socket, receiver, _MORE_NOW)
                _send(self._socket, body, _NOW)
            except zmq.ZMQError as error:
                return error.errno == zmq.EAGAIN
        return True
