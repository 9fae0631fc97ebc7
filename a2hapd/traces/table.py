"""What every file format is reduced to: named columns of numbers, read on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2000

Column = NDArray[np.float64]


@dataclass(frozen=True)
class Table:
    """In a nested file a name is a dotted path, and columns may differ in length."""

    names: list[str]
    read: Callable[[Sequence[int]], list[Column]]  # by index into `names`
    place: Callable[[int], str] = lambda row: f"sample {row + 1}"  # where a user finds a row that was read


def quoted(texts: Sequence[str], most: int = 12) -> str:
    """A file's own words, fit for one line of a terminal."""
    shown = ", ".join(repr(text[:60]) for text in texts[:most])
    return f"{shown} and {len(texts) - most} more" if len(texts) > most else shown
