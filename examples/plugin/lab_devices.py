"""Two devices that run inside the daemons. `pyproject.toml` gives them their names.

pip install ./examples/plugin
a2hapd operator --device circle ...
a2hapd teleoperator --device tether:200 ...
"""

import math

import numpy as np

from a2hapd.errors import UserError
from a2hapd.units import COMMAND_SIZE, POSITION, TICK_S, VELOCITY


class CircleHandle:
    """Draws a circle of 10 mm radius once a second."""

    trace = None
    max_force_n = 8.0
    max_slew_n_per_ms = 1.0

    def __init__(self, argument):
        self.force_n = np.zeros(3)  # stands in for the motors

    def read(self, tick, command):
        angle = math.tau * max(tick, 0) * TICK_S
        x_m, y_m = 0.01 * math.cos(angle), 0.01 * math.sin(angle)
        command[:] = 0
        command[POSITION : POSITION + 3] = x_m, y_m, 0
        command[VELOCITY : VELOCITY + 3] = -math.tau * y_m, math.tau * x_m, 0

    def write(self, force_n):
        self.force_n[:] = force_n

    def close(self):
        self.force_n[:] = 0


class TetheredRobot:
    """A tool that a spring pulls back to where it began. The argument is the stiffness in N/m."""

    trace = None

    def __init__(self, argument):
        if not argument.isdecimal():
            raise UserError("give the spring's stiffness in N/m, as in --device tether:200")
        self.stiffness_n_m = int(argument)
        self.present = np.zeros(COMMAND_SIZE)

    def step(self, tick, target, force_n):
        self.present[:] = target
        force_n[:] = -self.stiffness_n_m * self.present[POSITION : POSITION + 3]

    def pose(self):
        return self.present.copy()

    def close(self):
        self.present[VELOCITY : VELOCITY + 3] = 0
