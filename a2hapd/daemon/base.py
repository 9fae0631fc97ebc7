"""What both daemons do around their ticks: start, look after the link, stop, and sum up."""

import asyncio
import hashlib
import signal
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from typing import Any, ClassVar

import numpy as np
import uvloop

from a2hapd import __version__
from a2hapd.codec.model import load_model
from a2hapd.config import Config
from a2hapd.daemon.link import Link
from a2hapd.daemon.notify import Notifier
from a2hapd.daemon.realtime import enter_realtime
from a2hapd.daemon.timer import Timer
from a2hapd.errors import UserError
from a2hapd.metrics.observer import Observer
from a2hapd.protocol.payload import terms_of
from a2hapd.protocol.telemetry import LINK_DOWN, LINK_POOR, LINK_UP, Stats
from a2hapd.traces.trace import Trace

_CHORE_NS = 9_500_000  # every tenth tick
_LINK_NEWS = {LINK_DOWN: "link down", LINK_UP: "link up", LINK_POOR: "link too poor: the force is faded out"}


class Daemon(ABC):
    """Building one takes all that it needs, or raises `UserError`; `resources` gives it all back."""

    role: ClassVar[str]
    peer: ClassVar[str]
    stats: Stats

    def __init__(self, config: Config, trace: Trace | None, resources: ExitStack, board: int | None) -> None:
        if trace is None and not config.max_silence_ms:
            raise UserError(
                "--max-silence-ms 0 is refused with a live device: a dead peer would go unnoticed"
            )
        self.config, self.trace = config, trace
        self.ticks = config.duration_ticks or (len(trace) if trace else None)
        self.models, fingerprint = load_model(
            config.model_in_use, config.estimator_in_use, config.engine, config.weber
        )
        self.notes = {"trace": hashlib.sha256(trace.force_n.data).hexdigest()[:16] if trace else ""}
        self._notifier = Notifier()
        terms = terms_of(config, fingerprint)
        self.link = resources.enter_context(closing(Link(config, self.role, terms, dict(self.notes))))
        info = {name: str(terms[name]) for name in ("policy", "estimator", "model")}
        self.observer = Observer(
            self.role,
            record=config.record,
            knows_true_force=self.role == "teleoperator" or trace is not None,
            metrics=config.metrics,
            info=info | {"version": __version__, "engine": config.engine},
            board=board,
        )
        resources.callback(self.observer.close)
        self.timer = resources.enter_context(closing(Timer()))
        self.chore_ns = 0
        self.stopping = False
        self._supervised = board is not None
        self._loop = uvloop.new_event_loop()
        resources.callback(self._loop.close)
        self._failure: BaseException | None = None
        self._logged_state, self._mismatch, self._rejected = LINK_DOWN, "", 0

    @abstractmethod
    def on_timer(self) -> None: ...

    @abstractmethod
    def on_readable(self) -> None: ...

    @abstractmethod
    def wind_down(self) -> None:
        """Make this tick the last; the device is then brought to rest, and `finish` called."""

    def run(self) -> None:
        loop = self._loop
        loop.set_exception_handler(self._fail)
        loop.add_reader(self.timer.fileno(), self.on_timer)
        loop.add_reader(self.link.transport.fileno(), self.on_readable)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._stop)
        missing = enter_realtime(self.config.realtime)
        if not self._supervised:
            how = "waiting for" if self.config.bind else "calling"
            self.observer.log(f"ready: {how} the {self.peer} at {self.link.url}")
        if not self._supervised or self.role == "operator":
            for line in missing:
                self.observer.log(line)
        self._notifier.ready()
        self._ready_ns = time.monotonic_ns()
        loop.call_soon(self.on_timer)
        loop.run_forever()
        self._notifier.stopping()
        if self._failure:
            raise self._failure

    def finish(self) -> None:
        self._loop.remove_reader(self.timer.fileno())
        self._loop.remove_reader(self.link.transport.fileno())
        self._loop.stop()

    def do_chores(self, now_ns: int, link_state: int) -> None:
        """Call from the tick once `chore_ns` has come."""
        self.chore_ns = now_ns + _CHORE_NS
        channel = self.link.channel
        self._notifier.feed(now_ns)
        self.link.call_peer(now_ns)
        if channel.rejected != self._rejected:
            self.stats.rejected_packets += channel.rejected - self._rejected
            self._rejected = channel.rejected
        if link_state != self._logged_state and not self._supervised:
            self.observer.log(_LINK_NEWS[link_state])
        self._logged_state = link_state
        if not channel.generation:
            self._expect_peer(now_ns)
        elif channel.mismatch and channel.mismatch != self._mismatch:
            self._mismatch = channel.mismatch
            self.observer.log(f"refused a new {self.peer}: {channel.mismatch}")

    def _expect_peer(self, now_ns: int) -> None:
        if self.link.channel.mismatch:
            raise UserError(f"the two sides do not match: {self.link.channel.mismatch}")
        if self.config.connect and 0 < self.config.connect_timeout_s < (now_ns - self._ready_ns) / 1e9:
            raise UserError(
                f"no {self.peer} answered at {self.link.url} within {self.config.connect_timeout_s:g} s: "
                "it is not running there, cannot be reached, or has another key"
            )

    def _stop(self) -> None:
        if not self.stopping:
            self.stopping = True
            self.wind_down()

    def _fail(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        self._failure = self._failure or context.get("exception") or RuntimeError(context["message"])
        self.finish()


def field_view(structs: Any, *path: str) -> Any:
    """A field of the one struct in an array, as a plain array: fast enough to use on every tick."""
    view = np.asarray(structs)
    for name in path:
        view = view[name]
    return view[0] if view.ndim > 1 else view
