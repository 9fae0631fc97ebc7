"""Turns a file, as a lab saved it, into a trace."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from a2hapd.errors import UserError
from a2hapd.traces.clock import rows_by_tick, seconds
from a2hapd.traces.columns import Choices, Columns, Source, settle
from a2hapd.traces.formats import opened
from a2hapd.traces.table import Column, Table
from a2hapd.traces.trace import Trace
from a2hapd.traces.velocity import derive_velocity
from a2hapd.units import MAX_FORCE_N, MAX_POSITION_M, MAX_VELOCITY_M_S, TICK_S

MAX_SUSTAINED_SPEED_M_S = 10
_STRIDE_TICKS = 50

_LIMITS = {
    "position": (MAX_POSITION_M, "m"),
    "velocity": (MAX_VELOCITY_M_S, "m/s"),
    "force": (MAX_FORCE_N, "N"),
}


@dataclass(frozen=True)
class Reading:
    trace: Trace
    sources: list[str]  # which column became what, in words
    notes: list[str]  # what was inferred


def load_trace(path: Path) -> Trace:
    reading = read_trace(path, Choices())
    for note in reading.notes:
        logging.getLogger(__name__).warning("%s: %s", path, note)
    return reading.trace


def read_trace(path: Path, choices: Choices) -> Reading:
    with opened(path) as table:
        columns = Columns(table.names, choices)
        sources = columns.sources()
        values = _read_values(table, columns, sources)

        times_s, steps_s = {}, {}
        for clock in {source.clock for source in sources}:
            stamps = (
                np.arange(len(values[sources[0].column]), dtype=float) if clock is None else values[clock]
            )
            unit_s = columns.time_unit_s(clock)
            times_s[clock], steps_s[clock] = seconds(stamps, unit_s, table.place, columns.notes)
        rows = rows_by_tick(times_s)

        def fill(quantity: str, vectors: NDArray[np.float64]) -> NDArray[np.float64]:
            for source in sources:
                if source.quantity == quantity:
                    column = values[source.column] * source.factor
                    _check_magnitude(column, quantity, table, columns.label(source.column))
                    vectors[:, source.axis] = column[rows[source.clock]]
            return vectors

        shape = len(rows[sources[0].clock]), 3
        position_m = fill("position", np.zeros(shape))
        _check_speed(position_m)
        velocity_m_s = fill("velocity", derive_velocity(position_m, steps_s[sources[0].clock]))
        trace = Trace(path.name, position_m, velocity_m_s, fill("force", np.zeros(shape)))
    described = [f"{columns.describe(source)} at {1 / steps_s[source.clock]:.0f} Hz" for source in sources]
    return Reading(trace, described, columns.notes)


def _read_values(table: Table, columns: Columns, sources: list[Source]) -> dict[int, Column]:
    wanted = sorted({i for source in sources for i in (source.column, source.clock) if i is not None})
    values = dict(zip(wanted, table.read(wanted), strict=True))
    for index, column in values.items():
        if not np.isfinite(column).all():
            row = int(np.isfinite(column).argmin())
            what = "NaN" if np.isnan(column[row]) else "an infinite number"
            raise UserError(f"{table.place(row)} has {what} in {columns.label(index)}")
        if len(column) < 2:
            raise UserError("a trace needs at least two rows")
    for source in sources:
        other = sources[0].column if source.clock is None else source.clock
        if len(values[source.column]) != len(values[other]):
            raise UserError(
                f"{columns.label(source.column, other)} differ in length; {settle('time COLUMN')}"
            )
    return values


def _check_magnitude(column: Column, quantity: str, table: Table, label: str) -> None:
    limit, unit = _LIMITS[quantity]
    row = int(np.abs(column).argmax())
    if abs(column[row]) > limit:
        raise UserError(
            f"{table.place(row)} has {column[row]:.6g} {unit} in {label}, past the {limit:g} {unit} limit; "
            f"if the unit is wrong, {settle(f'{quantity}-unit UNIT')}"
        )


def _check_speed(position_m: NDArray[np.float64]) -> None:
    """Millimetres read as metres look like this. A tracker's odd jump does not."""
    strides_m = np.linalg.norm(np.diff(position_m[::_STRIDE_TICKS], axis=0), axis=1)
    too_fast = np.count_nonzero(strides_m > MAX_SUSTAINED_SPEED_M_S * _STRIDE_TICKS * TICK_S)
    if too_fast > max(2, len(strides_m) / 20):
        raise UserError(
            f"position keeps moving at over {MAX_SUSTAINED_SPEED_M_S} m/s, so it can hardly be in metres; "
            f"{settle('position-unit UNIT')}"
        )
