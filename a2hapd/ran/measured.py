"""Reads measured networks: delay histograms and Mahimahi capacity traces."""

import re
from pathlib import Path

import numpy as np

from a2hapd.compiled import Floats, Ints
from a2hapd.errors import UserError
from a2hapd.ran.settings import MAX_DELAY_MS, MAX_DELAY_POINTS

MAHIMAHI_BYTES = 1500
MAX_FILE_BYTES = 64 << 20
MAX_TRACE_MS = 24 * 3_600_000


def read_histogram(path: Path) -> tuple[Floats, Floats]:
    """The share of packets below each edge, and the edges in ms. The last row only closes the last bin."""
    edges_ms, weights = _read_numbers(path, 2, "a bin's lower edge in ms and its weight").T
    if not 2 <= len(edges_ms) <= MAX_DELAY_POINTS:
        raise UserError(f"{path}: a histogram has 2 to {MAX_DELAY_POINTS} rows, not {len(edges_ms)}")
    if np.any(np.diff(edges_ms) <= 0) or edges_ms[-1] > MAX_DELAY_MS:
        raise UserError(f"{path}: the bins' edges must rise, to at most {MAX_DELAY_MS} ms")
    below = np.cumsum([0, *weights[:-1]])
    if not below[-1]:
        raise UserError(f"{path}: every bin is empty (the last row only closes the last bin)")
    return below / below[-1], edges_ms


def read_mahimahi(path: Path) -> tuple[Ints, int]:
    """The rising times at which 1500 bytes may pass, and the period with which they repeat, in ms."""
    times_ms = _read_numbers(path, 1, "a time in ms")[:, 0]
    if np.any(np.diff(times_ms) < 0) or np.any(times_ms % 1) or not 0 < times_ms[-1] <= MAX_TRACE_MS:
        raise UserError(f"{path}: a Mahimahi trace holds whole milliseconds in rising order, for up to a day")
    period_ms = int(times_ms[-1])
    return np.sort(times_ms.astype(np.int64) % period_ms), period_ms


def _read_numbers(path: Path, columns: int, meaning: str) -> Floats:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path}: larger than {MAX_FILE_BYTES >> 20} MB")
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        cells = re.findall(r'[^\s,;"]+', line.partition("#")[0])
        if not cells or (not rows and cells[0][0].isalpha()):  # empty, or a title
            continue
        try:
            rows.append([float(cell) for cell in cells])
            valid = len(cells) == columns and all(0 <= value < np.inf for value in rows[-1])
        except ValueError:
            valid = False
        if not valid:
            raise UserError(f"{path}, line {number}: expected {meaning}, found {line[:40]!r}")
    if not rows:
        raise UserError(f"{path}: no numbers in it; each row should be {meaning}")
    return np.array(rows)
