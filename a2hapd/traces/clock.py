"""Puts samples, however they were timed, on the 1 ms grid of ticks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from a2hapd.errors import UserError
from a2hapd.traces.columns import settle
from a2hapd.traces.names import UNITS
from a2hapd.traces.table import Column
from a2hapd.units import TICK_S

MIN_RATE_HZ = 10
MAX_RATE_HZ = 100_000
MAX_GAP_S = 0.5
MAX_DURATION_S = 2 * 3600
_ROUNDING_S = 2e-6  # a float holds today's Unix time to a quarter of a microsecond

# The rates at which a time without a unit is believed. They leave no step that two units could claim.
_LIKELY_HZ = {"s": (20, np.inf), "ms": (50, 4000), "us": (50, 4000), "ns": (50, 4000)}


def seconds(
    stamps: Column, unit_s: float | None, place: Callable[[int], str], notes: list[str]
) -> tuple[Column, float]:
    """Strictly rising times in seconds, and the mean step between them."""
    steps = np.diff(stamps)
    if not steps.any():
        raise UserError(f"time never advances; {settle('rate HZ')}")
    if steps.min() < 0:
        row = int(np.argmax(steps < 0)) + 1
        raise UserError(f"time goes back at {place(row)}, from {stamps[row - 1]:.15g} to {stamps[row]:.15g}")
    if not steps.all():
        stamps = _spread_repeats(stamps)
    step = float(np.median(np.diff(stamps)))
    unit_s = unit_s or _infer_unit_s(step, notes)
    step_s = step * unit_s
    if not 0.99 / MAX_RATE_HZ <= step_s <= 1.01 / MIN_RATE_HZ:
        limits = f"{MIN_RATE_HZ} Hz to {MAX_RATE_HZ // 1000} kHz"
        raise UserError(f"samples are {step_s:.3g} s apart, outside {limits}; {settle('time-unit UNIT')}")
    if (gap_s := steps.max() * unit_s) > MAX_GAP_S + _ROUNDING_S:
        row = int(steps.argmax()) + 1
        raise UserError(
            f"a gap of {gap_s:.4g} s before {place(row)} is over {MAX_GAP_S} s; split the file there"
        )
    return stamps * unit_s, float(steps.mean()) * unit_s


def rows_by_tick(clocks: dict[int | None, Column]) -> dict[int | None, NDArray[np.intp]]:
    """For each clock, the row that each tick shows, over the time that all of them cover.

    A sample is held until the next one, as a running daemon would hold it. Interpolation would show a
    sample before it was taken, and draw straight lines that flatter an estimator.
    """
    start_s, end_s = max(time_s[0] for time_s in clocks.values()), min(t[-1] for t in clocks.values())
    if end_s <= start_s:
        raise UserError(f"the signals' times do not overlap; {settle('time COLUMN')}")
    if end_s - start_s > MAX_DURATION_S:
        raise UserError(
            f"{(end_s - start_s) / 3600:.3g} hours is over {MAX_DURATION_S // 3600}; split the file"
        )
    if len(clocks) == 1:
        [(key, time_s)] = clocks.items()
        rows = np.arange(len(time_s))
        if np.ptp(time_s - start_s - rows * TICK_S) < TICK_S * 0.99:  # 1 kHz with jitter: keep every row
            return {key: rows}
    grid_s = np.arange(int((end_s - start_s + _ROUNDING_S) / TICK_S) + 1) * TICK_S + _ROUNDING_S
    return {key: np.searchsorted(time_s - start_s, grid_s, "right") - 1 for key, time_s in clocks.items()}


def _spread_repeats(stamps: Column) -> Column:
    """A clock coarser than the sampling stamps several rows alike; they share the time to its next step."""
    distinct, first = np.unique(stamps, return_index=True)
    steps = np.diff(distinct)
    usual = np.median(steps)
    counts = np.diff(first, append=len(stamps))
    counts[-1] = max(counts[-1], np.median(counts))  # the log may stop within a step
    share = np.minimum(np.append(steps, usual), usual) / counts
    group = np.searchsorted(distinct, stamps)
    return np.asarray(stamps + (np.arange(len(stamps)) - first[group]) * share[group])


def _infer_unit_s(step: float, notes: list[str]) -> float:
    for unit, (least_hz, most_hz) in _LIKELY_HZ.items():
        step_s = step * UNITS["time"][unit]
        if 0.99 / most_hz <= step_s <= 1.01 / least_hz:
            if unit != "s":
                notes.append(f"time has no unit; it is taken as {unit}, which makes {1 / step_s:.0f} Hz")
            return UNITS["time"][unit]
    raise UserError(f"time has no unit and rises by {step:.3g} a row; {settle('time-unit s|ms|us|ns')}")
