"""Serves the metrics of some boards over HTTP."""

import socket
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Metric, MetricsHandler

from a2hapd.metrics.board import Board
from a2hapd.metrics.families import collect

_LINGER_S = 2.0
_CLIENT_TIMEOUT_S = 5


class MetricsServer:
    def __init__(self, listener: socket.socket, board_fds: Sequence[int]) -> None:
        self._boards: dict[int, Board | None] = dict.fromkeys(board_fds)
        self._scraped_at_s = -_LINGER_S  # when the latest scrape to be answered began
        self._answered = threading.Condition()
        registry = CollectorRegistry()
        registry.register(self)
        server = self

        class Handler(MetricsHandler):
            timeout = _CLIENT_TIMEOUT_S

            def handle(self) -> None:
                with suppress(OSError):  # a client that left
                    super().handle()

            def do_GET(self) -> None:
                began_s = time.monotonic()
                super().do_GET()
                with server._answered:
                    server._scraped_at_s = began_s
                    server._answered.notify()

        Handler.registry = registry
        self._http = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
        self._http.socket.close()
        self._http.socket = listener
        threading.Thread(target=self._http.serve_forever, args=(0.1,), daemon=True).start()

    def collect(self) -> Iterable[Metric]:
        self._boards = {fd: board or Board.attach(fd) for fd, board in self._boards.items()}
        return collect([board for board in self._boards.values() if board])

    def close(self, *, linger: bool) -> None:
        """With `linger`, someone who is scraping gets one more chance, so that they see the final totals."""
        ended_s = time.monotonic()
        with self._answered:
            if linger and self._scraped_at_s > ended_s - _LINGER_S:
                self._answered.wait_for(lambda: self._scraped_at_s > ended_s, _LINGER_S)
        self._http.shutdown()
        self._http.server_close()
