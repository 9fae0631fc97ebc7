"""A board: one process's numbers in anonymous shared memory, under a header that describes them.

The header lets a reader use the board without importing the structs, and so without numba.
"""

import mmap
import os
import pickle
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_HEADER_BYTES = 16384
_MAGIC = b"a2hapd\0\1"


@dataclass(frozen=True)
class Header:
    role: str
    pid: int
    info: dict[str, str]
    states: dict[str, dict[int, str]]  # for each of the stats' state fields, the name of each value
    layout: np.dtype[Any]  # the fields "shared" and, for a daemon, "rows"


def empty_board() -> int:
    """A file descriptor for a board that this process or a child will create."""
    return os.memfd_create("a2hapd-board")


class Board:
    def __init__(self, fd: int, header: Header) -> None:
        self.header = header
        size = _HEADER_BYTES + header.layout.itemsize
        memory = mmap.mmap(fd, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self._arrays = np.frombuffer(memory, header.layout, 1, _HEADER_BYTES)

    @classmethod
    def create(cls, fd: int, header: Header) -> Self:
        os.ftruncate(fd, _HEADER_BYTES + header.layout.itemsize)
        os.pwrite(fd, pickle.dumps(header), len(_MAGIC))
        os.pwrite(fd, _MAGIC, 0)
        return cls(fd, header)

    @classmethod
    def attach(cls, fd: int) -> Self | None:
        """None until the writer has created it."""
        if os.pread(fd, len(_MAGIC), 0) != _MAGIC:
            return None
        return cls(fd, pickle.loads(os.pread(fd, _HEADER_BYTES, len(_MAGIC))))

    def array(self, name: str) -> NDArray[Any]:
        """The live array, whose elements have their fields as attributes."""
        array: NDArray[Any] = self._arrays[name][0]
        return array.view(np.dtype((np.record, array.dtype)))

    def stats(self) -> Any:
        """A copy of a daemon's `Stats`, all from one tick."""
        shared = self.array("shared")
        published, slots = shared["published"], shared["stats"][0]
        while True:
            before = int(published[0])
            copy = slots.copy()
            if published[0] == before:
                return copy.view(np.recarray)[before % 2]

    def is_realtime(self) -> bool:
        try:
            return os.sched_getscheduler(self.header.pid) & ~os.SCHED_RESET_ON_FORK == os.SCHED_FIFO
        except ProcessLookupError:
            return False
