"""Both daemons, and the radio relay if asked for, as processes on this host."""

import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from a2hapd.config import Config
from a2hapd.errors import UserError
from a2hapd.metrics.overview import Overview
from a2hapd.protocol.keys import create_key_file
from a2hapd.ran.profile import load_profile

_STOP_TIMEOUT_S = 40


@dataclass(frozen=True)
class Setup:
    transport: str
    operator_device: str | None
    robot_device: str | None
    ran: str | None
    seed: int


class _Child:
    def __init__(self, role: str, orders: dict[str, Any]) -> None:
        self.role = role
        self.ticks: int | None = None
        self.summary: dict[str, Any] = {}
        self.error: Exception | None = None
        self.ended = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "a2hapd.daemon.child"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[orders["board"]],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C reaches the parent alone, which stops its children in order
        )
        with cast(IO[bytes], self._process.stdin) as pipe:
            pipe.write(pickle.dumps((role, orders)))
        self._news = cast(IO[bytes], self._process.stdout)

    @property
    def failed(self) -> bool:
        return bool(self.error or self._process.returncode)

    def fileno(self) -> int:
        return self._news.fileno()

    def listen(self) -> None:
        try:
            news = pickle.load(self._news)
        except EOFError:
            self.ended = True
            if (status := self._process.wait()) not in (0, -signal.SIGTERM):
                self.error = self.error or UserError(f"the {self.role} ended with status {status}")
            return
        if isinstance(news, Exception):
            self.error = news
        elif isinstance(news, dict):
            self.summary = news
        else:
            self.ticks = news

    def close(self) -> None:
        self._process.terminate()
        while not self.ended and select.select([self], [], [], _STOP_TIMEOUT_S)[0]:
            self.listen()
        self._process.kill()
        self._process.wait()
        self._news.close()


def run_loopback(
    config: Config, setup: Setup, show_progress: Callable[[int, int | None], None]
) -> tuple[dict[str, Any], Exception | None]:
    """The summary, empty if no tick was played, and what went wrong, if anything did."""
    interruptions: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: interruptions.append(number))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2hapd-")))
        orders = _write_orders(config, setup, folder)
        overview = stack.enter_context(closing(Overview(list(orders), config.metrics)))
        children = {
            role: stack.enter_context(closing(_Child(role, order | {"board": overview.boards[role]})))
            for role, order in orders.items()
        }  # closed in reverse: the operator first, so that it can tell the teleoperator its last tick
        operator = children["operator"]
        while not (interruptions or operator.ended or any(child.failed for child in children.values())):
            for child in select.select([c for c in children.values() if not c.ended], [], [], 0.2)[0]:
                child.listen()
            if stats := overview.stats("operator"):
                show_progress(int(stats.ticks), operator.ticks)
    errors = [child.error for child in children.values() if child.error]
    summary = _merge(operator.summary, children["teleoperator"].summary)
    if summary and setup.ran:
        summary |= {"ran": setup.ran, "relay": children["relay"].summary}
    return summary, errors[0] if errors and (summary or not interruptions) else None


def _write_orders(config: Config, setup: Setup, folder: Path) -> dict[str, dict[str, Any]]:
    create_key_file(folder / "key")  # keeps out this host's other users
    shared = {
        "key_file": folder / "key",
        "metrics": None,
        "connect_timeout_s": 0,
        "bind": None,
        "connect": None,
    }
    robot_url = operator_url = _free_url(setup.transport, folder / "robot")
    orders: dict[str, dict[str, Any]] = {}
    if setup.ran:
        operator_url = _free_url(setup.transport, folder / "relay")
        orders["relay"] = {
            "operator": (operator_url, True),
            "teleoperator": (robot_url, False),
            "profile": load_profile(setup.ran),
            "name": setup.ran,
            "seed": setup.seed,
            "metrics": None,
            "realtime": config.realtime,
        }
    robot = {"bind": robot_url, "device": setup.robot_device, "record": None}
    operator = {"connect": operator_url, "device": setup.operator_device}
    orders["teleoperator"] = {"config": config.model_copy(update=shared | robot)}
    orders["operator"] = {"config": config.model_copy(update=shared | operator)}
    return orders


def _free_url(transport: str, path: Path) -> str:
    if transport == "ipc":
        return f"ipc://{path}"
    with socket.socket(type=socket.SOCK_STREAM if transport == "tcp" else socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"{transport}://127.0.0.1:{probe.getsockname()[1]}"


def _merge(operator: dict[str, Any], teleoperator: dict[str, Any]) -> dict[str, Any]:
    """The operator's view of what it played and when, with the teleoperator's count of what it sent."""
    if not (operator.get("ticks") and teleoperator):
        return {}
    sent = ("force_packets", "force_bytes", "updates", "resyncs", "digest_mismatches")
    summed = ("late_ticks", "late_packets", "rejected_packets")
    return (
        teleoperator
        | operator
        | {name: teleoperator[name] for name in sent}
        | {name: operator[name] + teleoperator[name] for name in summed}
        | {name: max(operator[name], teleoperator[name]) for name in operator if name.endswith("_us")}
    )
