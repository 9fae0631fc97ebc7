"""Velocity for a run that logged none."""

import numpy as np
from numpy.typing import NDArray

from a2hapd.units import MAX_VELOCITY_M_S, TICK_S

# One tick's difference is mostly encoder steps; four cut that noise fourfold for 2 ms of lag.
WINDOW_TICKS = 4


def derive_velocity(position_m: NDArray[np.float64], sample_s: float = TICK_S) -> NDArray[np.float64]:
    """Mean velocity over the last few ticks, or the last sample. No row depends on a later one."""
    window = max(WINDOW_TICKS, round(sample_s / TICK_S))
    velocity_m_s: NDArray[np.float64] = position_m - position_m[0]
    np.subtract(position_m[window:], position_m[:-window], out=velocity_m_s[window:])
    velocity_m_s /= window * TICK_S
    return np.clip(velocity_m_s, -MAX_VELOCITY_M_S, MAX_VELOCITY_M_S, out=velocity_m_s)
