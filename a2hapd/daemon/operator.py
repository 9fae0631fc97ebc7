"""The operator's endpoint between a device and a socket, on a 1 kHz timer."""

import math
from contextlib import ExitStack, closing
from time import monotonic_ns

from a2hapd.codec.predictor import Model
from a2hapd.compiled import Array, Ints, allocate, kernel, specialise
from a2hapd.config import Config
from a2hapd.daemon.base import Daemon, field_view
from a2hapd.devices.mapping import fit_to_handle, map_operator_device
from a2hapd.devices.registry import open_operator_device
from a2hapd.metrics.shared import Shared, publish
from a2hapd.protocol.operator import Operator, configure_operator, receive_force, run_tick
from a2hapd.protocol.telemetry import Row
from a2hapd.protocol.wire import FIRST_TICK
from a2hapd.safety.force import restart_ramp
from a2hapd.traces.playlist import endless
from a2hapd.units import TICK_NS

# After a longer stall a device's watchdog has dropped the force. The ticks missed are computed, but
# neither felt nor sent, and the force ramps back in.
_STALL_TICKS = 13
_CATCH_UP_TICKS = 200  # at a time, so that signals and the socket get their turn


@kernel
def _receive(operators: Array[Operator], words: Ints, now_ns: int) -> None:
    receive_force(operators[0], words, now_ns)


@kernel
def _tick(operators: Array[Operator], models: Array[Model], rows: Array[Row], stalled: bool) -> int:
    if stalled:
        restart_ramp(operators[0].force_stage)
    run_tick(operators[0], models[0], rows)
    return operators[0].packet.size


@kernel
def _publish(operators: Array[Operator], shared: Array[Shared], lateness_ns: int, work_ns: int) -> bool:
    operator = operators[0]
    counted = 0 < operator.tick <= operator.end_tick
    operator.stats.late_ticks += counted and lateness_ns > TICK_NS
    publish(shared[0], operator.stats, lateness_ns if counted else -1, work_ns if counted else -1)
    return operator.finished


class OperatorDaemon(Daemon):
    role, peer = "operator", "teleoperator"

    def __init__(self, config: Config, resources: ExitStack, board: int | None = None) -> None:
        hardware = resources.enter_context(ExitStack())
        handle = hardware.enter_context(closing(open_operator_device(config.device)))
        self._device = device = map_operator_device(handle, config.mapping)
        super().__init__(config, device.trace, resources, board)
        self._operators = operators = allocate(Operator)
        settings = fit_to_handle(config, device, config.mapping)
        configure_operator(operators[0], settings, self.ticks, live=device.trace is None)
        self.stats = operators[0].stats
        self._command, self._true_n = field_view(operators, "command"), field_view(operators, "true_n")
        self._output_n = field_view(operators, "force_stage", "output_n")
        self._words = field_view(operators, "packet", "words")
        self._link_state = field_view(operators, "stats", "link_state")
        self._trace_forces_n = endless([device.trace]).force_n if device.trace else None
        self._knows_true_force = False
        self._session = 0
        self._next_tick, self._due_ns = FIRST_TICK, 0
        self._receive = specialise(_receive, operators, self._words, 0)
        self._tick = specialise(_tick, operators, self.models, self.observer.rows, False)
        self._publish = specialise(_publish, operators, self.observer.shared, 0, 0)
        resources.callback(hardware.close)  # first, however the run ends: the record can take its time

    def on_readable(self) -> None:
        while (words := self.link.receive(now_ns := monotonic_ns())) is not None:
            self._receive(self._operators, words, now_ns)

    def on_timer(self) -> None:
        self.timer.clear()
        self.on_readable()
        now_ns = monotonic_ns()
        if self.link.channel.generation != self._session:
            self._begin_session(now_ns)
        if not self._session:
            self._wait_for_peer(now_ns)
        elif now_ns >= self._due_ns:
            overdue_ticks = (now_ns - self._due_ns) // TICK_NS
            for _ in range(min(overdue_ticks, _CATCH_UP_TICKS) + 1):
                self._run_tick(overdue_ticks > _STALL_TICKS)
        if now_ns >= self.chore_ns:
            self.do_chores(now_ns, self._link_state[0])
        self.on_readable()

    def _run_tick(self, stalled: bool) -> None:
        started_ns, tick = monotonic_ns(), self._next_tick
        self._device.read(tick, self._command)
        if self._knows_true_force and self._trace_forces_n is not None:
            self._true_n[...] = self._trace_forces_n[tick % len(self._trace_forces_n)]
        size = self._tick(self._operators, self.models, self.observer.rows, stalled)
        if not stalled:
            self.link.send(self._words[:size], 1)
        self._device.write(self._output_n)
        lateness_ns, work_ns = started_ns - self._due_ns, monotonic_ns() - started_ns
        self._next_tick += 1
        self._due_ns += TICK_NS
        if self._publish(self._operators, self.observer.shared, lateness_ns, work_ns):
            self.finish()

    def _wait_for_peer(self, now_ns: int) -> None:
        """The device is served from the start, with no force, so that its watchdog sees a live daemon."""
        self._device.read(FIRST_TICK, self._command)
        self._device.write(self._output_n)
        self._publish(self._operators, self.observer.shared, 0, 0)
        self.timer.arm(now_ns + TICK_NS)

    def _begin_session(self, now_ns: int) -> None:
        """Ticks start with the first session, and run on through all that follow."""
        if not self._session:
            self._due_ns = now_ns
            self._operators[0].origin_ns = now_ns - FIRST_TICK * TICK_NS
            self.timer.arm(now_ns + TICK_NS, TICK_NS)
        self._session = self.link.channel.generation
        self._knows_true_force = self.link.channel.peer_notes.get("trace") == self.notes["trace"]
        self._true_n[...] = math.nan

    def wind_down(self) -> None:
        if self._next_tick <= 0:
            self.finish()
        self._operators[0].end_tick = min(self._operators[0].end_tick, self._next_tick)
