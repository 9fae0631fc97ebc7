"""One of `loopback`'s processes. Orders come on stdin, and news goes back on stdout, both pickled."""

import ctypes
import os
import pickle
import signal
import sys
from contextlib import ExitStack
from typing import Any, BinaryIO

from a2hapd.errors import UserError

_PR_SET_PDEATHSIG = 1


def _tell(parent: BinaryIO, news: object) -> None:
    parent.write(pickle.dumps(news))


def _run(parent: BinaryIO, role: str, orders: dict[str, Any]) -> None:
    if role == "relay":
        from a2hapd.daemon.relay import run_relay

        _tell(parent, run_relay(**orders))
        return
    from a2hapd.daemon.run import open_daemon, summarise

    daemon = None
    try:
        with ExitStack() as resources:
            daemon = open_daemon(role, orders["config"], resources, orders["board"])
            _tell(parent, daemon.ticks)
            daemon.run()
    finally:
        if daemon:
            _tell(parent, summarise(daemon))


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # even a killed parent leaves no one behind
    parent = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # a device may print
    try:
        _run(parent, *pickle.load(sys.stdin.buffer))
    except BrokenPipeError:
        pass
    except (UserError, OSError) as error:
        _tell(parent, error)


if __name__ == "__main__":
    main()
