"""Lets `loopback` watch its children, and serve the metrics of all of them on its one port.

The parent makes an empty board for each child and hands down its descriptor:

    overview = Overview(["operator", "teleoperator", "relay"], metrics)   # a taken port fails here
    subprocess.Popen(..., pass_fds=[overview.boards["operator"]])         # and tells it the number
    Observer("operator", ..., metrics=None, board=that_number)            # in the child
    overview.stats("teleoperator")                                        # for progress
    overview.close()                                                      # once the children have ended
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from a2hapd.metrics.address import listen
from a2hapd.metrics.board import Board, empty_board

if TYPE_CHECKING:
    from a2hapd.protocol.telemetry import Stats


class Overview:
    def __init__(self, roles: Sequence[str], metrics: str | None) -> None:
        self.boards = {role: empty_board() for role in roles}
        self._attached: dict[str, Board | None] = {}
        self._server = None
        if metrics:
            from a2hapd.metrics.server import MetricsServer  # prometheus-client, only if asked for

            self._server = MetricsServer(listen(metrics), list(self.boards.values()))

    def stats(self, role: str) -> "Stats | None":
        """A daemon's latest totals, also after it has ended. None until it has started."""
        board = self._attached[role] = self._attached.get(role) or Board.attach(self.boards[role])
        return board.stats() if board else None

    def close(self) -> None:
        if self._server:
            self._server.close(linger=True)
        for fd in self.boards.values():
            os.close(fd)
