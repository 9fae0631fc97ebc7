"""Velocity for a run that logged none."""

import numpy as np
from numpy.typing import NDArray

from a2hapd.units import MAX_VELOCITY_M_S, TICK_S

# One tick's difference is mostly encoder steps; four cut that noise fourfold for 2 ms of lag.
WINDOW_TICKS = 4


def derive_velocity(position_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """Mean velocity over the last few ticks, from rest. No row depends on a later one."""
    velocity_m_s: NDArray[np.float64] = position_m - position_m[0]
    np.subtract(position_m[WINDOW_TICKS:], position_m[:-WINDOW_TICKS], out=velocity_m_s[WINDOW_TICKS:])
    velocity_m_s /= WINDOW_TICKS * TICK_S
    return np.clip(velocity_m_s, -MAX_VELOCITY_M_S, MAX_VELOCITY_M_S, out=velocity_m_s)
