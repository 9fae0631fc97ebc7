"""The radio model in real time, between two daemons. It holds no key, and sees only ciphertext."""

import select
import signal
import time
from contextlib import ExitStack, closing

from a2hapd.daemon.notify import Notifier
from a2hapd.daemon.realtime import enter_realtime
from a2hapd.daemon.timer import Timer
from a2hapd.host import RealtimeSettings
from a2hapd.metrics.observer import RelayObserver
from a2hapd.ran.radio import Radio
from a2hapd.ran.relay import Lane
from a2hapd.ran.settings import Profile
from a2hapd.transport.interface import Transport
from a2hapd.transport.opening import open_transport

_PUBLISH_EVERY_NS = 50_000_000
_NEW_PEER_AFTER_NS = 200_000_000
_BURST_DATAGRAMS = 64

Address = tuple[str, bool]  # a URL, and whether to bind it


class _Side:
    """A daemon's socket, and the lane that its datagrams enter."""

    def __init__(self, transport: Transport, bind: bool, lane: Lane) -> None:
        self.transport, self.lane = transport, lane
        self.send = transport.send if bind else transport.dial
        self.heard_ns: int | None = None


class _Relay:
    def __init__(self, sides: list[_Side], observer: RelayObserver) -> None:
        self._sides, self._observer = sides, observer
        self._started_ns: int | None = None  # the model starts once both daemons have been heard
        self._running = True

    def stop(self, *_: object) -> None:
        self._running = False

    def run(self, timer: Timer, notifier: Notifier) -> None:
        waiting = select.poll()
        for descriptor in (timer.fileno(), *(side.transport.fileno() for side in self._sides)):
            waiting.register(descriptor, select.POLLIN)
        publish_ns = 0
        while self._running:
            self._deliver()
            flooded = [self._receive(side) for side in self._sides]  # after the sends, which hide arrivals
            now_ns = time.monotonic_ns()
            if now_ns >= publish_ns:
                publish_ns = now_ns + _PUBLISH_EVERY_NS
                self._publish(now_ns)
                notifier.feed(now_ns)
            start_ns = self._started_ns or 0
            wake_ns = start_ns + min(side.lane.next_due_ns(publish_ns - start_ns) for side in self._sides)
            if wake_ns > now_ns and not any(flooded):
                timer.arm(wake_ns)
                waiting.poll()
        self._publish(time.monotonic_ns())

    def _deliver(self) -> None:
        elapsed_ns = time.monotonic_ns() - (self._started_ns or 0)
        for source, target in (self._sides, self._sides[::-1]):
            while (datagram := source.lane.take_due(elapsed_ns)) is not None:
                target.send(datagram)

    def _receive(self, side: _Side) -> bool:
        """True if more is waiting."""
        for _ in range(_BURST_DATAGRAMS):
            datagram = side.transport.receive()
            if datagram is None:
                return False
            if datagram:
                now_ns = time.monotonic_ns()
                # Without a key, a restarted daemon is known only by the silence before it.
                if side.heard_ns is None or now_ns - side.heard_ns > _NEW_PEER_AFTER_NS:
                    side.transport.trust_sender()
                side.heard_ns, other = now_ns, self._sides[side is self._sides[0]]
                if other.heard_ns is None:
                    other.send(datagram)
                else:
                    self._started_ns = self._started_ns or now_ns
                    side.lane.offer(datagram, now_ns - self._started_ns)
        return True

    def _publish(self, now_ns: int) -> None:
        for index, side in enumerate(self._sides):
            side.lane.pass_time(now_ns - (self._started_ns or now_ns))
            traffic = self._observer.traffic[index]
            for name, count in side.lane.totals().items():
                setattr(traffic, name, count)


def run_relay(
    operator: Address,
    teleoperator: Address,
    profile: Profile,
    *,
    name: str,
    seed: int,
    metrics: str | None,
    realtime: RealtimeSettings,
    board: int | None = None,
) -> dict[str, dict[str, int]]:
    """Relay until SIGINT or SIGTERM; return each direction's totals."""
    notifier = Notifier()
    lanes = {direction: Lane(Radio(profile, direction, seed)) for direction in ("downlink", "uplink")}
    with ExitStack() as stack:
        sides = [
            _Side(stack.enter_context(closing(open_transport(url, bind))), bind, lane)
            for (url, bind), lane in zip((operator, teleoperator), lanes.values(), strict=True)
        ]
        observer = RelayObserver(metrics=metrics, info={"profile": name}, board=board)
        stack.callback(observer.close)
        relay = _Relay(sides, observer)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, relay.stop)
        missing = enter_realtime(realtime)
        if board is None:  # under loopback, the parent does the talking
            for line in (
                f"ready: relaying between {operator[0]} and {teleoperator[0]} through {name}",
                *missing,
            ):
                observer.log(line)
        notifier.ready()
        relay.run(stack.enter_context(closing(Timer())), notifier)
        notifier.stopping()
    return {direction: lane.totals() for direction, lane in lanes.items()}
