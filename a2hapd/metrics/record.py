"""Writes rows of `telemetry.Row` as a CSV record."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from a2hapd.errors import UserError
from a2hapd.units import TICK_S

_CHUNK_ROWS = 4096  # few enough to stay in the processor's cache
_LARGEST = 1e12  # with its decimals, still an int64


class Column(NamedTuple):
    """One field of a row; a vector makes three columns of the file."""

    header: str
    field: str
    decimals: int
    scale: float = 1.0


def record_columns(*, true_force: bool, output: bool) -> list[Column]:
    """With `true_force`, the record is also a trace. `output` is the force after the safety stage."""
    trace = [
        Column("time", "tick", 3, TICK_S),
        Column("pos_x,pos_y,pos_z", "position_m", 6),
        Column("vel_x,vel_y,vel_z", "velocity_m_s", 5),
        Column("force_x,force_y,force_z", "force_n", 4),
    ]
    return [
        Column("tick", "tick", 0),
        *(trace if true_force else []),
        Column("shown_x,shown_y,shown_z", "shown_n", 4),
        *([Column("output_x,output_y,output_z", "output_n", 4)] if output else []),
        Column("sigma", "sigma_n", 4),
        Column("packets", "packets", 0),
        Column("link_state", "link_state", 0),
    ]


class RecordWriter:
    """`with RecordWriter(path, record_columns(...)) as record: record.write(rows[:count])`.

    A bad path fails at once. An earlier file stays as it was until there is a row to replace it with.
    """

    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self._path, self._columns = path, columns
        self._is_new = not os.path.lexists(path)
        self._size = 0
        try:
            # Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
            self.fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666)
        except OSError as error:
            raise self._failure(error) from None
        os.set_blocking(self.fd, True)

    def write(self, rows: Any) -> None:
        """Append an array of rows. If that fails, the file still ends with a whole row."""
        table = np.asarray(rows)
        for start in range(0, len(table), _CHUNK_ROWS):
            text = _format_rows(table[start : start + _CHUNK_ROWS], self._columns)
            try:
                self._append(text)
            except OSError as error:
                with suppress(OSError):
                    self._cut()
                raise self._failure(error) from None

    def close(self) -> None:
        status = os.fstat(self.fd)
        os.close(self.fd)
        if self._is_new and not status.st_size:
            self._path.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _append(self, text: bytes) -> None:
        if not self._size:
            self._cut()
            text = ",".join(column.header for column in self._columns).encode() + b"\n" + text
        unwritten = memoryview(text)
        while unwritten:
            unwritten = unwritten[os.write(self.fd, unwritten) :]
        self._size += len(text)

    def _cut(self) -> None:
        if stat.S_ISREG(os.fstat(self.fd).st_mode):
            os.ftruncate(self.fd, self._size)

    def _failure(self, error: OSError) -> UserError:
        return UserError(f"cannot write the record {self._path}: {error.strerror}")


def _format_rows(rows: NDArray[Any], columns: Sequence[Column]) -> bytes:
    """Digit by digit over whole columns: several times faster than formatting each number."""
    blocks = []
    for column in columns:
        values = np.ascontiguousarray(rows[column.field].reshape(len(rows), -1).T) * column.scale
        blocks.append(_characters(values, column.decimals).reshape(-1, len(rows)))
    text = np.concatenate(blocks)
    text[-1] = ord("\n")
    return text.T.tobytes().translate(None, b"\0")


def _characters(values: NDArray[np.float64], decimals: int) -> NDArray[np.uint8]:
    """Indexed by axis, place in the cell, and row. A cell ends in a comma; unused places are zero."""
    known = np.abs(values) < _LARGEST
    steps = np.rint(np.where(known, values, 0) * 10**decimals).astype(np.int64)
    rest = np.abs(steps)
    digits = max(len(str(rest.max())), decimals + 1)
    text = np.zeros((len(values), digits + 3, values.shape[1]), np.uint8)
    text[:, 0] = (steps < 0) * np.uint8(ord("-"))
    for digit in range(digits):
        higher = rest // 10
        character = (rest - higher * 10).astype(np.uint8) + np.uint8(ord("0"))
        if digit > decimals:
            character *= rest > 0
        text[:, -2 - digit - (digit >= decimals)] = character
        rest = higher
    if decimals:
        text[:, -2 - decimals] = ord(".")
    if not known.all():
        text.transpose(0, 2, 1)[~known] = np.frombuffer(b"nan".ljust(digits + 3, b"\0"), np.uint8)
    text[:, -1] = ord(",")
    return text
