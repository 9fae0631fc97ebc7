"""Where metrics are served."""

import socket

from a2hapd.errors import UserError


def parse_address(text: str) -> tuple[str, int]:
    """`HOST:PORT`, `[IPV6]:PORT`, or just `:PORT` or `PORT`, which stay on this host."""
    host, _, port = text.rpartition(":")
    if "/" in host or not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise UserError(f"the metrics address {text!r} is not HOST:PORT or PORT, with a port from 1 to 65535")
    return host.strip("[]") or "127.0.0.1", int(port)


def listen(text: str) -> socket.socket:
    host, port = parse_address(text)
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen()
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        listener.close()
        raise UserError(f"cannot serve metrics on {text}: {getattr(error, 'strerror', error)}") from None
    return listener
