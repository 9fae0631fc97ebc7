"""The side process: writes the record and the log, and serves metrics, each on its own thread.

Its standard input is the tick process's log. When that closes, however the tick process ended, it
finishes the record and exits. What is wrong with the record goes to standard output.
"""

import os
import pickle
import queue
import socket
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

FINISHED = b"\0\n"  # the log's last line, unless the tick process was killed

_NICENESS = 5
_LOG_BACKLOG_LINES = 1000
_LOG_TIMEOUT_S = 1


class Orders(NamedTuple):
    board: int
    listener: int | None
    record: bytes | None  # a pickled RecordWriter, whose descriptor is inherited


class _Log:
    def __init__(self) -> None:
        self._lines: queue.Queue[bytes | None] = queue.Queue(_LOG_BACKLOG_LINES)
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def add(self, line: bytes | None) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(line)

    def close(self) -> None:
        self.add(None)
        self._thread.join(_LOG_TIMEOUT_S)

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(2, line)


def main(orders: Orders) -> None:
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # never preempts on waking
    os.nice(_NICENESS)
    log = _Log()
    # Imported only if needed: a daemon that neither records nor serves pays for a bare interpreter.
    recorder = server = None
    if orders.record is not None:
        from a2hapd.metrics.recorder import Recorder

        recorder = Recorder(orders.board, pickle.loads(orders.record), log.add)
    if orders.listener is not None:
        from a2hapd.metrics.server import MetricsServer

        server = MetricsServer(socket.socket(fileno=orders.listener), [orders.board])

    line = b""
    for line in sys.stdin.buffer:
        if line != FINISHED:
            log.add(line)

    if server:
        server.close(linger=line == FINISHED)  # else a restarted daemon is about to need the port
    complaint = recorder.finish() if recorder else ""
    log.close()
    with suppress(OSError):
        os.write(1, complaint.encode(errors="replace"))


if __name__ == "__main__":
    main(Orders(*pickle.loads(bytes.fromhex(sys.argv[1]))))
