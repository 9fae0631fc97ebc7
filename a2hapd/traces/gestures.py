"""Where a hand means to go. Aiming below the surface presses on it."""

import numpy as np
from numpy.typing import NDArray

from a2hapd.units import TICK_S, TICKS_PER_S

HOVER_M = 0.02
REACH_M = 0.05  # gestures stay this near the origin, sideways
BOX_X_M = 0.08  # so only `push` meets the box
MEAN_SPEED_M_S = 0.25  # at most; a minimum-jerk move peaks at 1.9 times its mean
TREMOR_M = 1e-4


class Hand:
    """Collects minimum-jerk moves. `effort_m` is how far past a surface a firm press aims."""

    def __init__(self, random: np.random.Generator, effort_m: float, pace: float = 1.0) -> None:
        self._random, self._effort_m, self._pace = random, effort_m, pace
        self._moves = [np.array([[0.0, 0.0, HOVER_M]])]
        self._box_x_m = BOX_X_M
        self.ticks = 1

    def tap(self) -> None:
        x, y = self._hover()
        for _ in range(self._random.integers(3, 6)):
            self._move(x, y, self._depth(0.2, 0.6), 0.2)
            self._move(x, y, HOVER_M * self._random.uniform(0.5, 1.0), 0.25)

    def press(self) -> None:
        x, y = self._hover()
        for _ in range(3):
            self._move(x, y, self._depth(0.3, 1.0), 0.7)
        self._move(x, y, HOVER_M, 0.5)

    def drag(self) -> None:
        self._move(*self._hover(), self._depth(0.3, 0.7), 0.5)
        for _ in range(3):
            self._move(*self._spot(), self._depth(0.3, 0.8), 0.8)
        x, y, _ = self._moves[-1][-1]
        self._move(x, y, HOVER_M, 0.4)

    def push(self) -> None:
        y = self._spot()[1]
        self._move(self._box_x_m - 0.02, y, HOVER_M, 0.6)
        for _ in range(2):
            self._box_x_m += self._random.uniform(0.02, 0.05)
            self._move(self._box_x_m + self._effort_m / 2, y, HOVER_M, 1.0)
        self._move(self._box_x_m - 0.04, y, HOVER_M, 0.5)

    def wave(self) -> None:
        self._move(*self._spot(), self._random.uniform(HOVER_M, 4 * HOVER_M), 0.5)

    def go_home(self) -> None:
        self._move(0.0, 0.0, HOVER_M, 0.8)

    def aim_m(self) -> NDArray[np.float64]:
        """The moves so far, a row for each tick, with a physiological tremor of 6 to 12 Hz."""
        time_s = np.arange(self.ticks)[:, None] * TICK_S
        tremor = sum(np.sin(2 * np.pi * hz * time_s) for hz in self._random.uniform(6, 12, (2, 3)))
        return np.asarray(np.concatenate(self._moves) + TREMOR_M * tremor)

    def _spot(self) -> tuple[float, float]:
        return self._random.uniform(-REACH_M, REACH_M), self._random.uniform(-REACH_M, REACH_M)

    def _depth(self, least: float, most: float) -> float:
        return -self._effort_m * self._random.uniform(least, most)

    def _hover(self) -> tuple[float, float]:
        spot = self._spot()
        self._move(*spot, HOVER_M, 0.45)
        return spot

    def _move(self, x: float, y: float, z: float, usual_s: float) -> None:
        start = self._moves[-1][-1]
        step = np.array([x, y, z]) - start
        wished_s = usual_s * self._random.uniform(0.8, 1.25) / self._pace
        ticks = round(max(wished_s, float(np.linalg.norm(step)) / MEAN_SPEED_M_S) * TICKS_PER_S)
        share = np.arange(1, ticks + 1)[:, None] / ticks
        self._moves.append(start + step * share**3 * (10 - 15 * share + 6 * share**2))
        self.ticks += ticks
