"""The daemon's end of a local device port: makes the file, and waits for its client."""

import fcntl
import os
import stat
import struct
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from a2hapd.devices.port import HEADER, MAGIC, SIZE, TO_CLIENT, TO_DAEMON, VERSION, Mailboxes, mismatch
from a2hapd.errors import UserError

CLIENT_WAIT_S = 30.0
_POLL_S = 0.005
_ANNOUNCE_AFTER_S = 0.2  # a client that is already running has attached by then

# A record lock, since the client holds the same file's flock, and Linux keeps the two kinds apart.
_WHOLE_FILE = struct.pack("@hhqqi0q", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)

Values = tuple[float, ...]


class PortHost:
    """`greeting` is the client's first message that was `complete`."""

    def __init__(self, argument: str, side: int, needs: str, complete: Callable[[Values], bool]) -> None:
        if not argument:
            raise UserError("the port device needs a path, such as --device port:/dev/shm/my-device")
        self.path = Path(argument).expanduser().absolute()
        with ExitStack() as undo:
            descriptor = _claim(self.path, side, undo)
            undo.callback(self.path.unlink, missing_ok=True)
            self.mailboxes = Mailboxes(descriptor, TO_DAEMON, TO_CLIENT)
            undo.callback(self.mailboxes.close)
            self.greeting = self._wait(needs, complete)
            self.close = undo.pop_all().close

    def _wait(self, needs: str, complete: Callable[[Values], bool]) -> Values:
        start_s, announced, heard = time.monotonic(), False, False
        while (waited_s := time.monotonic() - start_s) < CLIENT_WAIT_S:
            if values := self.mailboxes.receive():
                if complete(values):
                    return values
                heard = True
            if waited_s > _ANNOUNCE_AFTER_S and not announced:
                announced = True
                print(f"waiting up to {CLIENT_WAIT_S:g} s for a client on {self.path}", file=sys.stderr)
            time.sleep(_POLL_S)
        if heard:
            raise UserError(f"{self.path}: the client did not report {needs} within {CLIENT_WAIT_S:g} s")
        raise UserError(f"{self.path}: no client came within {CLIENT_WAIT_S:g} s; start the device's program")


def _claim(path: Path, side: int, undo: ExitStack) -> int:
    """Open a new port, or one that a dead daemon left. Any other file stays as it is."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise UserError(f"{path}: this is not a plain file, so it cannot be a device port")
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    undo.callback(os.close, descriptor)
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid():
        raise UserError(f"{path}: this file belongs to another user")
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _WHOLE_FILE)
    except BlockingIOError:
        raise UserError(f"{path}: another daemon is using this port") from None
    if status.st_size and (problem := mismatch(descriptor, side)):
        raise UserError(f"{path}: {problem}; remove it or choose another path")

    # A folder closed to others, such as a service's runtime directory, says that its group is trusted.
    os.fchmod(descriptor, 0o600 if path.parent.stat().st_mode & stat.S_IRWXO else 0o660)
    os.pwrite(descriptor, HEADER.pack(MAGIC, VERSION, side).ljust(SIZE, b"\0"), 0)
    return descriptor
