"""Tells systemd that the daemon is ready, alive or stopping. Does nothing when systemd did not start it."""

import os
import socket
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child speaks for this process.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.pop("WATCHDOG_PID", None) in (None, str(os.getpid()))
        timeout_ns = int(os.environ.pop("WATCHDOG_USEC", "0")) * 1000
        self._feed_every_ns = timeout_ns // 4 if watched else 0
        self._next_feed_ns = 0

    def ready(self) -> None:
        self._send(b"READY=1")

    def feed(self, now_ns: int) -> None:
        """Call from the tick loop, so that the watchdog fires when that loop stops."""
        if self._feed_every_ns and now_ns >= self._next_feed_ns:
            self._next_feed_ns = now_ns + self._feed_every_ns
            self._send(b"WATCHDOG=1")

    def stopping(self) -> None:
        self._send(b"STOPPING=1")

    def _send(self, message: bytes) -> None:
        if self._address:
            # A busy or absent systemd must not hold up a tick.
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message, socket.MSG_DONTWAIT, self._address)
