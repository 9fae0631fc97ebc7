"""Loads an hour-long synthetic trace, beside bare CSV parsers that check nothing."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene
from a2hapd.traces.writer import save_trace

TICKS = 3_600_000

scene = builtin_scene()
fields = ("position_m", "velocity_m_s", "force_n")
hour = replace(scene, **{name: np.resize(getattr(scene, name).round(6), (TICKS, 3)) for name in fields})
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "hour.csv"
    save_trace(hour, path)
    print(f"{path.stat().st_size / 1e6:.0f} MB")
    readers = {
        "load_trace": load_trace,
        "numpy.loadtxt": lambda path: np.loadtxt(path, delimiter=",", skiprows=1),
        "polars.read_csv": pl.read_csv,
    }
    for name, read in readers.items():
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        read(path)
        print(f"{name:16} {time.perf_counter() - wall_s:5.2f} s, {time.process_time() - cpu_s:5.2f} s of CPU")
