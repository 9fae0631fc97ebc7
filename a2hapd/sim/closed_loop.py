"""A handle and a robot that push back, joined by the real endpoints and the radio model in virtual time.

Only for simulated devices: time passes as fast as it can be computed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.replica import LOG_TICKS
from a2hapd.devices.interface import OperatorDevice, RobotDevice
from a2hapd.devices.mapping import fit_to_handle, map_operator_device, map_robot_device
from a2hapd.devices.settings import MappingSettings
from a2hapd.errors import UserError
from a2hapd.protocol.operator import configure_operator
from a2hapd.safety.motion import configure_motion_stage
from a2hapd.sim.cell import (
    FORCE,
    MAX_STEPS_PER_TICK,
    await_step,
    end_step,
    is_pool_full,
    run_operators,
    transmit,
)
from a2hapd.sim.flights import NEVER_NS
from a2hapd.sim.outcome import Outcome
from a2hapd.sim.run import Simulation, Stretch
from a2hapd.sim.scenario import Scenario
from a2hapd.traces.trace import Trace
from a2hapd.units import TICK_NS


def stand_in(name: str) -> tuple[Trace]:
    """The traces of a closed loop's scenario, which only name the run."""
    at_rest = np.zeros((2, 3))
    return (Trace(name, at_rest, at_rest, at_rest, synthetic=True),)


def close_loop(
    scenario: Scenario,
    handle: OperatorDevice,
    robot: RobotDevice,
    mapping: MappingSettings | None = None,
    watch: Callable[[Stretch], object] | None = None,
) -> Outcome:
    """As `simulate`, with devices in place of the trace. Wrap the handle in a `Grip` to see what it felt."""
    if not scenario.settings.max_silence_ms and None in (handle.trace, robot.trace):
        raise UserError("--max-silence-ms 0 is refused with a live device: a dead peer would go unnoticed")
    loop = _Loop(scenario, handle, robot, mapping or MappingSettings())
    for stretch in loop.stretches():
        if watch:
            watch(stretch)
    return loop.finish()


class _Loop(Simulation):
    """The cell's tick, taken apart where the devices come in."""

    def __init__(
        self, scenario: Scenario, handle: OperatorDevice, robot: RobotDevice, mapping: MappingSettings
    ) -> None:
        super().__init__(scenario, scenario.seed)
        self._handle, self._robot = map_operator_device(handle, mapping), map_robot_device(robot, mapping)
        self._cell = self._cell._replace(script=np.zeros((1, FORCE + 3)))
        self._user = user = self._cell.users[0]
        settings = fit_to_handle(scenario.settings, handle, mapping)
        configure_operator(user.operator, settings, scenario.ticks, live=handle.trace is None)
        stage = user.teleoperator.motion_stage
        configure_motion_stage(stage, settings.safety, self._robot.pose())
        self._target, self._force_n = stage.target, user.teleoperator.force_n
        self._teleoperator, self._true_forces_n = user.teleoperator, user.operator.true_forces_n

    def _run_ticks(self, first_tick: int, tallies: NDArray[Any]) -> int:
        cell, (uplink, downlink), operator = self._cell, self._airs, self._user.operator
        command, output_n, totals = operator.command, operator.force_stage.output_n, uplink.channels[0].totals
        stats, end_tick = operator.stats, operator.end_tick
        for tick, tally in enumerate(tallies, first_tick):
            if is_pool_full(cell):
                return tick - first_tick
            if stats.ticks >= end_tick:
                break
            self._handle.read(tick, command)
            cell.script[0, :FORCE] = command[:FORCE]
            transmit(cell, downlink, tick, run_operators(cell, downlink, tick, tally))
            self._handle.write(output_n)
            tally["force_packets"] = count = self._step_robot(tick)
            blocks_before = totals.blocks_used
            transmit(cell, uplink, tick, count)
            tally["blocks"] = totals.blocks_used - blocks_before
        return len(tallies)

    def _step_robot(self, tick: int) -> int:
        cell, user, count, now_ns = self._cell, self._user, 0, tick * TICK_NS
        for _ in range(MAX_STEPS_PER_TICK):
            now_ns = await_step(cell, user, now_ns, (tick + 1) * TICK_NS)
            if now_ns == NEVER_NS:
                break
            played_tick = int(self._teleoperator.tick)
            self._robot.step(played_tick, self._target, self._force_n)
            # The operator scores each tick against its force, or the latest if the robot is late for it.
            cell.script[0, FORCE:] = self._true_forces_n[played_tick % LOG_TICKS] = self._force_n
            count = end_step(cell, self._airs[0], count, 0, now_ns)
        return count
