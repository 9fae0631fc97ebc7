"""Devices that play a trace, over and over. They do not react to each other."""

from pathlib import Path

import numpy as np

from a2hapd.compiled import Floats
from a2hapd.errors import UserError
from a2hapd.traces.playlist import endless
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene
from a2hapd.traces.trace import Trace
from a2hapd.units import COMMAND_SIZE, ORIENTATION, POSITION, VELOCITY


class TraceOperator:
    max_force_n: float | None = None
    max_slew_n_per_ms: float | None = None

    def __init__(self, trace: Trace) -> None:
        self.trace: Trace | None = trace
        cycle = endless([trace])
        self._motion = np.hstack([cycle.position_m, cycle.velocity_m_s])
        self._at_rest = np.zeros(COMMAND_SIZE)
        self._at_rest[POSITION:VELOCITY] = trace.position_m[0]

    def read(self, tick: int, command: Floats) -> None:
        command[...] = self._at_rest
        if tick >= 0:
            command[:ORIENTATION] = self._motion[tick % len(self._motion)]

    def write(self, force_n: Floats) -> None:
        """A recording feels nothing."""

    def close(self) -> None:
        """There is no hardware to make safe."""


class TraceRobot:
    def __init__(self, trace: Trace) -> None:
        self.trace: Trace | None = trace
        self._force_n = endless([trace]).force_n

    def step(self, tick: int, target: Floats, force_n: Floats) -> None:
        force_n[...] = self._force_n[tick % len(self._force_n) if tick > 0 else 0]

    def pose(self) -> None:
        """A recording is nowhere: motion starts at the first command."""

    def close(self) -> None:
        """There is no hardware to make safe."""


def open_trace_operator(file: str) -> TraceOperator:
    return TraceOperator(_load(file))


def open_trace_robot(file: str) -> TraceRobot:
    return TraceRobot(_load(file))


def open_scene_operator(argument: str) -> TraceOperator:
    return TraceOperator(_scene(argument))


def open_scene_robot(argument: str) -> TraceRobot:
    return TraceRobot(_scene(argument))


def _load(file: str) -> Trace:
    if not file:
        raise UserError("the trace device needs a file: --device trace:FILE")
    return load_trace(Path(file).expanduser())


def _scene(argument: str) -> Trace:
    if argument:
        raise UserError(f"the scene device takes no argument, but was given {argument!r}")
    return builtin_scene()
