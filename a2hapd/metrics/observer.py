"""The tick process's handle on records, metrics and logs. Nothing here can hold up a tick.

    observer = Observer("operator", record=path, knows_true_force=False, metrics=":9471", info={...})
    row = next_row(stats, observer.rows)                       # in a kernel
    publish(observer.shared[0], stats, lateness_ns, work_ns)   # in a kernel, after each tick's rows
    observer.close()                                           # only what was published is kept

Under `loopback`, a child passes the descriptor that its parent's `Overview` gave it as `board`.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import cast

import numpy as np

from a2hapd.compiled import Array, dtype_of
from a2hapd.errors import UserError
from a2hapd.metrics.address import listen
from a2hapd.metrics.board import Board, Header, empty_board
from a2hapd.metrics.histogram import quantile_s
from a2hapd.metrics.record import RecordWriter, record_columns
from a2hapd.metrics.shared import Shared, Traffic
from a2hapd.metrics.side import FINISHED, Orders
from a2hapd.protocol.telemetry import LINK_DOWN, LINK_POOR, LINK_UP, Row
from a2hapd.safety.force import FORCE_STATES
from a2hapd.safety.motion import MOTION_STATES

RING_ROWS = 32768
_CLOSE_TIMEOUT_S = 30
_GROUP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT)
_LINK_STATES = {LINK_DOWN: "down", LINK_UP: "up", LINK_POOR: "poor"}
_SAFETY_STATES = {"operator": FORCE_STATES, "teleoperator": MOTION_STATES}


class _SideProcess:
    """Owns a board, and the process that reads it."""

    def __init__(
        self, header: Header, board: int | None, metrics: str | None, record: RecordWriter | None
    ) -> None:
        self._record = record
        with ExitStack() as on_failure, ExitStack() as handed_over:
            if record:
                on_failure.callback(record.close)
            listener = handed_over.enter_context(listen(metrics)).fileno() if metrics else None
            board = empty_board() if board is None else board
            handed_over.callback(os.close, board)
            self._board = Board.create(board, header)
            reader, self._log = os.pipe()
            handed_over.callback(os.close, reader)
            orders = Orders(board, listener, pickle.dumps(record) if record else None)
            inherited = [fd for fd in (board, listener, record.fd if record else None) if fd is not None]
            self._process = _spawn(orders, reader, inherited)
            on_failure.pop_all()
        os.set_blocking(self._log, False)

    def log(self, text: str) -> None:
        """One line for stderr. It is dropped if stderr has stopped taking lines."""
        with suppress(OSError):
            os.write(self._log, text.encode(errors="replace")[:4000] + b"\n")  # under PIPE_BUF: atomic

    def close(self) -> None:
        """Wait for the record and the log to be written. Raises `UserError` if the record has a gap."""
        with suppress(OSError):
            os.write(self._log, FINISHED)
        os.close(self._log)
        try:
            complaint = self._process.communicate(timeout=_CLOSE_TIMEOUT_S)[0].decode()
        except subprocess.TimeoutExpired:
            self._process.kill()
            complaint = self._process.communicate()[0].decode()
        if self._record:
            self._record.close()
            if complaint or self._process.returncode:
                raise UserError(complaint or "the record is incomplete: the process writing it was killed")


class Observer(_SideProcess):
    """For the role "operator" or "teleoperator". `info` becomes the labels of `a2hapd_info`."""

    def __init__(
        self,
        role: str,
        *,
        record: Path | None,
        knows_true_force: bool,
        metrics: str | None,
        info: dict[str, str],
        board: int | None = None,
    ) -> None:
        ring = ("rows", dtype_of(Row), (RING_ROWS if record else 1,))
        layout = np.dtype([("shared", dtype_of(Shared), (1,)), ring], align=True)
        columns = record_columns(true_force=knows_true_force, output=role == "operator")
        writer = RecordWriter(record, columns) if record else None
        states = {"link_state": _LINK_STATES, "safety_state": dict(enumerate(_SAFETY_STATES[role]))}
        super().__init__(Header(role, os.getpid(), info, states, layout), board, metrics, writer)
        self.shared = cast(Array[Shared], self._board.array("shared"))
        self.rows = cast(Array[Row], self._board.array("rows"))

    def timing(self) -> dict[str, float]:
        """For the summary: `lateness_p50_us`, `_p99_us`, `_p999_us`, `_max_us`, and the same for `work`."""
        shares = {"p50": 0.5, "p99": 0.99, "p999": 0.999, "max": 1.0}
        return {
            f"{name}_{label}_us": round(quantile_s(durations.counts, share) * 1e6, 2)
            for name, durations in (("lateness", self.shared[0].lateness), ("work", self.shared[0].work))
            for label, share in shares.items()
        }


class RelayObserver(_SideProcess):
    """The relay writes its totals straight into `traffic`: commands at 0, forces at 1."""

    def __init__(self, *, metrics: str | None, info: dict[str, str], board: int | None = None) -> None:
        layout = np.dtype([("shared", dtype_of(Traffic), (2,))], align=True)
        super().__init__(Header("relay", os.getpid(), info, {}, layout), board, metrics, None)
        self.traffic = cast(Array[Traffic], self._board.array("shared"))


def _spawn(orders: Orders, log_reader: int, inherited: list[int]) -> "subprocess.Popen[bytes]":
    # The child inherits the mask and keeps it: a signal to the whole group must not cut the record short.
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, _GROUP_SIGNALS)
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "a2hapd.metrics.side", pickle.dumps(tuple(orders)).hex()],
            stdin=log_reader,
            stdout=subprocess.PIPE,
            pass_fds=inherited,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
