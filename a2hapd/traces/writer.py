"""Writes a trace in the plain form that needs no guessing."""

from pathlib import Path

import numpy as np
import polars as pl

from a2hapd.files import replacing
from a2hapd.traces.names import AXES
from a2hapd.traces.trace import Trace
from a2hapd.units import TICK_S

HEADER = ["time", *(f"{prefix}_{axis}" for prefix in ("pos", "vel", "force") for axis in AXES)]


def save_trace(trace: Trace, path: Path) -> None:
    columns = [np.arange(len(trace)) * TICK_S, *trace.position_m.T, *trace.velocity_m_s.T, *trace.force_n.T]
    frame = pl.DataFrame({name: column.round(9) for name, column in zip(HEADER, columns, strict=True)})
    with replacing(path) as file:
        frame.write_csv(file, float_scientific=False)
