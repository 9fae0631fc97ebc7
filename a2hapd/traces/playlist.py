"""Joins runs into a loop that can play for ever."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from a2hapd.traces.trace import Trace
from a2hapd.units import TICK_S

SHORTEST_BRIDGE_TICKS = 50
BRIDGE_SPEED_M_S = 0.5  # the mean; the peak is half as much again
BRIDGE_SLEW_N_PER_TICK = 0.05


def endless(traces: Sequence[Trace]) -> Trace:
    """One cycle: every run unchanged, each followed by a bridge to the next, and the last to the first."""
    parts = []
    for before, after in zip(traces, [*traces[1:], traces[0]], strict=True):
        parts += [before, _bridge(before, after)]
    return Trace(
        traces[0].name if len(traces) == 1 else f"{traces[0].name} and {len(traces) - 1} more",
        np.concatenate([part.position_m for part in parts]),
        np.concatenate([part.velocity_m_s for part in parts]),
        np.concatenate([part.force_n for part in parts]),
        synthetic=any(trace.synthetic for trace in traces),
    )


def _bridge(before: Trace, after: Trace) -> Trace:
    move_m = after.position_m[0] - before.position_m[-1]
    ticks = max(
        SHORTEST_BRIDGE_TICKS,
        math.ceil(math.hypot(*move_m) / BRIDGE_SPEED_M_S / TICK_S),
        math.ceil(math.dist(before.force_n[-1], after.force_n[0]) / BRIDGE_SLEW_N_PER_TICK),
    )
    share = (np.arange(1, ticks + 1) / (ticks + 1))[:, None]
    blend = share * share * (3 - 2 * share)
    position_m = before.position_m[-1] + blend * move_m
    velocity_m_s = 6 * share * (1 - share) / ((ticks + 1) * TICK_S) * move_m

    # Each end's own velocity dies away within the shortest bridge, so a long bridge does not overshoot.
    count = SHORTEST_BRIDGE_TICKS
    age = (np.arange(1, count + 1) / (count + 1))[:, None]
    coast_s, coast_rate = age * (1 - age) ** 2 * (count + 1) * TICK_S, (1 - age) * (1 - 3 * age)
    position_m[:count] += coast_s * before.velocity_m_s[-1]
    velocity_m_s[:count] += coast_rate * before.velocity_m_s[-1]
    position_m[-count:] -= coast_s[::-1] * after.velocity_m_s[0]
    velocity_m_s[-count:] += coast_rate[::-1] * after.velocity_m_s[0]

    # A plain ramp would cost no packets. Mirror images of both runs keep their noise and their contacts.
    leaving_n, arriving_n = _mirror(before.force_n[::-1], ticks), _mirror(after.force_n, ticks)[::-1]
    return Trace("bridge", position_m, velocity_m_s, leaving_n + blend * (arriving_n - leaving_n))


def _mirror(rows: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The `count` rows after the first, going to and fro if there are too few."""
    return np.pad(rows[: count + 1], ((0, count), (0, 0)), mode="reflect")[1 : count + 1]
