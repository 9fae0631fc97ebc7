"""`--device hand:PATH`: a simulated hand. A mass on a damper, pulled along an intended path by a spring.

The built-in paths suit the `wall` robot and the MuJoCo scenes: z is up, and a surface lies 10 mm below.
"""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np

from a2hapd.compiled import Array, Floats, Struct, Vector, allocate, kernel
from a2hapd.errors import UserError
from a2hapd.traces.playlist import endless
from a2hapd.traces.reader import load_trace
from a2hapd.traces.trace import Trace
from a2hapd.traces.velocity import WINDOW_TICKS
from a2hapd.units import TICK_S, TICKS_PER_S, VELOCITY
from a2hapd.vectors import fill

Waypoint = tuple[float, float, float]  # seconds from the one before, then x and z in mm

PRESSED_MM = -22.5  # 5 N on the default wall: 10 mm of air, 2.5 of wall and 10 of the hand's spring
# Each path is an approach, then a part that repeats.
PATHS: dict[str, tuple[list[Waypoint], list[Waypoint]]] = {
    "press": ([(0.5, 0, PRESSED_MM)], [(1, 0, PRESSED_MM)]),
    "tap": ([], [(0.3, 0, -18), (0.3, 0, 0), (0.2, 0, 0)]),
    "drag": ([(0.5, 0, PRESSED_MM), (1, 25, PRESSED_MM)], [(1.5, -25, PRESSED_MM), (1.5, 25, PRESSED_MM)]),
    "push": ([(3, 90, 0), (1, 0, 0)], [(1, 0, 0)]),
}
_SUBSTEPS = 10


class _Body(Struct):
    mass_kg: float
    damping_n_s_per_m: float
    stiffness_n_per_m: float
    count_m: float
    force_n: Vector
    position_m: Vector
    velocity_m_s: Vector
    ticks: int
    readings_m: Annotated[Floats, WINDOW_TICKS, 3]


@kernel
def _move(bodies: Array[_Body], path_m: Floats, row: int, command: Floats) -> None:
    body, step_s = bodies[0], TICK_S / _SUBSTEPS
    body.ticks += 1
    fill(command, 0.0)
    for i in range(3):
        for _ in range(_SUBSTEPS):
            body.position_m[i] += body.velocity_m_s[i] * step_s / 2
            pull_n = body.stiffness_n_per_m * (path_m[row, i] - body.position_m[i])
            net_n = pull_n - body.damping_n_s_per_m * body.velocity_m_s[i] + body.force_n[i]
            body.velocity_m_s[i] += net_n / body.mass_kg * step_s
            body.position_m[i] += body.velocity_m_s[i] * step_s / 2
        command[i] = math.floor(body.position_m[i] / body.count_m + 0.5) * body.count_m
        slot = body.ticks % WINDOW_TICKS
        command[VELOCITY + i] = (command[i] - body.readings_m[slot, i]) / (WINDOW_TICKS * TICK_S)
        body.readings_m[slot, i] = command[i]


class Hand:
    """Starts at rest at the origin. Each `read` lets a tick pass, in real and virtual time alike."""

    trace: Trace | None = None
    max_force_n: float | None = 40.0
    max_slew_n_per_ms: float | None = 3.0

    def __init__(
        self,
        path_m: Floats,
        repeat_ticks: int = 1,
        *,
        mass_kg: float = 0.5,
        damping_n_s_per_m: float = 5.0,
        stiffness_n_per_m: float = 500.0,
        count_m: float = 10e-6,
    ) -> None:
        """`path_m` has a row for each tick; the last `repeat_ticks` of them go on for ever."""
        self._path_m = np.vstack([np.zeros(3), path_m])
        self._repeat_row, self._repeat_ticks = len(self._path_m) - repeat_ticks, repeat_ticks
        self._bodies = allocate(_Body)
        body = self._bodies[0]
        body.mass_kg, body.damping_n_s_per_m = mass_kg, damping_n_s_per_m
        body.stiffness_n_per_m, body.count_m = stiffness_n_per_m, count_m
        self._force_n = cast(Any, self._bodies)["force_n"][0]
        _move(self._bodies, self._path_m, 0, np.zeros(2 * VELOCITY))  # loads the kernel before the first tick

    def read(self, tick: int, command: Floats) -> None:
        row = max(tick + 1, 0)
        if row > self._repeat_row:
            row = self._repeat_row + (row - self._repeat_row) % self._repeat_ticks
        _move(self._bodies, self._path_m, row, command)

    def write(self, force_n: Floats) -> None:
        self._force_n[...] = force_n

    def close(self) -> None:
        self._force_n[...] = 0


def path_through(waypoints: list[Waypoint]) -> Floats:
    """From the origin, coming to rest at each waypoint."""
    legs = []
    for (_, x_mm, z_mm), (seconds, next_x_mm, next_z_mm) in pairwise([(0.0, 0.0, 0.0), *waypoints]):
        share = np.linspace(0, 1, round(seconds * TICKS_PER_S) + 1)[1:, None]
        eased = share**2 * (3 - 2 * share)
        legs.append((1 - eased) * [x_mm, 0, z_mm] + eased * [next_x_mm, 0, next_z_mm])
    return np.vstack(legs) / 1000


def open_hand(argument: str) -> Hand:
    """The argument is a built-in path, or a trace whose motion the hand intends."""
    name = argument or "press"
    if name in PATHS:
        approach, repeated = PATHS[name]
        return Hand(path_through(approach + repeated), len(path_through(repeated)))
    file = Path(name).expanduser()
    if not file.exists():
        raise UserError(f"the hand has no path {name!r}; give a trace or one of {', '.join(PATHS)}")
    position_m = endless([load_trace(file)]).position_m
    return Hand(position_m - position_m[0], len(position_m))
