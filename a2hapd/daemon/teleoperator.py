"""The teleoperator's endpoint between a socket and a robot. It steps as commands arrive, or on a timer."""

import time
from contextlib import ExitStack, closing, suppress
from time import monotonic_ns

from a2hapd.codec.predictor import Model
from a2hapd.compiled import Array, Ints, allocate, kernel, specialise
from a2hapd.config import Config
from a2hapd.daemon.base import Daemon, field_view
from a2hapd.devices.mapping import map_robot_device
from a2hapd.devices.registry import open_robot_device
from a2hapd.metrics.shared import Shared, publish
from a2hapd.protocol.telemetry import Row
from a2hapd.protocol.teleoperator import (
    Teleoperator,
    begin_session,
    begin_step,
    configure_teleoperator,
    finish_step,
    receive_commands,
    wake_time_ns,
)
from a2hapd.safety.motion import MOTION_STOPPED, limit_motion
from a2hapd.units import TICK_S

_BURST_PACKETS = 256  # a backlog is read this far before a step, so that the step gets its newest command


@kernel
def _begin_session(teleoperators: Array[Teleoperator], rows: Array[Row], shared: Array[Shared]) -> None:
    begin_session(teleoperators[0], rows)
    publish(shared[0], teleoperators[0].stats, -1, -1)


@kernel
def _receive(teleoperators: Array[Teleoperator], words: Ints, now_ns: int) -> int:
    receive_commands(teleoperators[0], words, now_ns)
    return wake_time_ns(teleoperators[0])


@kernel
def _begin_step(teleoperators: Array[Teleoperator], now_ns: int) -> int:
    begin_step(teleoperators[0], now_ns)
    return teleoperators[0].tick


@kernel
def _finish_step(
    teleoperators: Array[Teleoperator], models: Array[Model], rows: Array[Row]
) -> tuple[int, int]:
    return finish_step(teleoperators[0], models[0], rows), teleoperators[0].packet.size


@kernel
def _publish(
    teleoperators: Array[Teleoperator], shared: Array[Shared], lateness_ns: int, work_ns: int
) -> tuple[int, bool]:
    teleoperator = teleoperators[0]
    counted = teleoperator.playing and teleoperator.tick >= 0
    publish(shared[0], teleoperator.stats, lateness_ns if counted else -1, work_ns if counted else -1)
    at_rest = teleoperator.motion_stage.state == MOTION_STOPPED
    return wake_time_ns(teleoperator), teleoperator.finished and at_rest


@kernel
def _brake(teleoperators: Array[Teleoperator]) -> bool:
    """One tick of the smooth stop; False once at rest."""
    stage = teleoperators[0].motion_stage
    moving = stage.state != MOTION_STOPPED
    limit_motion(stage, teleoperators[0].command, stage.stop_after_ticks + 1)
    return moving


class TeleoperatorDaemon(Daemon):
    role, peer = "teleoperator", "operator"

    def __init__(self, config: Config, resources: ExitStack, board: int | None = None) -> None:
        hardware = resources.enter_context(ExitStack())
        robot = hardware.enter_context(closing(open_robot_device(config.device)))
        self._device = device = map_robot_device(robot, config.mapping)
        super().__init__(config, device.trace, resources, board)
        self._teleoperators = teleoperators = allocate(Teleoperator)
        self.stats = teleoperators[0].stats
        self._target = field_view(teleoperators, "motion_stage", "target")
        self._force_n = field_view(teleoperators, "force_n")
        self._words = field_view(teleoperators, "packet", "words")
        self._link_state = field_view(teleoperators, "stats", "link_state")
        self._session = self._wake_ns = self._armed_ns = 0
        rows, shared = self.observer.rows, self.observer.shared
        self._begin_session = specialise(_begin_session, teleoperators, rows, shared)
        self._receive = specialise(_receive, teleoperators, self._words, 0)
        self._begin_step = specialise(_begin_step, teleoperators, 0)
        self._finish_step = specialise(_finish_step, teleoperators, self.models, rows)
        self._publish = specialise(_publish, teleoperators, shared, 0, 0)
        self._brake = specialise(_brake, teleoperators)
        # The pose is read last: motion starts from where the robot is now, not before the compiler ran.
        configure_teleoperator(
            teleoperators[0], config, self.ticks, device.pose(), seed=monotonic_ns() % 2**20
        )
        self._begin_session(teleoperators, rows, shared)
        hardware.callback(self._come_to_rest)
        resources.callback(hardware.close)  # first, however the run ends: the record can take its time

    def on_readable(self) -> None:
        now_ns = self._receive_commands()
        if now_ns >= self._wake_ns:
            self._step(now_ns)
            if now_ns >= self.chore_ns:
                self.do_chores(now_ns, self._link_state[0])
            self._receive_commands()
        if self._wake_ns != self._armed_ns:
            self._armed_ns = self._wake_ns
            self.timer.arm(self._wake_ns)

    on_timer = on_readable

    def _receive_commands(self) -> int:
        """Returns the time."""
        link = self.link
        for _ in range(_BURST_PACKETS):
            words = link.receive(now_ns := monotonic_ns())
            if words is None:
                break
            if link.channel.generation != self._session and not self.stopping:
                self._session = link.channel.generation
                self._begin_session(self._teleoperators, self.observer.rows, self.observer.shared)
            self._wake_ns = max(self._receive(self._teleoperators, words, now_ns), min(self._wake_ns, now_ns))
        return now_ns

    def _step(self, now_ns: int) -> None:
        teleoperators, lateness_ns = self._teleoperators, now_ns - self._wake_ns
        self._device.step(self._begin_step(teleoperators, now_ns), self._target, self._force_n)
        copies, size = self._finish_step(teleoperators, self.models, self.observer.rows)
        if copies:
            self.link.send(self._words[:size], copies)
        work_ns = monotonic_ns() - now_ns
        self._wake_ns, finished = self._publish(teleoperators, self.observer.shared, lateness_ns, work_ns)
        # With a live robot and no duration, the daemon stays for the next operator.
        if finished and (self.ticks or self.stopping):
            self.finish()

    def wind_down(self) -> None:
        teleoperator = self._teleoperators[0]
        if teleoperator.clock.started and teleoperator.tick >= 0:
            teleoperator.end_tick = min(teleoperator.end_tick, teleoperator.tick + 1)
        else:
            self.finish()

    def _come_to_rest(self) -> None:
        """However the run ended, stop smoothly if the robot still answers, and keep the last rows."""
        with suppress(Exception):  # the device's failure may be why it ended; closing it comes next
            while self._brake(self._teleoperators):
                self._device.step(self._teleoperators[0].tick, self._target, self._force_n)
                time.sleep(TICK_S)
        self._begin_session(self._teleoperators, self.observer.rows, self.observer.shared)
