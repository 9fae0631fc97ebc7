"""What a hand felt, measured at the handle itself: in its frame, after the safety stage."""

from collections import deque

import numpy as np

from a2hapd.compiled import Floats
from a2hapd.devices.interface import OperatorDevice
from a2hapd.units import TICKS_PER_S

SETTLED_TICKS = 2500


class Grip:
    """Wraps a handle. Keeps the last `kept_ticks` of its motion and force, and the energy of all of them."""

    def __init__(self, handle: OperatorDevice, kept_ticks: int = SETTLED_TICKS) -> None:
        self._handle, self.trace = handle, handle.trace
        self.max_force_n, self.max_slew_n_per_ms = handle.max_force_n, handle.max_slew_n_per_ms
        self._rows: deque[list[float]] = deque(maxlen=kept_ticks)
        self._position_m, self._force_n = np.zeros(3), np.zeros(3)
        self._given_j = self._most_given_j = 0.0

    def read(self, tick: int, command: Floats) -> None:
        self._handle.read(tick, command)
        self._given_j += float(self._force_n @ (command[:3] - self._position_m))
        self._most_given_j = max(self._most_given_j, self._given_j)
        self._position_m[:] = command[:3]
        if tick < 0:
            self._rows.clear()

    def write(self, force_n: Floats) -> None:
        self._handle.write(force_n)
        self._force_n[:] = force_n
        self._rows.append([*self._position_m.tolist(), *force_n.tolist(), self._given_j])

    def close(self) -> None:
        self._handle.close()

    def series(self) -> tuple[Floats, Floats, Floats]:
        """For each tick kept: position (m), force (N), and the net energy given to the hand so far (J)."""
        rows = np.array(self._rows)
        return rows[:, :3], rows[:, 3:6], rows[:, 6]

    def summary(self) -> dict[str, float]:
        """The most net energy given out at any time; the rest is over the last SETTLED_TICKS."""
        position_m, force_n, _ = (column[-SETTLED_TICKS:] for column in self.series())
        return {
            "mean_force_n": float(np.linalg.norm(force_n.mean(axis=0))),
            "motion_m": float(np.ptp(position_m, axis=0).max()),
            "force_step_rms_n": float(np.sqrt(3 * np.mean(np.diff(force_n, axis=0) ** 2))),
            "energy_given_j": self._most_given_j,
        }

    def describe(self) -> str:
        felt = self.summary()
        return (
            f"Hand            last {min(len(self._rows), SETTLED_TICKS) / TICKS_PER_S:.1f} s: "
            f"{felt['mean_force_n']:.2f} N mean, {1000 * felt['motion_m']:.2f} mm peak to peak, "
            f"{felt['force_step_rms_n']:.3f} N RMS from tick to tick\n"
            f"Energy          at most {1000 * felt['energy_given_j']:.1f} mJ net given to the hand"
        )
