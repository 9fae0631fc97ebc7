"""Moves rows from a board's ring to the record, on a thread of the side process."""

import threading
from collections.abc import Callable

import numpy as np

from a2hapd.errors import UserError
from a2hapd.metrics.board import Board
from a2hapd.metrics.record import RecordWriter

_PERIOD_S = 0.1
_FINISH_TIMEOUT_S = 20


class Recorder:
    def __init__(self, board_fd: int, writer: RecordWriter, log: Callable[[bytes], None]) -> None:
        board = Board.attach(board_fd)
        assert board is not None
        self._board, self._writer, self._log = board, writer, log
        self._ring, self._lost = board.array("rows"), board.array("shared")["rows_lost"]
        # The tick fills slots before it publishes their count, so the oldest slots are not to be trusted.
        self._trusted_rows = len(self._ring) * 3 // 4
        self._taken = 0
        self._failure = ""
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self) -> str:
        """Write what is left. Returns what is wrong with the record, if anything."""
        self._finishing.set()
        self._thread.join(_FINISH_TIMEOUT_S)
        if self._thread.is_alive():
            return "the record is incomplete: its disk stopped answering"
        if self._lost[0]:
            return f"{self._failure or 'the record fell behind the ticks'}; {self._lost[0]} rows are missing"
        return ""

    def _run(self) -> None:
        while not self._finishing.wait(_PERIOD_S):
            self._drain()
        self._drain()

    def _drain(self) -> None:
        end = int(self._board.stats().rows_written)
        start = max(self._taken, end - self._trusted_rows)
        rows = self._ring[np.arange(start, end) % len(self._ring)]
        rows = rows[max(0, self._board.stats().rows_written - self._trusted_rows - start) :]
        missing, self._taken = end - self._taken, end
        if not self._failure:
            try:
                self._writer.write(rows)
                missing -= len(rows)
            except UserError as error:
                self._failure = str(error)
                self._log(f"warning: {error}; the link carries on without it\n".encode(errors="replace"))
        self._lost[0] += missing
