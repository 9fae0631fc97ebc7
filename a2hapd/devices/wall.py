"""`--device wall:N_PER_M`: an ideal robot, always on its target, 10 mm above a frictionless elastic floor."""

import math

import numpy as np

from a2hapd.compiled import Floats
from a2hapd.errors import UserError
from a2hapd.traces.trace import Trace
from a2hapd.units import COMMAND_SIZE

FLOOR_M = -0.01


class Wall:
    trace: Trace | None = None

    def __init__(self, stiffness_n_per_m: float = 2000.0) -> None:
        self._stiffness_n_per_m = stiffness_n_per_m
        self._pose = np.zeros(COMMAND_SIZE)

    def step(self, tick: int, target: Floats, force_n: Floats) -> None:
        self._pose[...] = target
        force_n[0] = force_n[1] = 0.0
        force_n[2] = self._stiffness_n_per_m * max(FLOOR_M - target[2], 0.0)

    def pose(self) -> Floats:
        return self._pose.copy()

    def close(self) -> None:
        """It moves only when stepped."""


def open_wall(argument: str) -> Wall:
    if not argument:
        return Wall()
    try:
        stiffness_n_per_m = float(argument)
    except ValueError:
        stiffness_n_per_m = math.nan
    if not 0 < stiffness_n_per_m < math.inf:
        raise UserError(
            f"the wall's stiffness must be a positive number of N/m, as in wall:2000, not {argument!r}"
        )
    return Wall(stiffness_n_per_m)
