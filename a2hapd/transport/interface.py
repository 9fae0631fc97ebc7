"""What every transport offers."""

from typing import Protocol


class Transport(Protocol):
    """Unreliable datagrams to one peer, from anyone. No call blocks or raises for a network fault.

    `fileno()` is edge-triggered, and a send can swallow its signal. So call `receive()` until it
    gives None: when the descriptor is readable, after the last send of any callback, and once a tick
    in any case. Under a flood it may never give None: stop after some dozens, and go on next tick.
    """

    def fileno(self) -> int: ...

    def receive(self) -> bytes | None:
        """The next datagram, or None. Junk, such as one over MAX_DATAGRAM_BYTES, comes as b""."""

    def send(self, data: bytes) -> None:
        """To the peer: the trusted sender, or until there is one, the URL connected to, or nowhere."""

    def dial(self, data: bytes) -> None:
        """To the URL connected to, wherever the peer was last heard: a restarted one is there."""

    def reply(self, data: bytes) -> None:
        """To the sender of the datagram last received."""

    def trust_sender(self) -> None:
        """Makes that sender the peer. Call it only for an authentic datagram, the newest so far."""

    def close(self) -> None: ...
