"""The local device port's layout and its Python client. `a2hapd_port.h` is the same in C.

This file needs only the standard library, so a vendor's own Python can use a copy of it.
Run it to print the folder that holds the C header.

A port is a small file, mapped by the daemon and by one client: a header, then a mailbox each way.
A message carries a checksum, so a read that overlaps a write is noticed and dropped on any
processor, with no lock and no memory barrier. It also carries its time, for the watchdogs.
"""

from __future__ import annotations

import fcntl
import math
import mmap
import os
import stat
import struct
import warnings
from collections.abc import Sequence
from pathlib import Path
from time import monotonic_ns
from typing import NamedTuple, TypeVar
from zlib import crc32

VERSION = 1
OPERATOR, ROBOT = 1, 2
HEADER = struct.Struct("=8sII")  # magic, version, side
MAGIC = b"a2hapdIO"
TO_DAEMON, TO_CLIENT, SIZE = 64, 256, 448  # byte offsets
WATCHDOG_NS = 15_000_000

# A message is its CLOCK_MONOTONIC time, these values, and the CRC-32 of both.
COMMAND, FORCE, LIMITS = slice(0, 12), slice(12, 15), slice(15, 17)
NO_COMMAND, NO_FORCE, NO_LIMITS = (0.0,) * 12, (0.0, 0.0, 0.0), (0.0, 0.0)
_BODY = struct.Struct("=q17d")
_CHECKSUM = struct.Struct("=I")
_MESSAGE_SIZE = _BODY.size + _CHECKSUM.size
_READ_ATTEMPTS = 3
_ATTACH_INTERVAL_NS = 50_000_000


class Mailboxes:
    """One side's view of a port. Nothing here blocks."""

    def __init__(self, descriptor: int, inbox: int, outbox: int) -> None:
        self._memory = mmap.mmap(descriptor, SIZE)  # keeps the file, and so its lock, open
        self._inbox = slice(inbox, inbox + _MESSAGE_SIZE)
        self._outbox = slice(outbox, outbox + _MESSAGE_SIZE)
        self._message = b""
        self._values: tuple[float, ...] = ()
        self._expires_ns = 0

    def send(self, *values: float) -> None:
        self._post(_BODY.pack(monotonic_ns(), *values))

    def receive(self) -> tuple[float, ...] | None:
        """The newest whole message's values, or None if the other side has gone quiet."""
        for _ in range(_READ_ATTEMPTS):
            message = self._memory[self._inbox]
            if message == self._message:
                break
            if crc32(message[: _BODY.size]) == _CHECKSUM.unpack_from(message, _BODY.size)[0]:
                body = _BODY.unpack_from(message)
                self._message, self._values = message, body[1:]
                # A time in the future was left in the file before a reboot.
                self._expires_ns = body[0] + WATCHDOG_NS if body[0] <= monotonic_ns() else 0
                break
        return self._values if monotonic_ns() < self._expires_ns else None

    def close(self) -> None:
        if not self._memory.closed:
            self._post(bytes(_BODY.size))  # sent at time 0: the other side need not wait for its watchdog
            self._memory.close()

    def _post(self, body: bytes) -> None:
        self._memory[self._outbox] = body + _CHECKSUM.pack(crc32(body))


class Command(NamedTuple):
    position_m: Sequence[float]
    velocity_m_s: Sequence[float] = (0.0, 0.0, 0.0)
    orientation: Sequence[float] = (0.0, 0.0, 0.0, 0.0)  # unit quaternion w, x, y, z; all zero for none
    gripper_m: float = 0.0
    buttons: int = 0


_C = TypeVar("_C", bound="_Client")


class _Client:
    """May start before the daemon, and follows it through restarts."""

    def __init__(self, path: str | os.PathLike[str], side: int) -> None:
        self.live = False  # whether the daemon answered the latest exchange
        self._path = Path(path).expanduser().absolute()
        self._side = side
        self._mailboxes: Mailboxes | None = None
        self._inode = 0
        self._next_attach_ns = 0
        self._attach()

    def __enter__(self: _C) -> _C:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._mailboxes:
            self._mailboxes.close()
        self._mailboxes, self._inode, self.live = None, 0, False

    def _exchange(self, command: Command, *rest: float) -> tuple[float, ...] | None:
        (x, y, z), (vx, vy, vz), orientation, gripper_m, buttons = command
        if not self.live and monotonic_ns() >= self._next_attach_ns:
            self._next_attach_ns = monotonic_ns() + _ATTACH_INTERVAL_NS
            try:
                self._attach()
            except OSError as error:  # a servo loop must go on holding its hardware
                warnings.warn(str(error), RuntimeWarning, stacklevel=3)
        if not self._mailboxes:
            return None
        self._mailboxes.send(x, y, z, vx, vy, vz, *orientation, gripper_m, buttons, *rest)
        values = self._mailboxes.receive()
        self.live = values is not None
        return values

    def _attach(self) -> None:
        """Map the file that is at the path now, if the daemon has made a new one."""
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_NOFOLLOW)
        except FileNotFoundError:
            return
        try:
            status = os.fstat(descriptor)
            if status.st_ino != self._inode and status.st_size > 0:
                self._claim(descriptor, status)
                self.close()
                self._mailboxes, self._inode = Mailboxes(descriptor, TO_CLIENT, TO_DAEMON), status.st_ino
        finally:
            os.close(descriptor)

    def _claim(self, descriptor: int, status: os.stat_result) -> None:
        if status.st_uid != os.geteuid() and self._path.parent.stat().st_mode & stat.S_IWOTH:
            raise OSError(f"{self._path}: another user made this port in a folder open to all")
        if problem := mismatch(descriptor, self._side):
            raise OSError(f"{self._path}: {problem}")
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"{self._path}: this port already has a client") from None


class OperatorClient(_Client):
    """For a handle's servo loop. The daemon keeps its force within the limits declared here."""

    def __init__(self, path: str | os.PathLike[str], *, max_force_n: float, max_slew_n_per_ms: float) -> None:
        if not (0 < max_force_n < math.inf and 0 < max_slew_n_per_ms < math.inf):
            raise ValueError("max_force_n and max_slew_n_per_ms must be positive numbers")
        self._rest = (*NO_FORCE, max_force_n, max_slew_n_per_ms)
        super().__init__(path, OPERATOR)

    def exchange(self, motion: Command) -> tuple[float, ...]:
        """Report the handle's motion; get the force (N) to push on the hand: zero without a daemon."""
        values = self._exchange(motion, *self._rest)
        return values[FORCE] if values else NO_FORCE


class RobotClient(_Client):
    """For a robot's servo loop."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._held: Command | None = None
        super().__init__(path, ROBOT)

    def exchange(self, pose: Command, force_n: Sequence[float]) -> Command:
        """Report the tool's pose and the force on it from the environment; get the target to follow.

        Without a daemon the target stands still: at the last one, or else at the first pose.
        """
        values = self._exchange(pose, *force_n, *NO_LIMITS)
        if values:
            self._held = Command(values[0:3], orientation=values[6:10], gripper_m=values[10])
            return Command(values[0:3], values[3:6], values[6:10], values[10], int(values[11]))
        if self._held is None or not math.isfinite(sum(self._held.position_m)):
            position_m, orientation = tuple(pose.position_m), tuple(pose.orientation)
            self._held = Command(position_m, orientation=orientation, gripper_m=pose.gripper_m)
        return self._held


def mismatch(descriptor: int, side: int) -> str | None:
    """Why an open file cannot serve as this side's port, if it cannot."""
    content = os.pread(descriptor, SIZE + 1, 0)
    magic, version, found_side = HEADER.unpack_from(content.ljust(HEADER.size))
    if magic == MAGIC and version != VERSION:
        return f"this port has layout version {version}, not {VERSION}"
    if magic != MAGIC or len(content) != SIZE:
        return "this file is not a device port"
    if found_side != side:
        return f"this port is for {'a robot' if found_side == ROBOT else 'an operator device'}"
    return None


if __name__ == "__main__":
    print(Path(__file__).resolve().parent)
