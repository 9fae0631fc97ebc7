"""Turns a file into a trace."""

from pathlib import Path

import numpy as np

from a2hapd.errors import UserError
from a2hapd.traces.trace import Trace
from a2hapd.traces.velocity import derive_velocity


def load_trace(path: Path) -> Trace:
    try:
        with path.open(encoding="utf-8-sig") as file:
            names = file.readline().strip().split(",")
            prefixes = ["pos", "force", "vel"] if "vel_x" in names else ["pos", "force"]
            wanted = [names.index(f"{prefix}_{axis}") for prefix in prefixes for axis in "xyz"]
            rows = np.loadtxt(file, delimiter=",", usecols=wanted, ndmin=2)
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error
    if not len(rows) or not np.isfinite(rows).all():
        raise UserError(f"{path}: a trace needs rows of finite numbers")
    position_m, force_n, *velocity = (part.copy() for part in np.hsplit(rows, len(prefixes)))
    return Trace(path.name, position_m, velocity[0] if velocity else derive_velocity(position_m), force_n)
