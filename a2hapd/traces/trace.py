"""A run at 1 kHz, in SI units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Trace:
    """Each array is C-contiguous and finite, with a row for each tick and a column for each of x, y, z."""

    name: str
    position_m: NDArray[np.float64]
    velocity_m_s: NDArray[np.float64]
    force_n: NDArray[np.float64]
    synthetic: bool = False

    def __len__(self) -> int:
        return len(self.force_n)
